//! The request's body. It borrows from the history.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::THINKING_FIELD;
use crate::model::{Image, Message};
use crate::providers::openai::Tool;
use crate::providers::{Model, Prompt};

#[derive(Serialize)]
pub struct Request<'a> {
    model: &'a str,
    stream: bool,
    /// With either of these on, what does not fit is dropped and the answer is still 200.
    truncate: bool,
    shift: bool,
    options: Options,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
struct Options {
    num_ctx: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u32>,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

pub fn build<'a>(model: &'a Model, prompt: &'a Prompt) -> Request<'a> {
    let said = |role, text: &'a str, images: &'a [Image]| WireMessage {
        role,
        content: text.into(),
        images: images.iter().map(|image| image.base64.as_str()).collect(),
        ..WireMessage::default()
    };
    let messages = prompt.messages.iter().map(|message| match message {
        Message::User(user) => said("user", &user.text, &user.images),
        Message::Result(result) => WireMessage {
            tool_name: Some(&result.tool),
            tool_call_id: Some(&result.call),
            ..said("tool", &result.output, result.image.as_slice())
        },
        Message::Assistant(reply) => {
            let calls = reply.calls().map(|call| Call {
                id: &call.id,
                function: Function { name: &call.name, arguments: call.replayable_arguments() },
            });
            let thinking = reply.field(THINKING_FIELD).filter(|_| model.made(reply));
            WireMessage {
                role: "assistant",
                content: reply.text().into(),
                thinking,
                tool_calls: calls.collect(),
                ..WireMessage::default()
            }
        }
    });
    Request {
        model: &model.name.id,
        stream: true,
        truncate: false,
        shift: false,
        options: Options { num_ctx: model.ollama_window(), num_predict: model.max_output_tokens() },
        tools: prompt.tools(model).iter().map(|function| Tool { function }).collect(),
        messages: [said("system", &prompt.prefix.system, &[])].into_iter().chain(messages).collect(),
    }
}
