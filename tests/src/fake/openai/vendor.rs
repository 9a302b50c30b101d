//! Where the servers that copy Chat Completions depart from it: their lists, errors and extra rules.

use serde_json::{Value, json};

use super::{model_list, reasoning_for};
use crate::fake::refusal::{Checked, items, require, text};
use crate::fake::reply::digest;
use crate::fake::{Quirks, Refusal};

/// What a local model was trained for, which is not the window in effect.
const TRAINED_WINDOW: usize = 131_072;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Gemini,
    DeepSeek,
    OpenRouter,
    Mistral,
    LlamaCpp,
    Vllm,
    LmStudio,
}

pub fn describe(line: &str, models: &[&str], quirks: &Quirks) -> Option<Value> {
    let window = quirks.window.unwrap_or(TRAINED_WINDOW);
    let listed = |entry: &dyn Fn(&str) -> Value| json!({"object": "list", "data": models.iter().map(|id| entry(id)).collect::<Value>()});
    Some(match (quirks.vendor, line) {
        (Some(Vendor::Gemini), "GET /v1/models") => listed(&|id| json!({"id": format!("models/{id}")})),
        (Some(Vendor::OpenRouter), "GET /v1/models") => listed(&|id| json!({"id": id, "context_length": window})),
        (Some(Vendor::OpenRouter), "GET /v1/key") => json!({"data": {"usage": 0, "limit": null}}),
        (Some(Vendor::Vllm), "GET /v1/models") => listed(&|id| json!({"id": id, "max_model_len": window})),
        (Some(Vendor::LlamaCpp), "GET /v1/models") => {
            json!({"data": [{"id": models[0], "owned_by": "llamacpp", "meta": {"n_ctx_train": TRAINED_WINDOW}}]})
        }
        (Some(Vendor::LlamaCpp), "GET /props") => json!({"default_generation_settings": {"n_ctx": window}}),
        (Some(Vendor::LmStudio), "GET /v1/models") => model_list(&[&["text-embedding-small"], models].concat()),
        (Some(Vendor::LmStudio), "GET /api/v1/models") => json!({"models": [
            {"key": "text-embedding-small", "type": "embedding", "max_context_length": 2048, "loaded_instances": []},
            {
                "key": models[0], "type": "llm", "max_context_length": TRAINED_WINDOW,
                "capabilities": {"trained_for_tool_use": !quirks.refuses_tools},
                "loaded_instances": [{"id": models[0], "config": {"context_length": window}}],
            },
        ]}),
        (_, "GET /v1/models") => model_list(models),
        _ => return None,
    })
}

pub fn error_body(refusal: &Refusal, quirks: &Quirks) -> Value {
    let Refusal { status, message, code } = refusal;
    let kind = match (status, code) {
        (_, Some(code @ ("insufficient_quota" | "exceed_context_size_error"))) => code,
        (429, _) => "rate_limit_error",
        (500.., _) => "server_error",
        _ => "invalid_request_error",
    };
    match quirks.vendor {
        Some(Vendor::Gemini) => json!([{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]),
        Some(Vendor::OpenRouter) => {
            json!({"error": {"code": status, "message": "Provider returned error", "metadata": {"raw": message}}})
        }
        Some(Vendor::Mistral) => json!({"object": "error", "message": message, "type": kind, "code": null}),
        Some(Vendor::LlamaCpp) if kind == "exceed_context_size_error" => {
            json!({"error": {"code": status, "message": message, "type": kind, "n_ctx": quirks.window}})
        }
        Some(Vendor::LlamaCpp | Vendor::Vllm) => json!({"error": {"code": status, "message": message, "type": kind}}),
        Some(Vendor::LmStudio) => json!({"error": message}),
        Some(Vendor::DeepSeek) | None => {
            json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
        }
    }
}

pub fn overflow(tokens: usize, window: usize, quirks: &Quirks) -> Refusal {
    let (code, message) = match quirks.vendor {
        Some(Vendor::LlamaCpp) => {
            ("exceed_context_size_error", "the request exceeds the available context size".into())
        }
        Some(Vendor::LmStudio) => ("", "The number of tokens to keep is greater than the context length.".into()),
        _ if quirks.hides_window => {
            ("context_length_exceeded", "Your input exceeds the context window of this model.".into())
        }
        _ => (
            "context_length_exceeded",
            format!(
                "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
            ),
        ),
    };
    Refusal::new(400, message).coded(code)
}

/// OpenRouter passes on Claude's signatures, which are bound to how the conversation began.
pub fn reasoning_details(body: &Value, call_id: &str) -> Value {
    let signature = digest(format!("{call_id}{}{}", body["messages"][0], body["messages"][1]));
    json!([{"type": "reasoning.text", "text": reasoning_for(call_id), "signature": signature, "index": 0}])
}

pub fn check(body: &Value, quirks: &Quirks) -> Checked {
    let refusal = match quirks.vendor {
        Some(Vendor::Vllm) => {
            "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"
        }
        Some(Vendor::LlamaCpp) => "tools param requires --jinja flag",
        _ => "This model does not support tools",
    };
    require!(!quirks.refuses_tools || body.get("tools").is_none(), "{refusal}");
    let messages = items(&body["messages"]);
    if quirks.vendor == Some(Vendor::Mistral) {
        require!(body.get("stream_options").is_none(), "stream_options: Extra inputs are not permitted");
        let is_out_of_order = |pair: &[Value]| pair[0]["role"] == "tool" && pair[1]["role"] == "user";
        require!(!messages.windows(2).any(is_out_of_order), "Unexpected role 'user' after role 'tool'");
    }
    messages
        .iter()
        .filter(|message| message["tool_calls"].is_array())
        .try_for_each(|message| check_calls(body, message, quirks))
}

/// What must come back with a reply's calls.
fn check_calls(body: &Value, message: &Value, quirks: &Quirks) -> Checked {
    let first = &message["tool_calls"][0];
    let sent = reasoning_for(text(&first["id"]));
    match quirks.vendor {
        Some(Vendor::DeepSeek) => {
            require!(
                message["reasoning_content"] == sent || message["reasoning_content"] == "",
                "The `reasoning_content` in the thinking mode must be passed back to the API."
            );
        }
        Some(Vendor::Gemini) => {
            let signature = text(&first["extra_content"]["google"]["thought_signature"]);
            require!(
                signature == hex::encode(sent) || signature == "skip_thought_signature_validator",
                "Function call is missing a thought_signature in functionCall parts."
            );
        }
        Some(Vendor::OpenRouter) => {
            require!(
                message.get("reasoning_details").is_none_or(|it| *it == reasoning_details(body, text(&first["id"]))),
                "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            );
        }
        Some(Vendor::Mistral) => {
            for id in items(&message["tool_calls"]).iter().map(|call| text(&call["id"])) {
                require!(
                    id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
                    "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
                );
            }
        }
        _ => {}
    }
    Ok(())
}
