//! Rewrites a page as small, shallow HTML that holds only what a reader sees, with absolute links.
//!
//! The extractor and the Markdown writer recurse, and repeat work at each level, so they are given nothing else.

use dom_query::{Document, NodeData, NodeRef};
use html_escape::{encode_double_quoted_attribute, encode_text};
use tomo_protocol::text;
use url::Url;

use super::{Clock, links};

const MAX_DEPTH: usize = 48;
/// Each level of list or quotation indents every line inside it.
const MAX_INDENTS: usize = 8;
pub const MAX_BYTES: usize = 12 << 20;

#[rustfmt::skip]
const UNSEEN: &[&str] = &[
    "script", "style", "template", "noscript", "noframes", "noembed", "title", "svg", "iframe", "object", "video", "audio",
    "canvas", "select", "datalist", "textarea", "annotation", "annotation-xml",
];
const AROUND: &[&str] = &["nav", "header", "footer", "aside"];
const BLOCKS: &[&str] =
    &["div", "p", "h1", "h2", "h3", "h4", "h5", "h6", "li", "dl", "dt", "dd", "main", "article", "section"];
const INDENTS: &[&str] = &["ul", "ol", "blockquote"];
/// These mean nothing inside themselves.
const ONCE: &[&str] = &["a", "b", "strong", "i", "em", "code", "pre"];
const TABLE_PARTS: &[&str] = &["caption", "thead", "tbody", "tfoot", "tr", "th", "td"];
const OTHER_BLOCKS: &[&str] =
    &["table", "form", "fieldset", "figure", "figcaption", "details", "summary", "address", "center", "dialog"];

#[derive(Default)]
pub struct Simple {
    pub html: String,
    pub elements: usize,
    /// The bytes of its words, but for those in menus, banners and footers.
    pub content_bytes: usize,
    pub is_cut: bool,
}

/// What is around a node, in the output.
#[derive(Clone, Copy, Default)]
struct Within {
    depth: usize,
    indents: usize,
    /// A bit for each of [`ONCE`].
    once: u8,
    grid: bool,
    menu: bool,
}

