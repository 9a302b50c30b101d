//! Splitting text into the words that are indexed, the same way for messages and queries.
//!
//! SQLite's own tokenizers would make one word of a Chinese sentence, drop emoji, and take `C++` for `C`.

use std::ops::{ControlFlow, Range};

use icu_normalizer::DecomposingNormalizerBorrowed;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, LineBreak};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Part of a word of several characters.
    Letter,
    /// A word by itself: an emoji, or a character of a script that is written without spaces.
    Alone,
    /// Belongs to the character before it.
    Mark,
    Ignored,
    Gap,
}

fn category(c: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(c)
}

fn role(c: char) -> Role {
    if c.is_ascii() {
        return if c.is_ascii_alphanumeric() { Role::Letter } else { Role::Gap };
    }
    let category = category(c);
    let is_mark = GeneralCategoryGroup::Mark.contains(category);
    // Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and what selects an emoji's look.
    let is_optional = matches!(c, '\u{300}'..='\u{6ff}' | '\u{20d0}'..='\u{20ff}' | '\u{fe00}'..='\u{fe0f}');
    match (category, CodePointMapData::<LineBreak>::new().get(c)) {
        _ if is_mark => [Role::Mark, Role::Ignored][usize::from(is_optional)],
        (GeneralCategory::Format | GeneralCategory::ModifierSymbol, _) => Role::Ignored,
        (GeneralCategory::OtherSymbol, _) => Role::Alone,
        _ if !c.is_alphanumeric() => Role::Gap,
        (_, LineBreak::JV | LineBreak::JT) => Role::Mark,
        (_, LineBreak::Ideographic | LineBreak::ConditionalJapaneseStarter | LineBreak::Nonstarter) => Role::Alone,
        (_, LineBreak::JL | LineBreak::ComplexContext) => Role::Alone,
        _ => Role::Letter,
    }
}

/// The lowercase letters whose accents or variants Unicode does not take apart.
fn plain(c: char) -> Option<&'static str> {
    let pairs = [('ß', "ss"), ('æ', "ae"), ('œ', "oe"), ('ø', "o"), ('ł', "l"), ('đ', "d"), ('ı', "i"), ('ς', "σ")];
    pairs.into_iter().find_map(|(letter, plain)| (letter == c).then_some(plain))
}

struct Splitter<Visit> {
    word: String,
    place: Range<usize>,
    /// Whether another letter would continue the word.
    is_open: bool,
    visit: Visit,
}

impl<T, Visit: FnMut(&str, Range<usize>) -> ControlFlow<T>> Splitter<Visit> {
    fn push(&mut self, c: char, role: Role, place: Range<usize>) -> ControlFlow<T> {
        match role {
            Role::Gap => return self.end_word(),
            Role::Ignored => return ControlFlow::Continue(()),
            Role::Mark => {}
            Role::Letter if self.is_open => {}
            Role::Letter | Role::Alone => {
                self.end_word()?;
                self.is_open = role == Role::Letter;
            }
        }
        self.place = if self.word.is_empty() { place } else { self.place.start..place.end };
        match plain(c) {
            Some(letters) => self.word.push_str(letters),
            None => self.word.push(c),
        }
        ControlFlow::Continue(())
    }

    fn end_word(&mut self) -> ControlFlow<T> {
        if !self.word.is_empty() {
            (self.visit)(&self.word, self.place.clone())?;
        }
        self.word.clear();
        self.is_open = false;
        ControlFlow::Continue(())
    }
}

/// Passes each word, without case or accents, and its bytes in `text` to `visit`.
pub fn split<T>(text: &str, visit: impl FnMut(&str, Range<usize>) -> ControlFlow<T>) -> ControlFlow<T> {
    let mut splitter = Splitter { word: String::new(), place: 0..0, is_open: false, visit };
    for (at, c) in text.char_indices() {
        let place = at..at + c.len_utf8();
        let ends_name = || match (splitter.word.as_bytes(), text.split_at(at).1.as_bytes()) {
            ([b'a'..=b'z'], [b'+', b'+', ..]) | ([b'a'..=b'z', b'+'], [b'+', ..]) => true,
            ([b'a'..=b'z'], [b'#', rest @ ..]) => !rest.first().is_some_and(u8::is_ascii_alphanumeric),
            _ => false,
        };
        if "+#".contains(c) && ends_name() {
            splitter.is_open = false;
            splitter.push(c, Role::Mark, place)?;
        } else if c.is_ascii() || category(c) == GeneralCategory::OtherSymbol {
            splitter.push(c.to_ascii_lowercase(), role(c), place)?;
        } else {
            let parts = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(std::iter::once(c));
            parts.flat_map(char::to_lowercase).try_for_each(|part| splitter.push(part, role(part), place.clone()))?;
        }
    }
    splitter.end_word()
}

/// The words with a space after each, which is all that the index's tokenizer has to understand.
pub fn joined(text: &str) -> String {
    let mut joined = String::with_capacity(text.len() + 1);
    let _ = split::<()>(text, |word, _| {
        joined.extend([word, " "]);
        ControlFlow::Continue(())
    });
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_lose_case_and_accents_and_keep_what_tells_them_apart() {
        for (text, expected) in [
            ("Crème BRÛLÉE, cre\u{300}me!", "creme brulee creme"),
            ("Straße ŁÓDŹ İzmir ΟΔΌΣ οδός Việt", "strasse lodz izmir οδοσ οδοσ viet"),
            ("C++17, C#; a+b page#top c", "c++ 17 c# a b page top c"),
            ("用Rust写コード。ＡＢ", "用 rust 写 コ ー ト\u{3099} ab"),
            ("ok👍🏽❤\u{fe0f}Tomo™", "ok 👍 ❤ tomo ™"),
            ("किताब * - \"", "किताब"),
        ] {
            assert_eq!(joined(text).trim_end(), expected);
        }
        assert_eq!(joined("서울에").split_whitespace().count(), 3);
    }
}
