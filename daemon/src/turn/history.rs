//! What the model is sent, folded from the ledger's events. A live turn and a restarted daemon build it the same way.

use std::collections::HashSet;

use tomo_protocol::TurnStatus;

use crate::ledger::{Ledger, LedgerError, Wanted};
use crate::model::{
    Block, Dropped, Event, Input, Message, Prefix, Reasoning, Record, Reply, Seen, Situation, TurnId, UserMessage,
    random_hex,
};

const IMAGE_DROPPED: &str = "\n[The image was left out: the model did not accept it.]";

pub struct History {
    turn: TurnId,
    read_up_to: u64,
    pub messages: Vec<Message>,
    /// The sequence number of each message.
    seqs: Vec<u64>,
    waiting: Vec<Input>,
    call_ids: HashSet<String>,
    /// A prefix that has been named and not loaded yet.
    next_prefix: Option<String>,
    pub prefix: Option<Prefix>,
    pub situation: Option<Situation>,
    pub seen: Seen,
    /// How the previous turn ended, until the model has been told.
    pub previous: Option<TurnStatus>,
}

impl History {
    pub fn new(turn: TurnId) -> Self {
        Self {
            turn,
            read_up_to: 0,
            messages: Vec::new(),
            seqs: Vec::new(),
            waiting: Vec::new(),
            call_ids: HashSet::new(),
            next_prefix: None,
            prefix: None,
            situation: None,
            seen: Seen::default(),
            previous: None,
        }
    }

    pub fn catch_up(&mut self, ledger: &Ledger) -> Result<(), LedgerError> {
        ledger.replay(self.turn.session, self.read_up_to, Wanted::History, |record| self.apply(record))?;
        if let Some(object) = self.next_prefix.take() {
            self.prefix = Some(ledger.prefix(&object)?);
        }
        Ok(())
    }

    pub fn has_waiting_input(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn apply(&mut self, Record { seq, event, .. }: Record) {
        self.read_up_to = seq;
        let message = match event {
            Event::Briefing(briefing) => {
                (self.situation, self.previous) = (Some(briefing.situation), None);
                Message::User(user_message(std::mem::take(&mut self.waiting), &briefing.text))
            }
            Event::Reply(reply) if !reply.is_empty() => {
                self.call_ids.extend(reply.calls().map(|call| call.id.clone()));
                Message::Assistant(reply)
            }
            Event::ToolResult(mut result) => {
                result.links.take().inspect(|links| self.seen.offered(links));
                Message::Result(result)
            }
            Event::Input(input) => {
                self.seen.typed(&input.text);
                return self.waiting.push(input);
            }
            Event::Prefix { object } => return self.next_prefix = Some(object),
            Event::Label(labels) => return self.seen.labels = self.seen.labels.with(labels),
            Event::Drop(dropped) => return self.drop(&dropped),
            Event::TurnEnd(outcome) => return self.previous = Some(outcome.status),
            _ => return,
        };
        self.messages.push(message);
        self.seqs.push(seq);
    }

    /// Gives each call an id and a name that every provider takes back, however its own server wrote them.
    pub fn normalize(&self, reply: &mut Reply) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let mut fresh = HashSet::new();
        for block in &mut reply.blocks {
            let Block::Call(call) = block else { continue };
            let is_usable = (1..=40).contains(&call.id.len()) && call.id.chars().all(is_plain);
            if !is_usable || self.call_ids.contains(&call.id) || !fresh.insert(call.id.clone()) {
                call.id = format!("call_{}", random_hex::<8>());
            }
            call.name = call.name.chars().take(64).map(|c| if is_plain(c) { c } else { '_' }).collect();
            if call.name.is_empty() {
                call.name = "unnamed".into();
            }
        }
    }

    /// Dropping the same thing twice changes nothing more.
    pub fn drop(&mut self, dropped: &Dropped) {
        if let Dropped::Messages { range, except } = dropped {
            let stays = |seq: &u64| !range.contains(seq) || except.contains(seq);
            let mut seqs = self.seqs.iter();
            self.messages.retain(|_| seqs.next().is_some_and(stays));
            self.seqs.retain(stays);
        }
        for message in &mut self.messages {
            match message {
                // Any of these changes what came before, which voids every signature.
                Message::Assistant(reply) => reply.blocks.retain(|block| !is_signed(block)),
                Message::User(user) if *dropped == Dropped::Images && !user.images.is_empty() => {
                    user.images.clear();
                    user.text += IMAGE_DROPPED;
                }
                Message::Result(result) if *dropped == Dropped::Images && result.image.is_some() => {
                    result.image = None;
                    result.output += IMAGE_DROPPED;
                }
                _ => {}
            }
        }
    }