enum Step<'a> {
    /// A node, and then its later siblings.
    Visit(NodeRef<'a>, Within),
    Close(&'static str),
}

pub fn simplify(document: &Document, url: &Url, clock: &Clock) -> Result<Simple, String> {
    let base = document.select_single("base[href]").attr("href").and_then(|base| url.join(&base).ok());
    let base = base.filter(links::is_fetchable).unwrap_or_else(|| url.clone());
    let mut simple = Simple::default();
    let first = document.body().and_then(|body| body.first_child());
    let mut steps = Vec::from_iter(first.map(|node| Step::Visit(node, Within::default())));
    // Indentation costs nothing here, but does in the Markdown.
    let mut indentation = 0;
    while let Some(step) = steps.pop() {
        let (node, mut within) = match step {
            Step::Close(tag) => {
                simple.html.extend(["</", tag, ">"]);
                continue;
            }
            Step::Visit(node, within) => (node, within),
        };
        clock.check()?;
        steps.extend(node.next_sibling().map(|next| Step::Visit(next, within)));
        if node.is_text() {
            let words = node.text();
            indentation += words.matches('\n').count() * within.indents * 2;
            simple.content_bytes += if within.menu { 0 } else { word_bytes(&words) };
            simple.html += &encode_text(&words);
        } else if let Some(name) = node.node_name().filter(|name| !is_unseen(&node, name)) {
            steps.extend(simple.open(&node, &name, &base, &mut within).map(Step::Close));
            steps.extend(node.first_child().map(|child| Step::Visit(child, within)));
        }
        if simple.html.len() + indentation > MAX_BYTES {
            simple.html.truncate(simple.html.floor_char_boundary(MAX_BYTES / (1 + within.indents * 2)));
            simple.is_cut = true;
            break;
        }
    }
    Ok(simple)
}

pub fn word_bytes(text: &str) -> usize {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count()
}

impl Simple {
    /// Writes what stands for an element's opening, and returns the tag to close after its children.
    fn open(&mut self, node: &NodeRef, name: &str, base: &Url, within: &mut Within) -> Option<&'static str> {
        let among = |names: &[&'static str]| names.iter().copied().find(|known| *known == name);
        within.menu |= AROUND.contains(&name);
        let href = node
            .attr("href")
            .filter(|href| name == "a" && !href.starts_with('#') && href.len() <= links::MAX_URL_BYTES);
        let link = href.and_then(|href| base.join(&href).ok()).filter(links::is_fetchable);
        let once = ONCE.iter().position(|known| *known == name).map_or(0, |index| 1 << index);
        if name == "table" {
            within.grid = within.depth + 4 < MAX_DEPTH && is_grid(node);
        }
        let tag = match name {
            "br" | "hr" => {
                self.elements += 1;
                self.html.extend(["<", name, ">"]);
                return None;
            }
            "a" if link.is_none() => return None,
            "table" if within.grid => "table",
            "td" | "th" if !within.grid => {
                self.html += if node.prev_element_sibling().is_some() { " | " } else { "" };
                return None;
            }
            _ if within.once & once != 0 => return None,
            _ => among(BLOCKS)
                .or_else(|| among(ONCE).or(among(AROUND)))
                .or_else(|| among(INDENTS).filter(|_| within.indents < MAX_INDENTS))
                .or_else(|| among(TABLE_PARTS).filter(|_| within.grid))
                .or_else(|| among(OTHER_BLOCKS).or(among(INDENTS)).or(among(TABLE_PARTS)).map(|_| "div"))?,
        };
        if within.depth >= MAX_DEPTH + if once == 0 { 0 } else { ONCE.len() } {
            self.html.push(' ');
            return None;
        }
        within.depth += 1;
        within.once |= once;
        within.indents += usize::from(INDENTS.contains(&tag));
        self.elements += 1;
        self.html.extend(["<", tag]);
        for key in ["class", "id", "role", "start"] {
            if let Some(value) = node.attr(key).filter(|value| key != "start" || value.parse::<u16>().is_ok()) {
                self.attribute(key, text::head(&value, 200));
            }
        }
        if let Some(link) = link {
            self.attribute("href", link.as_str());
        }
        self.html.push('>');
        Some(tag)
    }

    fn attribute(&mut self, key: &str, value: &str) {
        self.html.extend([" ", key, "=\"", &encode_double_quoted_attribute(value), "\""]);
    }
}

fn is_unseen(node: &NodeRef, name: &str) -> bool {
    let hides = |style: &str| {
        let style = text::head(style, 2048).to_ascii_lowercase().replace(char::is_whitespace, "");
        let rules = ["display:none", "visibility:hidden"];
        style.split(';').any(|declaration| rules.iter().any(|rule| declaration.starts_with(rule)))
    };
    let hidden_by_attribute = |data: &NodeData| {
        let NodeData::Element(element) = data else { return false };
        element.attrs.iter().any(|attribute| match &*attribute.name.local {
            "hidden" => &*attribute.value != "until-found",
            "aria-hidden" => &*attribute.value == "true",
            "style" => hides(&attribute.value),
            _ => false,
        })
    };
    UNSEEN.contains(&name)
        || name == "dialog" && !node.has_attr("open")
        || node.query_or(false, |node| hidden_by_attribute(&node.data))
}

/// Whether a table is one of data. Markdown pads every row to the widest, so a ragged one would grow as its square.
fn is_grid(table: &NodeRef) -> bool {
    let (mut rows, mut cells, mut widest, mut has_header) = (0_usize, 0, 0, false);
    for node in table.descendants_it() {
        if node.has_name("table") || node.has_name("pre") {
            return false;
        }
        has_header |= rows == 1 && node.has_name("th");
        if node.has_name("tr") {
            let width = node.element_children().len();
            (rows, cells, widest) = (rows + 1, cells + width, widest.max(width));
        }
    }
    has_header && rows * widest <= cells * 4
}
