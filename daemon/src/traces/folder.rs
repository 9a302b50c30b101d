//! Folder names from text that anyone may have chosen.

use tomo_protocol::text::head;

use crate::model::digest;

const MAX_READABLE_BYTES: usize = 60;
const TAG_DIGITS: usize = 8;

/// Lowercase letters and digits, with at most one `-`, `_` or `.` between them.
fn readable(text: &str) -> String {
    let mut kept = String::new();
    for c in text.chars().flat_map(char::to_lowercase) {
        if c.is_alphanumeric() {
            kept.push(c);
        } else if kept.ends_with(char::is_alphanumeric) {
            kept.push(if "_.".contains(c) { c } else { '-' });
        }
    }
    head(&kept, MAX_READABLE_BYTES).trim_end_matches(['-', '_', '.']).into()
}

/// `text` itself if it is plain. Otherwise a digest keeps it apart from others, even where case is ignored.
pub fn name(text: &str) -> String {
    if !text.is_empty() && text.is_ascii() && readable(text) == text {
        return text.into();
    }
    tagged(text, &digest(&[text.as_bytes()]))
}

/// What is readable of `text`, then the first digits of `id`.
pub fn tagged(text: &str, id: &str) -> String {
    format!("{}-{}", readable(text), head(id, TAG_DIGITS)).trim_start_matches('-').into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AWKWARD: &str = "(\\PC|[./\\\\ aA\\x00\\n:-]){0,90}";

    #[test]
    fn a_plain_name_stays_and_its_twin_in_another_case_does_not() {
        assert_eq!(name("gpt-4.1_mini"), "gpt-4.1_mini");
        assert!(name("GPT-4.1_mini").starts_with("gpt-4.1_mini-"));
        assert_eq!(tagged("../Fix the  build!", "0123456789abcdef"), "fix-the-build-01234567");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_name_is_one_short_visible_folder_of_its_own(text in AWKWARD, other in AWKWARD) {
            let made = name(&text);
            prop_assert!(made.len() <= 70 && made.starts_with(char::is_alphanumeric) && made.ends_with(char::is_alphanumeric));
            prop_assert!(made.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)));
            for other in [other, text.to_uppercase()].iter().filter(|other| **other != text) {
                prop_assert_ne!(name(other).to_lowercase(), made.to_lowercase());
            }
        }
    }
}
