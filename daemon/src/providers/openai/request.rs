//! The request's body. It borrows from the history, and holds no optional field that some server would refuse.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::model::{Block, Image, Message, Reasoning, Reply, ToolSpec};
use crate::providers::{Model, Prompt};

#[derive(Serialize)]
pub struct Request<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a ToolSpec,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum WireMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(flatten)]
        reasoning: BTreeMap<&'a str, &'a Value>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: ImageUrl },
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn build<'a>(model: &'a Model, prompt: &Prompt<'a>) -> Request<'a> {
    let mut messages = vec![WireMessage::System { content: &prompt.prefix.system }];
    // Some chat templates refuse two user messages in a row, so each run of them becomes one.
    for run in prompt.messages.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for message in run {
            match message {
                Message::User(user) => {
                    texts.push(user.text.as_str());
                    images.extend(&user.images);
                }
                Message::Assistant(reply) => {
                    messages.push(assistant(reply, reply.model.provider == model.name.provider))
                }
                Message::Result(result) => {
                    messages.push(WireMessage::Tool { tool_call_id: &result.call, content: &result.output });
                    images.extend(&result.image);
                }
            }
        }
        match texts[..] {
            [] if images.is_empty() => {}
            // A tool message cannot hold an image.
            [] => messages.push(user("The images from the calls above:".into(), &images)),
            [text] => messages.push(user(text.into(), &images)),
            _ => messages.push(user(texts.join("\n\n").into(), &images)),
        }
    }
    // OpenAI refuses the old name for newer models, and most other servers know only the old one.
    let is_openai = model
        .base_url
        .domain()
        .is_some_and(|domain| domain.ends_with("openai.com") || domain.ends_with("openai.azure.com"));
    Request {
        model: &model.name.id,
        stream: true,
        stream_options: StreamOptions { include_usage: true },
        max_tokens: model.max_output_tokens.filter(|_| !is_openai),
        max_completion_tokens: model.max_output_tokens.filter(|_| is_openai),
        tools: prompt.prefix.tools.iter().map(|function| Tool { function }).collect(),
        messages,
    }
}

fn user<'a>(text: Cow<'a, str>, images: &[&Image]) -> WireMessage<'a> {
    if images.is_empty() {
        return WireMessage::User { content: Content::Text(text) };
    }
    let image = |image: &&Image| Part::ImageUrl {
        image_url: ImageUrl { url: format!("data:{};base64,{}", image.media_type, image.base64) },
    };
    WireMessage::User {
        content: Content::Parts([Part::Text { text }].into_iter().chain(images.iter().map(image)).collect()),
    }
}

fn assistant(reply: &Reply, is_own: bool) -> WireMessage<'_> {
    let (mut tool_calls, mut reasoning) = (Vec::new(), BTreeMap::new());
    for block in &reply.blocks {
        match block {
            Block::Call(call) => tool_calls.push(Call {
                id: &call.id,
                function: Function { name: &call.name, arguments: call.replayable_arguments().get() },
                extra_content: call.extra.as_ref().filter(|_| is_own),
            }),
            Block::Reasoning(Reasoning::Field { name, value }) if is_own => {
                reasoning.insert(name.as_str(), value);
            }
            Block::Text(_) | Block::Reasoning(_) => {}
        }
    }
    WireMessage::Assistant { content: Some(reply.text()).filter(|text| !text.trim().is_empty()), tool_calls, reasoning }
}
