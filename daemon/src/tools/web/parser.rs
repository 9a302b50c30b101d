//! Parsing HTML in bounded time and memory.
//!
//! HTML's own algorithm is quadratic in a page's depth and in a tag's attributes, and it copies unclosed elements into
//! every later paragraph. So the parser is fed a little at a time, and watched.

use std::cell::Cell;

use dom_query::{Document, NodeId};
use html5ever::TokenizerResult;
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use html5ever::tree_builder::{Tracer, TreeBuilder, TreeBuilderOpts};
use tomo_protocol::text;

use super::Clock;

const MAX_NODES: usize = 600_000;
const MAX_OPEN_ELEMENTS: usize = 1024;
const STEP_BYTES: usize = 2048;
const KEPT_ATTRIBUTES: &[&str] = &["href", "class", "id", "role", "hidden", "aria-hidden", "style", "open", "start"];

/// The document, and why it holds only the start of the page if it does.
pub fn parse(mut html: &str, clock: &Clock) -> Result<(Document, Option<String>), String> {
    let builder =
        TreeBuilder::new(Document::default(), TreeBuilderOpts { scripting_enabled: false, ..Default::default() });
    let watched = Watched { builder, census: Census::default(), cut: Cell::new(None) };
    let (tokenizer, input) = (Tokenizer::new(watched, TokenizerOpts::default()), BufferQueue::default());
    while !html.is_empty() && tokenizer.sink.cut.get().is_none() {
        clock.check()?;
        let step;
        (step, html) = html.split_at(text::head(html, STEP_BYTES).len());
        input.push_back(step.into());
        while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
        tokenizer.sink.builder.sink.errors.borrow_mut().clear();
    }
    tokenizer.end();
    Ok((tokenizer.sink.builder.sink, tokenizer.sink.cut.get().map(str::to_owned)))
}

struct Watched {
    builder: TreeBuilder<NodeId, Document>,
    census: Census,
    cut: Cell<Option<&'static str>>,
}

/// Counts the elements that the parser holds, and those that it has made. Ids only grow.
#[derive(Default)]
struct Census {
    open: Cell<usize>,
    made: Cell<usize>,
    newest: Cell<Option<NodeId>>,
}

impl Tracer for Census {
    type Handle = NodeId;

    fn trace_handle(&self, node: &NodeId) {
        self.open.update(|open| open + 1);
        if Some(*node) > self.newest.get() {
            self.newest.set(Some(*node));
            self.made.update(|made| made + 1);
        }
    }
}

impl TokenSink for Watched {
    type Handle = NodeId;

    fn process_token(&self, mut token: Token, line: u64) -> TokenSinkResult<NodeId> {
        match &mut token {
            Token::EOFToken => {}
            _ if self.cut.get().is_some() => return TokenSinkResult::Continue,
            Token::CommentToken(_) | Token::ParseError(_) => return TokenSinkResult::Continue,
            Token::TagToken(tag) => {
                tag.attrs.retain(|attribute| KEPT_ATTRIBUTES.contains(&&*attribute.name.local));
                // An element that closes at once is never among the open ones, so tags are counted too.
                self.census.made.update(|made| made + 1);
            }
            _ => {}
        }
        let result = self.builder.process_token(token, line);
        self.census.open.set(0);
        self.builder.trace_handles(&self.census);
        if self.census.open.get() > MAX_OPEN_ELEMENTS {
            self.cut.set(Some("it is nested too deeply"));
        } else if self.census.made.get() > MAX_NODES {
            self.cut.set(Some("it has too many elements"));
        }
        result
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}
