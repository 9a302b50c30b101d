//! An owner who gives one answer to every question.

use tomo_tests::*;

/// What a turn asked, and how its calls ended.
#[derive(Default)]
pub struct Answered {
    pub questions: Vec<Value>,
    pub results: Vec<Value>,
}

/// Follows a turn, which must complete.
#[track_caller]
pub fn answer_all(mut turn: Turn, decision: &str) -> Answered {
    let mut answered = Answered::default();
    loop {
        let mut event = turn.rpc.notification("session.event");
        match event["type"].as_str().unwrap() {
            "question" => {
                turn.rpc.call("approval.resolve", json!({"id": event["approval"]["id"], "decision": decision}));
                answered.questions.push(event["approval"].take());
            }
            "tool_result" => answered.results.push(event),
            "turn_end" => {
                assert_eq!(event["status"], "completed", "{event}");
                return answered;
            }
            _ => {}
        }
    }
}
