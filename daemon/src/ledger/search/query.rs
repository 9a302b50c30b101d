//! What a person typed, as phrases that must all be present. No text is a syntax error.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use tomo_protocol::text;

use super::words;

const BYTES_BEFORE_MATCH: usize = 60;
const SNIPPET_BYTES: usize = 200;

pub struct Query(Vec<Phrase>);

struct Phrase {
    words: Vec<String>,
    /// Whether the last word may go on.
    is_prefix: bool,
}

impl Query {
    /// `None` if it has no words.
    pub fn parse(typed: &str) -> Option<Self> {
        let is_quoted = [false, true].into_iter().cycle();
        let parts = typed
            .split(['"', '“', '”'])
            .zip(is_quoted)
            .flat_map(|(part, is_quoted)| part.split(move |c: char| !is_quoted && c.is_whitespace()));
        let phrases = parts.map(|part| Phrase {
            words: words::joined(part).split_terminator(' ').map(String::from).collect(),
            is_prefix: part.ends_with('*'),
        });
        let phrases: Vec<_> = phrases.filter(|phrase| !phrase.words.is_empty()).collect();
        (!phrases.is_empty()).then_some(Self(phrases))
    }

    /// In FTS5's syntax. No word holds a quote, so none can be taken for an operator.
    pub fn to_fts(&self) -> String {
        let quoted =
            |phrase: &Phrase| format!("\"{}\"{} ", phrase.words.join(" "), if phrase.is_prefix { "*" } else { "" });
        self.0.iter().map(quoted).collect()
    }

    /// The text around the longest phrase, which is likely the most telling.
    pub fn snippet(&self, message: &str) -> String {
        let longest = self.0.iter().max_by_key(|phrase| phrase.words.iter().map(String::len).sum::<usize>());
        let found = longest.and_then(|phrase| phrase.find(message)).unwrap_or_default();
        let before = message.split_at(found.start).0.trim_start();
        let mut lead = text::tail(before, BYTES_BEFORE_MATCH);
        let is_cut = lead.len() < before.len();
        if is_cut {
            lead = lead.split_once(char::is_whitespace).map_or(lead, |(_, whole_words)| whole_words);
        }
        let shown = text::one_line(message.split_at(found.start - lead.len()).1, SNIPPET_BYTES);
        if is_cut { format!("…{shown}") } else { shown }
    }
}

impl Phrase {
    fn find(&self, message: &str) -> Option<Range<usize>> {
        let (last, earlier) = self.words.split_last()?;
        let mut recent: VecDeque<(String, usize)> = VecDeque::new();
        let search = words::split(message, |word, place| {
            let is_last = if self.is_prefix { word.starts_with(last.as_str()) } else { word == last };
            if is_last && recent.iter().map(|(word, _)| word).eq(earlier) {
                return ControlFlow::Break(recent.front().map_or(place.start, |(_, start)| *start)..place.end);
            }
            recent.push_back((word.into(), place.start));
            recent.drain(..recent.len().saturating_sub(earlier.len()));
            ControlFlow::Continue(())
        });
        search.break_value()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_snippet_shows_the_match_and_marks_its_cuts() {
        let message = format!("{}the Crème\nbrûlée was good{}", "crème padding ".repeat(40), " more".repeat(80));
        let snippet = Query::parse("was \"creme brulee\"").unwrap().snippet(&message);
        assert!(snippet.starts_with("…padding") || snippet.starts_with("…crème"), "{snippet}");
        assert!(snippet.contains("the Crème brûlée was good") && snippet.ends_with('…'), "{snippet}");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_text_is_a_query_that_finds_itself(typed in "(\\PC|[\"*+#^:() \\x00-]|AND |NEAR|c){0,24}") {
            let Some(query) = Query::parse(&typed) else { return Ok(()) };
            let index = rusqlite::Connection::open_in_memory().unwrap();
            index.execute_batch("CREATE VIRTUAL TABLE t USING fts5(w, tokenize = \"ascii tokenchars '+#'\")").unwrap();
            index.execute("INSERT INTO t VALUES (?)", [words::joined(&typed)]).unwrap();
            prop_assert!(index.prepare("SELECT 1 FROM t WHERE t MATCH ?").unwrap().exists([query.to_fts()]).unwrap());
            prop_assert!(query.0.iter().all(|phrase| phrase.find(&typed).is_some()));
            prop_assert!(!query.snippet(&typed).is_empty());
        }
    }
}