    pub fn has_signed_reasoning(&self) -> bool {
        self.messages
            .iter()
            .any(|message| matches!(message, Message::Assistant(reply) if reply.blocks.iter().any(is_signed)))
    }

    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| match message {
            Message::User(user) => !user.images.is_empty(),
            Message::Result(result) => result.image.is_some(),
            Message::Assistant(_) => false,
        })
    }

    /// Every way to drop the oldest whole exchanges, with the bytes that it saves. This turn's own inputs always stay.
    fn cuts(&self) -> Vec<(usize, Dropped)> {
        let (mut cuts, mut saved, mut except) = (Vec::new(), 0, Vec::new());
        for (message, &seq) in self.messages.iter().zip(&self.seqs) {
            let (is_user, is_current) = (matches!(message, Message::User(_)), seq > self.turn.seq);
            if saved > 0 && (is_user || is_current && matches!(message, Message::Assistant(_))) {
                cuts.push((saved, Dropped::Messages { range: 0..seq, except: except.clone() }));
            }
            if is_user && is_current {
                except.push(seq);
            } else {
                saved += size(message);
            }
        }
        cuts
    }

    /// The cut that comes nearest to halving the history, if anything can go.
    pub fn older_half(&self) -> Option<Dropped> {
        let (total, mut cuts) = (self.messages.iter().map(size).sum::<usize>(), self.cuts());
        cuts.truncate(cuts.partition_point(|(saved, _)| *saved < total / 2) + 1);
        cuts.pop().map(|(_, cut)| cut)
    }

    /// The newest message, if it is an input.
    pub fn unanswered_input(&self) -> Option<Dropped> {
        let seq = *self.seqs.last().filter(|_| matches!(self.messages.last(), Some(Message::User(_))))?;
        Some(Dropped::Messages { range: seq..seq + 1, except: Vec::new() })
    }
}

fn is_signed(block: &Block) -> bool {
    matches!(block, Block::Reasoning(Reasoning::Signed(_)))
}

fn size(message: &Message) -> usize {
    const OVERHEAD: usize = 32;
    const IMAGE: usize = 6000;
    OVERHEAD
        + match message {
            Message::User(user) => user.text.len() + user.images.len() * IMAGE,
            Message::Assistant(reply) => {
                reply.text().len() + reply.calls().map(|call| call.arguments.len()).sum::<usize>()
            }
            Message::Result(result) => result.output.len() + result.image.iter().len() * IMAGE,
        }
}

fn user_message(inputs: Vec<Input>, briefing: &str) -> UserMessage {
    let mut message = UserMessage { text: String::new(), images: Vec::new() };
    for input in inputs {
        for part in [Some(input.text), input.attachment].into_iter().flatten().filter(|part| !part.is_empty()) {
            message.text.extend([&part, "\n\n"]);
        }
        message.images.extend(input.images);
    }
    message.text += briefing;
    message
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tomo_protocol::CallOutcome;

    use super::*;
    use crate::model::{Briefing, SessionId, ToolCall, ToolResult};

    /// A history of turns, each a list of rounds: how many calls, and whether input arrives while they run.
    fn history(turns: &[Vec<(usize, bool)>]) -> History {
        let input = || Event::Input(Input { text: "task".into(), ..Input::default() });
        let (mut events, mut last_turn) = (Vec::new(), 0);
        for rounds in turns {
            last_turn = events.len() as u64 + 1;
            events.extend([input(), Event::Briefing(Briefing::default())]);
            for &(count, is_steered) in rounds {
                let ids: Vec<_> = (0..count).map(|call| format!("c{}_{call}", events.len())).collect();
                let calls = ids.iter().map(|id| Block::Call(ToolCall { id: id.clone(), ..ToolCall::default() }));
                let blocks = [Block::Reasoning(Reasoning::Signed(true.into())), Block::Text("so".into())]
                    .into_iter()
                    .chain(calls)
                    .collect();
                events.push(Event::Reply(Reply { model: Default::default(), blocks, usage: Default::default() }));
                events.extend(is_steered.then(input));
                let (tool, summary, output) = (String::new(), String::new(), "ok".to_owned());
                let result = ToolResult {
                    call: String::new(),
                    tool,
                    summary,
                    outcome: CallOutcome::Done,
                    output,
                    image: None,
                    links: None,
                };
                events.extend(ids.into_iter().map(|call| Event::ToolResult(ToolResult { call, ..result.clone() })));
                events.extend(is_steered.then(|| Event::Briefing(Briefing::default())));
            }
        }
        let turn = TurnId { session: SessionId(1), seq: last_turn };
        let mut history = History::new(turn);
        (1..).zip(events).for_each(|(seq, event)| history.apply(Record { seq, turn, time: Default::default(), event }));
        history
    }

    /// Whether it starts with the user, and each call's result directly follows its call.
    fn is_whole(messages: &[Message]) -> bool {
        let mut open: Vec<&str> = Vec::new();
        let in_order = messages.iter().all(|message| match message {
            Message::Result(result) => !open.is_empty() && open.remove(0) == result.call,
            Message::User(_) => open.is_empty(),
            Message::Assistant(reply) => {
                std::mem::replace(&mut open, reply.calls().map(|call| call.id.as_str()).collect()).is_empty()
            }
        });
        in_order && open.is_empty() && matches!(messages[0], Message::User(_))
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn every_cut_falls_between_whole_exchanges(turns in prop::collection::vec(prop::collection::vec((0..3usize, any::<bool>()), 0..4), 1..4)) {
            let whole = history(&turns);
            prop_assert!(is_whole(&whole.messages));
            for (_, cut) in whole.cuts() {
                let mut trimmed = history(&turns);
                trimmed.drop(&cut);
                prop_assert!(is_whole(&trimmed.messages) && !trimmed.has_signed_reasoning());
                prop_assert!(trimmed.messages.len() < whole.messages.len());
                prop_assert!(trimmed.seqs.contains(&(whole.turn.seq + 1)), "the turn's own task must stay");
            }
        }
    }
}
