//! The request's body. It borrows from the history, and holds no optional field that some server would refuse.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{Image, Message, Reply, ToolSpec, digest};
use crate::providers::anthropic::CacheControl;
use crate::providers::presets::Quirk;
use crate::providers::{Model, Prompt};

#[derive(Serialize)]
pub struct Request<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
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
pub struct Tool<'a> {
    pub function: &'a ToolSpec,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum WireMessage<'a> {
    System { content: &'a str },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: Cow<'a, str>, content: &'a str },
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    content: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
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
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn build<'a>(model: &'a Model, prompt: &'a Prompt) -> Request<'a> {
    let quirk = model.server().and_then(|server| server.quirk);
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
                    messages.push(WireMessage::Assistant(assistant(reply, model.made(reply), quirk)))
                }
                Message::Result(result) => {
                    messages.push(WireMessage::Tool {
                        tool_call_id: call_id(&result.call, quirk),
                        content: &result.output,
                    });
                    images.extend(&result.image);
                }
            }
        }
        let text = match texts[..] {
            [] if images.is_empty() => continue,
            // A tool message cannot hold an image.
            [] => "The images from the calls above:".into(),
            [text] => text.into(),
            _ => texts.join("\n\n").into(),
        };
        if quirk == Some(Quirk::Mistral) && matches!(messages.last(), Some(WireMessage::Tool { .. })) {
            messages.push(WireMessage::Assistant(Assistant { content: Some("Noted.".into()), ..Assistant::default() }));
        }
        messages.push(WireMessage::User { content: content(text, &images) });
    }
    // OpenAI refuses the old name for newer models, and most other servers know only the old one.
    let domain = model.server().and_then(|server| server.base_url.domain()).unwrap_or_default();
    let is_openai =
        model.name.provider == "openai" || domain.ends_with(".openai.com") || domain.ends_with(".openai.azure.com");
    Request {
        model: &model.name.id,
        stream: true,
        stream_options: (quirk != Some(Quirk::Mistral)).then_some(StreamOptions { include_usage: true }),
        max_tokens: model.max_output_tokens().filter(|_| !is_openai),
        max_completion_tokens: model.max_output_tokens().filter(|_| is_openai),
        cache_control: (quirk == Some(Quirk::OpenRouter) && model.name.id.starts_with("anthropic/"))
            .then_some(CacheControl {}),
        tools: prompt.tools(model).iter().map(|function| Tool { function }).collect(),
        messages,
    }
}

fn content<'a>(text: Cow<'a, str>, images: &[&Image]) -> Content<'a> {
    if images.is_empty() {
        return Content::Text(text);
    }
    let images = images.iter().map(|image| Part::ImageUrl { image_url: ImageUrl { url: image.data_url() } });
    Content::Parts([Part::Text { text }].into_iter().chain(images).collect())
}

fn call_id(id: &str, quirk: Option<Quirk>) -> Cow<'_, str> {
    if quirk != Some(Quirk::Mistral) || id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()) {
        return id.into();
    }
    digest(&[id.as_bytes()]).chars().take(9).collect()
}

fn assistant(reply: &Reply, is_own: bool, quirk: Option<Quirk>) -> Assistant<'_> {
    let placeholder = || Cow::Owned(json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));
    let calls = reply.calls().enumerate().map(|(index, call)| {
        // Gemini signs the first call of a reply, and has a placeholder for those that it did not make.
        // The same provider's Responses API keeps an item's id in the same place.
        let own = call.extra.as_ref().filter(|extra| is_own && extra.get("id").is_none()).map(Cow::Borrowed);
        let extra_content = own.or_else(|| (quirk == Some(Quirk::Gemini) && index == 0).then(placeholder));
        Call {
            id: call_id(&call.id, quirk),
            function: Function { name: &call.name, arguments: call.replayable_arguments().get() },
            extra_content,
        }
    });
    let own = |name| reply.field(name).filter(|_| is_own);
    Assistant {
        content: Some(reply.text()).filter(|text| !text.trim().is_empty()),
        tool_calls: calls.collect(),
        reasoning_content: own("reasoning_content")
            .and_then(Value::as_str)
            .or((quirk == Some(Quirk::DeepSeek)).then_some("")),
        reasoning_details: own("reasoning_details"),
    }
}
