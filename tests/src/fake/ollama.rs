//! Ollama's own API. Like the real one it passes over fields that it does not know, and over messages that do not fit.

use hyper::HeaderMap;
use serde_json::{Value, json};

use super::refusal::{Checked, items, require, text};
use super::reply::{Counts, Finish, Frames, fragments};
use super::{Asked, KEY, Part, Quirks, Refusal, Reply, Request, Service};
use crate::images;

const DEFAULT_WINDOW: usize = 4096;
/// What the model was trained for, unless [`Quirks::window`] says.
const TRAINED_WINDOW: usize = 131_072;

pub struct Ollama;

impl Service for Ollama {
    fn config(&self) -> (&'static str, &'static str) {
        ("ollama", "")
    }

    fn chat_path(&self) -> &'static str {
        "/api/chat"
    }

    fn models(&self) -> &'static [&'static str] {
        &["small:latest", "large:120b-cloud"]
    }

    fn stream_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    fn describe(&self, asked: &Asked, quirks: &Quirks) -> Option<Result<Value, Refusal>> {
        let details = json!({"format": "gguf", "family": "llama", "context_length": trained(quirks)});
        match asked.line {
            "GET /api/tags" => {
                let names = ["nomic-embed-text:latest"].iter().chain(self.models());
                let models: Value =
                    names.map(|name| json!({"name": name, "model": name, "details": details})).collect();
                Some(Ok(json!({"models": models})))
            }
            "POST /api/show" => Some(check_model(asked.body).map(|()| {
                let can = [("completion", true), ("tools", !quirks.refuses_tools), ("vision", !quirks.refuses_images)];
                let capabilities: Value = can.iter().filter(|(_, can)| *can).map(|(name, _)| *name).collect();
                let info = json!({"general.architecture": "llama", "llama.context_length": trained(quirks)});
                json!({"details": details, "model_info": info, "capabilities": capabilities})
            })),
            _ => None,
        }
    }

    /// With a key it stands for the hosted service.
    fn authorize(&self, headers: &HeaderMap, quirks: &Quirks) -> Checked {
        let has_key = headers.get("authorization").is_some_and(|value| *value == format!("Bearer {KEY}"));
        (quirks.keyless || has_key).then_some(()).ok_or_else(|| Refusal::new(401, "unauthorized"))
    }

    fn check(&self, _headers: &HeaderMap, request: &Request, quirks: &Quirks) -> Checked {
        let body = &request.body;
        check_model(body)?;
        require!(request.tools.is_empty() || !quirks.refuses_tools, "{} does not support tools", text(&body["model"]));
        for message in items(&body["messages"]) {
            require!(
                message["content"].is_string() || message["content"].is_null(),
                "json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string"
            );
            require!(
                items(&message["tool_calls"]).iter().all(|call| call["function"]["arguments"].is_object()),
                "json: cannot unmarshal string into Go struct field ChatRequest.messages.tool_calls.function.arguments"
            );
            for image in items(&message["images"]) {
                require!(images::inspect(text(image)).is_some(), "illegal base64 data at input byte 4");
                if quirks.refuses_images {
                    return Err(Refusal::new(500, "this model is missing data required for image input"));
                }
            }
        }
        require!(
            body["truncate"] != false || request.tokens() <= window(body, quirks),
            "the prompt is longer than the context length"
        );
        Ok(())
    }

    fn read(&self, request: &mut Request, quirks: &Quirks) {
        let (body, messages) = (&request.body, items(&request.body["messages"]));
        let mut excess =
            if body["truncate"] == false { 0 } else { request.bytes.saturating_sub(window(body, quirks) * 4) };
        request.prefix.push(body["tools"].clone());
        for (index, message) in messages.iter().enumerate() {
            if excess > 0 && message["role"] != "system" && index + 1 < messages.len() {
                excess = excess.saturating_sub(message.to_string().len());
                continue;
            }
            request.prefix.push(message.clone());
            request.parts.extend(message["thinking"].as_str().map(|thought| Part::Thinking(thought.into())));
            let content = text(&message["content"]).to_owned();
            match text(&message["role"]) {
                "system" => request.system += &content,
                "tool" => request.parts.push(Part::Result { id: text(&message["tool_call_id"]).into(), text: content }),
                _ if content.is_empty() => {}
                "user" => request.parts.push(Part::User(content)),
                _ => request.parts.push(Part::Assistant(content)),
            }
            let images = items(&message["images"]).iter().filter_map(|image| images::inspect(text(image)));
            request.parts.extend(images.map(|(media_type, _)| Part::Image(media_type.into())));
            request.parts.extend(items(&message["tool_calls"]).iter().map(|call| Part::Call {
                id: text(&call["id"]).into(),
                tool: text(&call["function"]["name"]).into(),
                arguments: call["function"]["arguments"].clone(),
            }));
        }
        request.tools = items(&body["tools"]).iter().map(|tool| text(&tool["function"]["name"]).into()).collect();
    }

    fn error_body(&self, refusal: &Refusal, _quirks: &Quirks) -> Value {
        json!({"error": refusal.message})
    }

    fn error_event(&self, refusal: &Refusal, quirks: &Quirks) -> String {
        format!("{}\n", self.error_body(refusal, quirks))
    }

    fn stream(&self, request: &Request, reply: &Reply, quirks: &Quirks) -> Frames {
        let line = |field: &str, value: Value| {
            let mut message = json!({"role": "assistant", "content": ""});
            message[field] = value;
            json!({"model": request.body["model"], "created_at": "2026-10-01T00:00:00Z", "message": message, "done": false})
        };
        let pieces = |field, whole| fragments(whole).into_iter().map(move |piece| line(field, piece.into()));
        let thought = reply.thinking.as_deref().unwrap_or_default();
        let mut lines: Vec<_> = pieces("thinking", thought).chain(pieces("content", &reply.text)).collect();
        // The server parses each call itself, and sends it whole.
        lines.extend(reply.calls.iter().enumerate().map(|(index, call)| {
            match serde_json::from_str::<Value>(if call.arguments.is_empty() { "{}" } else { &call.arguments }) {
                Ok(arguments) if arguments.is_object() => {
                    let function = json!({"index": index, "name": call.tool, "arguments": arguments});
                    line("tool_calls", json!([{"id": call.id, "function": function}]))
                }
                _ => json!({"error": format!("error parsing tool call: raw='{}'", call.arguments)}),
            }
        }));
        let (mut last, counts) = (line("content", "".into()), Counts::of(request, reply, quirks));
        last["done_reason"] = if matches!(reply.finish(), Finish::Length) { "length" } else { "stop" }.into();
        (last["done"], last["prompt_eval_count"], last["eval_count"]) =
            (true.into(), counts.prompt().into(), counts.output.into());
        Frames { content: lines.iter().map(|line| format!("{line}\n")).collect(), closing: vec![format!("{last}\n")] }
    }
}

fn check_model(body: &Value) -> Checked {
    let model = text(&body["model"]);
    let is_known = Ollama.models().iter().any(|name| *name == model || name.strip_suffix(":latest") == Some(model));
    is_known.then_some(()).ok_or_else(|| Refusal::new(404, format!("model '{model}' not found")))
}

fn trained(quirks: &Quirks) -> usize {
    quirks.window.unwrap_or(TRAINED_WINDOW)
}

/// The window in effect for a request.
fn window(body: &Value, quirks: &Quirks) -> usize {
    let asked = body["options"]["num_ctx"].as_u64().and_then(|tokens| tokens.try_into().ok());
    asked.unwrap_or(DEFAULT_WINDOW).min(trained(quirks))
}
