//! The request's body: every earlier item again, in order, since nothing is stored at the provider.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::MESSAGE_FIELD;
use crate::model::{Block, Image, Message, Reasoning, Reply};
use crate::providers::{Model, Prompt};

#[derive(Serialize)]
pub struct Request<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    instructions: &'a str,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        /// Goes with the id.
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        role: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
        content: Content<'a>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: String, detail: &'static str },
    OutputText { text: &'a str, annotations: [(); 0] },
}

pub fn build<'a>(model: &'a Model, prompt: &'a Prompt) -> Request<'a> {
    let mut input = Vec::new();
    for message in prompt.messages {
        match message {
            Message::User(user) => input.push(Item::Message {
                id: None,
                status: None,
                role: "user",
                phase: None,
                content: Content::Parts(parts(&user.text, &user.images)),
            }),
            Message::Assistant(reply) => replay(reply, model.made(reply), &mut input),
            Message::Result(result) => {
                let with_image = |image| Content::Parts(parts(&result.output, std::slice::from_ref(image)));
                input.push(Item::FunctionCallOutput {
                    call_id: &result.call,
                    output: result.image.as_ref().map_or(Content::Text(&result.output), with_image),
                });
            }
        }
    }
    let tools = prompt.tools(model).iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    Request {
        model: &model.name.id,
        stream: true,
        store: false,
        max_output_tokens: model.max_output_tokens(),
        tools: tools.collect(),
        instructions: &prompt.prefix.system,
        input,
    }
}

fn parts<'a>(text: &'a str, images: &[Image]) -> Vec<Part<'a>> {
    let images = images.iter().map(|image| Part::InputImage { image_url: image.data_url(), detail: "auto" });
    [Part::InputText { text }].into_iter().chain(images).collect()
}

fn replay<'a>(reply: &'a Reply, is_own: bool, input: &mut Vec<Item<'a>>) {
    let reasoning = |block: &'a Block| match block {
        Block::Reasoning(Reasoning::Signed(item)) if is_own && item["type"] == "reasoning" => Some(item),
        _ => None,
    };
    // An item's id ties it to the reasoning before it, so ids go back only where that reasoning does.
    let has_reasoning = reply.blocks.iter().any(|block| reasoning(block).is_some());
    let id = |item: &'a Value| item["id"].as_str().filter(|_| has_reasoning);
    let mut message = &Value::Null;
    for block in &reply.blocks {
        match block {
            Block::Reasoning(Reasoning::Field { name, value }) if is_own && name == MESSAGE_FIELD => message = value,
            Block::Reasoning(_) => input.extend(reasoning(block).map(Item::Verbatim)),
            Block::Text(text) => {
                // Parts belong to an item of the provider's own, and anything else is plain text.
                let as_item = |_| Content::Parts(vec![Part::OutputText { text, annotations: [] }]);
                let content = id(message).map_or(Content::Text(text), as_item);
                input.push(Item::Message {
                    id: id(message),
                    status: id(message).map(|_| "completed"),
                    role: "assistant",
                    phase: message["phase"].as_str(),
                    content,
                });
            }
            Block::Call(call) => {
                let (call_id, name, arguments) = (&call.id, &call.name, call.replayable_arguments().get());
                input.push(Item::FunctionCall { id: call.extra.as_ref().and_then(id), call_id, name, arguments });
            }
        }
    }
    // Reasoning must be followed by what it led to.
    while input.pop_if(|last| matches!(last, Item::Verbatim(_))).is_some() {}
}
