//! The request's body. It borrows from the history.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tomo_protocol::CallOutcome;

use crate::model::{Block, Image, Message, Reasoning};
use crate::providers::{Model, Prompt};

/// Every current model can write at least this much.
const MAX_TOKENS: u32 = 32_000;

#[derive(Serialize)]
pub struct Request<'a> {
    model: &'a str,
    max_tokens: u32,
    stream: bool,
    /// At the top level this marks the last block, so no message changes from one request to the next.
    cache_control: CacheControl,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    system: [System<'a>; 1],
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub struct CacheControl {}

/// Marked too, so that a new session or a compacted one still finds the tools and system text cached.
#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct System<'a> {
    text: &'a str,
    cache_control: CacheControl,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Vec<Content<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Content<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn build<'a>(model: &'a Model, prompt: &'a Prompt) -> Request<'a> {
    let is_assistant = |message: &Message| matches!(message, Message::Assistant(_));
    let messages = prompt.messages.chunk_by(|a, b| is_assistant(a) == is_assistant(b)).map(|run| WireMessage {
        role: if is_assistant(&run[0]) { "assistant" } else { "user" },
        content: run.iter().flat_map(|message| content(message, model)).collect(),
    });
    let tools = prompt.tools(model).iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    Request {
        model: &model.name.id,
        max_tokens: model.max_output_tokens().unwrap_or(MAX_TOKENS),
        stream: true,
        cache_control: CacheControl {},
        tools: tools.collect(),
        system: [System { text: &prompt.prefix.system, cache_control: CacheControl {} }],
        messages: messages.collect(),
    }
}

fn content<'a>(message: &'a Message, model: &Model) -> Vec<Content<'a>> {
    let image =
        |image: &'a Image| Content::Image { source: Source { media_type: &image.media_type, data: &image.base64 } };
    let text = |text: &'a str| (!text.trim().is_empty()).then_some(Content::Text { text });
    match message {
        Message::User(user) => user.images.iter().map(image).chain(text(&user.text)).collect(),
        Message::Result(result) => vec![Content::ToolResult {
            tool_use_id: &result.call,
            content: text(&result.output).into_iter().chain(result.image.iter().map(image)).collect(),
            is_error: result.outcome != CallOutcome::Done,
        }],
        Message::Assistant(reply) => {
            let is_own = model.made(reply);
            let blocks = reply.blocks.iter().filter_map(|block| match block {
                Block::Text(words) => text(words),
                Block::Call(call) => {
                    Some(Content::ToolUse { id: &call.id, name: &call.name, input: call.replayable_arguments() })
                }
                Block::Reasoning(Reasoning::Signed(block)) if is_own && block["type"] != "reasoning" => {
                    Some(Content::Verbatim(block))
                }
                Block::Reasoning(_) => None,
            });
            let mut blocks: Vec<_> = blocks.collect();
            // A message may not end in thinking.
            while blocks.pop_if(|last| matches!(last, Content::Verbatim(_))).is_some() {}
            blocks
        }
    }
}
