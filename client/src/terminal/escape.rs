//! Keeps text from acting on the terminal.
//!
//! Each character is judged alone, so it makes no difference where a stream was split.

use std::fmt::Write;

/// Moves the cursor, begins an escape sequence or reorders the text around it.
fn acts(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Draws nothing, or passes for a plain space. Emoji and several scripts need some of these in prose.
fn hides(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii())
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

fn spell_out(text: impl Iterator<Item = char>, unfit: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(text.size_hint().1.unwrap_or_default());
    for c in text {
        if unfit(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// For reading. Carriage returns are dropped, so that CRLF text looks as it should.
pub fn prose(text: &str) -> String {
    spell_out(text.chars().filter(|&c| c != '\r'), acts)
}

/// One line for the owner to judge: every character leaves a mark.
pub fn exact_line(text: &str) -> String {
    spell_out(text.chars(), |c| acts(c) || hides(c) || c == '\n')
}

/// The same JSON value, with the characters that JSON lets through raw written as `\uXXXX`.
pub fn json(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars().filter(|&c| c != '\r') {
        if acts(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HOSTILE: &str = "[\\x00-\\x20\\x7f-\\xa0\u{2028}-\u{202f}\u{2066}-\u{2069}\u{200b}a-c\\[\\]\"🍅]{0,24}";

    fn inert(text: &str) -> bool {
        text.chars().all(|c| matches!(c, '\t' | '\n' | ' '..='~' | '\u{a0}' | '\u{200b}' | '\u{202f}' | '🍅'))
    }

    #[test]
    fn escapes_are_shown_as_text() {
        assert_eq!(prose("a\x1b]52;c;eA==\x07\u{9b}2J\r\n"), "a\\u{1b}]52;c;eA==\\u{7}\\u{9b}2J\n");
        assert_eq!(prose("gpj.\u{202e}exe"), "gpj.\\u{202e}exe");
    }

    #[test]
    fn prose_keeps_scripts_and_emoji_whole() {
        let text = "\tمی\u{200c}خواهم 👩\u{200d}🌾 ❤\u{fe0f} 日本語\u{3000}é\n";
        assert_eq!(prose(text), text);
    }

    #[test]
    fn a_command_can_hide_nothing() {
        assert_eq!(exact_line("rm -r x #\rls\x08\n"), "rm -r x #\\rls\\u{8}\\n");
        assert_eq!(exact_line("a\u{200b}b\u{a0}c\u{e0041}"), "a\\u{200b}b\\u{a0}c\\u{e0041}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_split_stream_prints_as_the_whole_would(first in HOSTILE, second in HOSTILE) {
            let whole = prose(&format!("{first}{second}"));
            prop_assert!(inert(&whole));
            prop_assert_eq!(prose(&first) + &prose(&second), whole);
        }

        #[test]
        fn an_exact_line_is_one_visible_line(text in HOSTILE) {
            prop_assert!(exact_line(&text).chars().all(|c| matches!(c, '\t' | ' '..='~' | '🍅')));
        }

        #[test]
        fn json_keeps_its_value(text in HOSTILE) {
            let safe = json(&serde_json::to_string(&text).unwrap());
            prop_assert!(inert(&safe));
            prop_assert_eq!(serde_json::from_str::<String>(&safe).unwrap(), text);
        }
    }
}
