//! Waiting for conditions, and assertions that show the text they looked at.

use std::borrow::Cow;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

/// How long anything may take before it counts as a hang.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` finds something, or gives up after [`PATIENCE`].
pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || start.elapsed() > PATIENCE {
            return found;
        }
        sleep((start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(50)));
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(probe) else { panic!("gave up waiting for {what}") };
    found
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Assertions on text that can be chained.
pub trait Expect {
    fn as_text(&self) -> Cow<'_, str>;

    #[track_caller]
    fn assert_has(&self, part: &str) -> &Self {
        let text = self.as_text();
        assert!(text.contains(part), "expected {part:?} in:\n{text:.6000}");
        self
    }

    /// For messages whose wording is free. Ignores case.
    #[track_caller]
    fn assert_has_any(&self, words: &[&str]) -> &Self {
        let text = self.as_text().to_lowercase();
        assert!(words.iter().any(|word| text.contains(word)), "expected one of {words:?} in:\n{text:.6000}");
        self
    }

    #[track_caller]
    fn assert_lacks(&self, part: &str) -> &Self {
        let text = self.as_text();
        assert!(!text.contains(part), "did not expect {part:?} in:\n{text:.6000}");
        self
    }
}

impl Expect for str {
    fn as_text(&self) -> Cow<'_, str> {
        self.into()
    }
}

impl Expect for Value {
    fn as_text(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.to_string().into(), Cow::from)
    }
}
