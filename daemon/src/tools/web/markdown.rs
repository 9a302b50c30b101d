//! A page's main text as Markdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dom_smoothie::{Config, Readability};
use htmd::element_handler::Handlers;
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use tomo_protocol::text::one_line;
use url::Url;

use super::document::Document;
use super::simplify::{MAX_BYTES, Simple, simplify, word_bytes};
use super::{Clock, links, parser};

/// The extractor cannot be interrupted and is not linear, so it is given only pages that are surely quick.
const MAX_EXTRACTED_ELEMENTS: usize = 10_000;
const MAX_EXTRACTED_BYTES: usize = 1 << 20;
/// Writing the article out is quadratic in the length of one run of text.
const MAX_EXTRACTED_RUN_BYTES: usize = 16 << 10;

pub fn from_html(html: String, url: &Url, clock: &Clock) -> Result<Document, String> {
    let (page, cut) = parser::parse(&html, clock)?;
    drop(html);
    let title = one_line(&page.select_single("head > title").text(), 300);
    let simple = simplify(&page, url, clock)?;
    drop(page);
    let mut text = convert(&main_part(&simple).unwrap_or(simple.html), clock)?;
    if !title.is_empty()
        && !text.trim().is_empty()
        && text.lines().next().map(|line| line.trim_start_matches(['#', ' '])) != Some(&title)
    {
        text.insert_str(0, &format!("# {title}\n\n"));
    }
    let is_cut = simple.is_cut || text.len() > MAX_BYTES;
    text.truncate(text.floor_char_boundary(MAX_BYTES));
    Ok(Document { text, cut: is_cut.then(|| "its text is too long".into()).or(cut) })
}

/// The article, unless it would lose most of the page, as it does of an index or a reference.
fn main_part(simple: &Simple) -> Option<String> {
    if simple.elements > MAX_EXTRACTED_ELEMENTS
        || simple.html.len() > MAX_EXTRACTED_BYTES
        || simple.html.split('<').any(|run| run.len() > MAX_EXTRACTED_RUN_BYTES)
    {
        return None;
    }
    // A class names a code block's language.
    let config = Config { keep_classes: true, disable_json_ld: true, ..Config::default() };
    let article = Readability::new(simple.html.as_str(), None, Some(config)).ok()?.parse().ok()?;
    (word_bytes(&article.text_content) * 3 >= simple.content_bytes * 2).then(|| article.content.into())
}

fn convert(html: &str, clock: &Clock) -> Result<String, String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(256),
        ..Options::default()
    };
    let (watch, link_bytes) = (clock.clone(), Arc::new(AtomicUsize::new(0)));
    let link = move |handlers: &dyn Handlers, element: &Element| {
        let text = handlers.walk_children_content(element.node, element.context);
        let href = element.node.attr("href")?;
        // A parser repeats a link in each block that it spans.
        let is_spent = link_bytes.fetch_add(href.len(), Ordering::Relaxed) > MAX_BYTES;
        if element.context.literal || text.trim().is_empty() || is_spent {
            return Some(text.into());
        }
        let before = text.split_at(text.len() - text.trim_start().len()).0;
        let after = text.split_at(text.trim_end().len()).1;
        Some(format!("{before}{}{after}", links::markdown(&one_line(&text, usize::MAX), &href)).into())
    };
    let in_time =
        move |handlers: &dyn Handlers, element: &Element| watch.check().ok().and_then(|()| handlers.fallback(element));
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .add_handler(vec!["a"], link)
        .add_handler(vec!["a", "b", "strong", "i", "em", "code", "pre", "br", "p", "div", "li", "blockquote"], in_time);
    let text = converter.build().convert(html).map_err(|_| "it is nested too deeply")?;
    clock.check().map(|()| with_plain_addresses(&text))
}

/// Takes Markdown's escapes out of the addresses that stand in prose, so that they can be copied.
fn with_plain_addresses(text: &str) -> String {
    let (mut plain, mut is_code) = (String::with_capacity(text.len()), false);
    for word in text.split_inclusive([' ', '\n']) {
        is_code ^= word.starts_with("```");
        if !is_code && word.contains("://") {
            plain += &word.replace("\\_", "_").replace("\\&", "&").replace("\\~", "~");
        } else {
            plain += word;
        }
    }
    plain
}
