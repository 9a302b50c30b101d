//! Following one turn over the socket.

use serde_json::{Value, json};

use crate::Rpc;

pub struct Turn {
    /// The connection that started the turn and is subscribed to it.
    pub rpc: Rpc,
    pub id: String,
    pub session: String,
    events: Vec<Value>,
}

impl Turn {
    #[track_caller]
    pub fn start(mut rpc: Rpc, params: Value) -> Self {
        let started = rpc.call("turn.start", params);
        let after = started["seq"].as_u64().unwrap() - 1;
        rpc.call("session.subscribe", json!({"session": started["session"], "after": after}));
        Self { rpc, id: text(&started["turn"]), session: text(&started["session"]), events: Vec::new() }
    }

    /// Reads on to the next event of this type, which must come before the turn ends.
    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        loop {
            let event = self.rpc.notification("session.event");
            self.events.push(event.clone());
            if event["type"] == kind {
                return event;
            }
            assert_ne!(event["type"], "turn_end", "no `{kind}` among {:.6000}", json!(self.events).to_string());
        }
    }

    /// Answers the next question, and returns it.
    #[track_caller]
    pub fn answer(&mut self, decision: &str) -> Value {
        let question = self.next("question")["approval"].take();
        self.rpc.call("approval.resolve", json!({"id": question["id"], "decision": decision}));
        question
    }

    #[track_caller]
    pub fn cancel(mut self) -> Ended {
        self.rpc.call("turn.cancel", json!({"turn": self.id}));
        self.end()
    }

    #[track_caller]
    pub fn end(mut self) -> Ended {
        let outcome = self.next("turn_end");
        Ended { text: text(&outcome["text"]), outcome, events: self.events }
    }
}

#[derive(Debug)]
pub struct Ended {
    /// The model's last reply.
    pub text: String,
    /// The `turn_end` event.
    pub outcome: Value,
    pub events: Vec<Value>,
}

impl Ended {
    #[track_caller]
    pub fn is(self, status: &str) -> Self {
        assert_eq!(self.outcome["status"], status, "{:.2000}", self.outcome.to_string());
        self
    }

    #[track_caller]
    pub fn completed(self) -> Self {
        self.is("completed")
    }

    /// Asserts that the turn failed, and returns why.
    #[track_caller]
    pub fn failure(self) -> String {
        text(&self.is("failed").outcome["error"])
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    pub fn notices(&self) -> String {
        self.all("notice").iter().map(|notice| text(&notice["text"]) + "\n").collect()
    }

    pub fn results(&self) -> Vec<CallResult> {
        let result = |event: &Value| CallResult { outcome: text(&event["outcome"]), output: text(&event["output"]) };
        self.all("tool_result").into_iter().map(result).collect()
    }

    pub fn outcomes(&self) -> Vec<String> {
        self.results().into_iter().map(|result| result.outcome).collect()
    }
}

#[derive(Debug)]
pub struct CallResult {
    pub outcome: String,
    pub output: String,
}

impl CallResult {
    /// Asserts the outcome, and returns what the model was told.
    #[track_caller]
    pub fn is(self, outcome: &str) -> String {
        assert_eq!(self.outcome, outcome, "{:.2000}", self.output);
        self.output
    }

    #[track_caller]
    pub fn done(self) -> String {
        self.is("done")
    }

    #[track_caller]
    pub fn failed(self) -> String {
        self.is("failed")
    }
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().expect("a string").to_owned()
}
