//! OpenAI's Chat Completions, and the servers that copy it.

mod rules;
mod stream;
mod vendor;

use hyper::HeaderMap;
use serde_json::{Value, json};

use super::refusal::{Checked, items, require, text};
use super::reply::Frames;
use super::request::content_text;
use super::{Asked, KEY, Part, Quirks, Refusal, Reply, Request, Service};
use crate::images;

pub(super) use rules::{check_name, fits_window, only_fields};
pub use vendor::Vendor;

pub struct OpenAi;

impl Service for OpenAi {
    fn config(&self) -> (&'static str, &'static str) {
        ("openai", "/v1")
    }

    fn chat_path(&self) -> &'static str {
        "/v1/chat/completions"
    }

    fn models(&self) -> &'static [&'static str] {
        &["small-model", "vendor/large-model"]
    }

    fn describe(&self, asked: &Asked, quirks: &Quirks) -> Option<Result<Value, Refusal>> {
        vendor::describe(asked.line, self.models(), quirks).map(Ok)
    }

    fn authorize(&self, headers: &HeaderMap, quirks: &Quirks) -> Checked {
        match headers.get("authorization").map(|value| value.to_str().unwrap_or_default()) {
            None if quirks.keyless => Ok(()),
            None => Err(Refusal::new(401, "You didn't provide an API key.")),
            Some(value) if value.strip_prefix("Bearer ") == Some(KEY) => Ok(()),
            Some(_) if quirks.vendor == Some(Vendor::Gemini) => {
                Err(Refusal::new(400, "API key not valid. Please pass a valid API key."))
            }
            // Some servers quote the key in full, which must not get it stored.
            Some(value) => {
                let key = value.trim_start_matches("Bearer ");
                Err(Refusal::new(401, format!("Incorrect API key provided: {key}.")).coded("invalid_api_key"))
            }
        }
    }

    fn check(&self, _headers: &HeaderMap, request: &Request, quirks: &Quirks) -> Checked {
        rules::check(request, quirks)
    }

    fn read(&self, request: &mut Request, _quirks: &Quirks) {
        let body = &request.body;
        let (mut system, mut parts) = (String::new(), Vec::new());
        for message in items(&body["messages"]) {
            let content = content_text(&message["content"]);
            match text(&message["role"]) {
                "system" | "developer" => system += &content,
                "tool" => parts.push(Part::Result { id: text(&message["tool_call_id"]).into(), text: content }),
                _ if content.is_empty() => {}
                "user" => parts.push(Part::User(content)),
                _ => parts.push(Part::Assistant(content)),
            }
            let images = items(&message["content"]).iter().filter_map(|part| inline_image(&part["image_url"]["url"]));
            parts.extend(images.map(|(media_type, _)| Part::Image(media_type.into())));
            parts.extend(items(&message["tool_calls"]).iter().map(|call| Part::Call {
                id: text(&call["id"]).into(),
                tool: text(&call["function"]["name"]).into(),
                arguments: serde_json::from_str(text(&call["function"]["arguments"])).unwrap_or_default(),
            }));
        }
        let tools = items(&body["tools"]).iter().map(|tool| text(&tool["function"]["name"]).into()).collect();
        let prefix = [&body["tools"]].into_iter().chain(items(&body["messages"])).cloned().collect();
        (request.system, request.tools, request.parts, request.prefix) = (system, tools, parts, prefix);
    }

    fn error_body(&self, refusal: &Refusal, quirks: &Quirks) -> Value {
        vendor::error_body(refusal, quirks)
    }

    fn error_event(&self, refusal: &Refusal, quirks: &Quirks) -> String {
        let mut chunk = self.error_body(refusal, quirks);
        if quirks.vendor == Some(Vendor::OpenRouter) {
            chunk["choices"] = json!([{"index": 0, "delta": {"content": ""}, "finish_reason": "error"}]);
        }
        format!("data: {chunk}\n\n")
    }

    fn stream(&self, request: &Request, reply: &Reply, quirks: &Quirks) -> Frames {
        stream::frames(request, reply, quirks)
    }
}

pub(super) fn model_list(models: &[&str]) -> Value {
    let entry = |id| json!({"id": id, "object": "model", "created": 1_790_000_000, "owned_by": "system"});
    json!({"object": "list", "data": models.iter().map(entry).collect::<Value>()})
}

/// The media type and the base64 of a data URL.
pub(super) fn inline_image(url: &Value) -> Option<(&str, &str)> {
    url.as_str()?.strip_prefix("data:")?.split_once(";base64,")
}

pub(super) fn check_image(url: &Value, quirks: &Quirks) -> Checked {
    require!(!quirks.refuses_images, "Invalid content type. image_url is only supported by certain models.");
    require!(
        inline_image(url).is_some_and(|(said, data)| images::inspect(data).is_some_and(|(real, _)| real == said)),
        "You uploaded an unsupported image. Please make sure your image is valid."
    );
    Ok(())
}

/// The opaque reasoning that goes with a call. It follows from the id, so the rules can tell if it came back whole.
fn reasoning_for(call_id: &str) -> String {
    format!("Weighing {call_id} with care.\n")
}
