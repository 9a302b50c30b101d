//! The pages that a turn has fetched, and the parts in which a model reads them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tomo_protocol::text;
use url::Url;

use super::links::{self, MAX_URL_BYTES, bare};
use crate::model::Links;
use crate::tools::Output;
use crate::tools::capture::BODY_BYTES;

const MAX_PAGES: usize = 16;
const MAX_KEPT_BYTES: usize = 16 << 20;

/// The latest pages, newest first.
#[derive(Default)]
pub struct Pages(Mutex<VecDeque<Arc<Page>>>);

pub(super) struct Page {
    /// The address that was asked for, without a fragment.
    pub url: Url,
    pub text: String,
    /// Why the text is not the whole page.
    pub cut: Option<String>,
}

impl Pages {
    pub(super) fn get(&self, url: &Url) -> Option<Arc<Page>> {
        let url = bare(url);
        self.0.lock().iter().find(|page| page.url == url).cloned()
    }

    pub(super) fn keep(&self, page: Page) -> Arc<Page> {
        let (page, mut pages) = (Arc::new(page), self.0.lock());
        pages.retain(|kept| kept.url != page.url);
        pages.truncate(MAX_PAGES - 1);
        while pages.iter().chain([&page]).map(|page| page.text.len()).sum::<usize>() > MAX_KEPT_BYTES
            && pages.pop_back().is_some()
        {}
        pages.push_front(page.clone());
        page
    }
}

impl Page {
    /// As much as a result holds, from this byte on.
    pub fn part(&self, offset: usize) -> Result<Output, String> {
        let total = self.text.len();
        if offset >= total {
            return Err(format!("offset {offset} is past the end; it has {total} bytes"));
        }
        let start = self.text.floor_char_boundary(offset);
        let part = first_part(self.text.split_at(start).1);
        let end = start + part.len();
        let cut = self.cut.as_ref().map(|cause| format!("; the page is incomplete: {}", text::one_line(cause, 200)));
        let footer = match (cut.unwrap_or_default(), end < total) {
            (cut, true) => format!("\n[bytes {start}-{end} of {total}{cut}; for more use offset {end}]"),
            (cut, false) if !cut.is_empty() => format!("\n[the end{cut}]"),
            _ => String::new(),
        };
        let links = links::without_echoes(links::in_text(part), &links::carried_by(&self.url));
        Ok(Output { links: Some(Links::Page(links)), ..Output::success(format!("{part}{footer}")) })
    }
}

/// Ends at a line, or else at a word, so that no link is cut in two.
fn first_part(rest: &str) -> &str {
    let most = text::head(rest, BODY_BYTES);
    let near_end = |at: &usize| most.len() < rest.len() && most.len() - at <= MAX_URL_BYTES + 8;
    let at = ['\n', ' ', '"', '['].iter().find_map(|mark| most.rfind(*mark).filter(near_end));
    at.map_or(most, |at| most.split_at(at + 1).0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn page(name: usize, text: String) -> Page {
        Page { url: format!("https://a.test/{name}").parse().unwrap(), text, cut: None }
    }

    #[test]
    fn the_oldest_pages_make_room() {
        for (bytes, room) in [(1, MAX_PAGES), (MAX_KEPT_BYTES / 3, 3)] {
            let pages = Pages::default();
            let urls: Vec<_> = (0..=room).map(|name| pages.keep(page(name, "x".repeat(bytes))).url.clone()).collect();
            assert!(pages.get(&urls[0]).is_none() && urls[1..].iter().all(|url| pages.get(url).is_some()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 30, ..crate::model::seeded() })]

        #[test]
        fn following_the_offsets_gives_every_character_and_link(
            runs in prop::collection::vec((0..8_000usize, 0..3_000usize, "[ \n]"), 1..12),
        ) {
            let link = |length: &usize| format!("https://b.test/{}", "x".repeat(*length));
            let text = runs.iter().map(|(words, length, gap)| format!("{}{gap}[a]({})", "é🍅".repeat(*words), link(length)));
            let (page, mut seen, mut links) = (page(0, text.collect()), String::new(), Vec::new());
            let mut offset = Some(0);
            while let Some(from) = offset {
                let part = page.part(from).unwrap();
                prop_assert!(part.text.len() <= crate::tools::MAX_RESULT_BYTES);
                let (body, footer) = part.text.split_once("\n[bytes").unwrap_or((&part.text, ""));
                seen += body;
                offset = footer.trim_end_matches(']').rsplit(' ').next().unwrap().parse().ok();
                if let Some(Links::Page(offered)) = part.links {
                    links.extend(offered);
                }
            }
            prop_assert!(seen == page.text);
            let expected: std::collections::BTreeSet<_> = runs.iter().map(|(_, length, _)| link(length)).collect();
            prop_assert!(expected == links.into_iter().collect());
        }
    }
}
