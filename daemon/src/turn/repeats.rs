//! Noticing a model that goes round in circles.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use tomo_protocol::text;

use crate::model::ToolCall;

/// In how many rounds a call may give the same result, with nothing new learned in between.
const MAX_REPEATS: u32 = 5;

#[derive(Default)]
pub struct Repeats {
    hasher: RandomState,
    /// For each call and result so far: the rounds that it came up in since the last new one.
    counts: HashMap<u64, u32>,
    this_round: HashMap<u64, String>,
}

impl Repeats {
    pub fn see(&mut self, call: &ToolCall, output: &str) {
        // The middle of a capped result names a new file each time, so only its ends say whether it is the same.
        let ends = (text::head(output, 15_000), text::tail(output, 15_000));
        self.this_round.insert(self.hasher.hash_one((&call.name, &call.arguments, ends)), call.name.clone());
    }

    /// The tool of a call that has now repeated too often.
    pub fn end_round(&mut self) -> Option<String> {
        // Running the same tests after each different edit is progress.
        if self.this_round.keys().any(|key| !self.counts.contains_key(key)) {
            self.counts.values_mut().for_each(|count| *count = 0);
        }
        let mut worn = None;
        for (key, tool) in self.this_round.drain() {
            let count = self.counts.entry(key).or_default();
            *count += 1;
            worn = worn.or((*count >= MAX_REPEATS).then_some(tool));
        }
        worn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The round in which a series of one-call rounds is stopped.
    fn stopped_at(calls: &str) -> Option<usize> {
        let mut repeats = Repeats::default();
        calls.chars().position(|name| {
            repeats.see(&ToolCall { name: name.into(), ..ToolCall::default() }, "same");
            repeats.end_round().is_some()
        })
    }

    #[test]
    fn circles_stop_and_progress_does_not() {
        assert_eq!(stopped_at("aaaaaaaa"), Some(4));
        assert_eq!(stopped_at("abababababab"), Some(9));
        assert_eq!(stopped_at("t1t2t3t4t5t6t7t8"), None);
    }
}
