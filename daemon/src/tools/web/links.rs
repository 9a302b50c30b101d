//! How links are spelled in a result, and which ones it offers to the gate.

use std::collections::{BTreeSet, HashSet};

use linkify::{LinkFinder, LinkKind};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::net::pinned;

pub const MAX_URL_BYTES: usize = 8000;

/// A fragment is never sent.
pub fn bare(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}

pub fn is_fetchable(url: &Url) -> bool {
    ["http", "https"].contains(&url.scheme())
        && url.as_str().len() <= MAX_URL_BYTES
        && pinned::check_anonymous(url).is_ok()
}

/// A Markdown link whose address has no escapes, since a model would copy them.
pub fn markdown(text: &str, url: &str) -> String {
    if url.contains(['(', ')']) { format!("[{text}](<{url}>)") } else { format!("[{text}]({url})") }
}

/// The addresses in a text: the targets of its Markdown links, and those that stand alone.
pub fn in_text(text: &str) -> Vec<Url> {
    let mut found = Vec::new();
    for (index, piece) in text.split("](").enumerate() {
        let target = match piece.strip_prefix('<') {
            Some(piece) => piece.split_once('>'),
            None => piece.split_once([')', ' ', '\n']).filter(|(target, _)| !target.contains('(')),
        };
        let (target, rest) = target.filter(|_| index > 0).unwrap_or(("", piece));
        found.extend([target].into_iter().chain(alone(rest, true)).filter_map(|link| Url::parse(link).ok()));
    }
    found.retain(is_fetchable);
    found
}

fn alone(text: &str, needs_scheme: bool) -> Vec<&str> {
    let mut finder = LinkFinder::new();
    finder.url_must_have_scheme(needs_scheme).kinds(&[LinkKind::Url]).links(text).map(|link| link.as_str()).collect()
}

/// What a model wrote in an address, and a server may repeat.
pub fn carried_by(url: &Url) -> String {
    let mut words = format!("{url} {}", percent_decode_str(url.path()).decode_utf8_lossy());
    words.extend(url.query_pairs().map(|(name, value)| format!(" {name} {value}")));
    words
}

/// The links but for those that repeat the model's own words. It could otherwise compose an address and be offered it.
pub fn without_echoes(links: Vec<Url>, own: &str) -> Vec<String> {
    let place = |url: &Url| url[Position::BeforeHost..Position::AfterQuery].trim_end_matches('/').to_lowercase();
    let written = alone(own, false).into_iter().chain(alone(own, true)).chain(own.split_whitespace());
    let written = written.flat_map(|word| [Url::parse(word), Url::parse(&format!("https://{word}"))]).flatten();
    let written: HashSet<_> = written.map(|url| place(&url)).collect();
    let is_echo = |url: &Url| written.contains(&place(url)) || url.query_pairs().any(|(_, value)| value == own);
    let offered: BTreeSet<String> = links.into_iter().filter(|url| !is_echo(url)).map(String::from).collect();
    offered.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_the_model_wrote_is_not_offered_back() {
        let text = "https://a.test/find?u=https%3A%2F%2Fb.test%2F%3Fd%3D1#top http://b.test/?d=1 https://a.test/";
        let asked = bare(&in_text(text)[0]);
        assert_eq!(without_echoes(in_text(text), &carried_by(&asked)), ["https://a.test/"]);
        let text = "https://secret.b.test/ https://c.test/?q=see+Secret.b.test https://b.test/";
        assert_eq!(without_echoes(in_text(text), "see Secret.b.test"), ["https://b.test/"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_link_is_offered_as_it_is_spelled(rest in "[ -~é]{0,20}") {
            let url = Url::parse(&format!("https://a.test/{rest}")).unwrap();
            prop_assume!(!url.as_str().contains("]("));
            prop_assert_eq!(in_text(&format!("See {}.", markdown("this", url.as_str()))), [url]);
        }
    }
}
