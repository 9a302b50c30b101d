//! OpenAI's Chat Completions, and the servers that copy it.

mod rules;
mod stream;

use hyper::HeaderMap;
use serde_json::{Value, json};

use super::refusal::{Checked, items, text};
use super::reply::Frames;
use super::request::content_text;
use super::{KEY, Part, Quirks, Refusal, Reply, Request, Service};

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

    fn list_models(&self, _query: &str) -> Value {
        let entry = |id| json!({"id": id, "object": "model", "created": 1_790_000_000, "owned_by": "system"});
        json!({"object": "list", "data": self.models().iter().map(entry).collect::<Value>()})
    }

    fn authorize(&self, headers: &HeaderMap, quirks: &Quirks) -> Checked {
        match headers.get("authorization").map(|value| value.to_str().unwrap_or_default()) {
            None if quirks.keyless => Ok(()),
            None => Err(Refusal::new(401, "You didn't provide an API key.")),
            Some(value) if value.strip_prefix("Bearer ") == Some(KEY) => Ok(()),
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

    fn read(&self, body: Value, bytes: usize) -> Request {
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
            let images = items(&message["content"]).iter().filter_map(inline_image);
            parts.extend(images.map(|(media_type, _)| Part::Image(media_type.into())));
            parts.extend(items(&message["tool_calls"]).iter().map(|call| Part::Call {
                id: text(&call["id"]).into(),
                tool: text(&call["function"]["name"]).into(),
                arguments: serde_json::from_str(text(&call["function"]["arguments"])).unwrap_or_default(),
            }));
        }
        let tools = items(&body["tools"]).iter().map(|tool| text(&tool["function"]["name"]).into()).collect();
        let prefix = [&body["tools"]].into_iter().chain(items(&body["messages"])).cloned().collect();
        Request { body, bytes, system, tools, parts, prefix }
    }

    fn error_body(&self, refusal: &Refusal) -> Value {
        let kind = match refusal.status {
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": refusal.message, "type": kind, "param": null, "code": refusal.code}})
    }

    fn error_event(&self, refusal: &Refusal) -> String {
        format!("data: {}\n\n", self.error_body(refusal))
    }

    fn stream(&self, request: &Request, reply: &Reply, quirks: &Quirks) -> Frames {
        stream::frames(request, reply, quirks)
    }
}

/// The media type and the base64 of a content part that holds a data URL.
fn inline_image(part: &Value) -> Option<(&str, &str)> {
    part["image_url"]["url"].as_str()?.strip_prefix("data:")?.split_once(";base64,")
}

/// The opaque reasoning that goes with a call. It follows from the id, so the rules can tell if it came back whole.
fn reasoning_for(call_id: &str) -> String {
    format!("Weighing {call_id} with care.\n")
}
