//! A reply as Chat Completions chunks.

use serde_json::{Value, json};

use super::reasoning_for;
use crate::fake::reply::{Call, Finish, Frames, fragments};
use crate::fake::{Quirks, Reasoning, Reply, Request};

pub fn frames(request: &Request, reply: &Reply, quirks: &Quirks) -> Frames {
    let chunk = |choices: Value, usage: Value| {
        let chunk = json!({
            "id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1_790_000_000,
            "model": request.body["model"], "choices": choices, "usage": usage, "obfuscation": "x7Qp",
        });
        format!("data: {chunk}\n\n")
    };
    let choice = |delta: Value, finish: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "logprobs": null, "finish_reason": finish}]), Value::Null)
    };

    let mut deltas = vec![json!({"role": "assistant", "content": "", "refusal": null})];
    if let (Some(Reasoning::Content), Some(call)) = (quirks.reasoning, reply.calls.first()) {
        let pieces = fragments(&reasoning_for(&call.id));
        deltas.extend(pieces.iter().map(|piece| json!({"content": null, "reasoning_content": piece})));
    }
    deltas.extend(fragments(&reply.text).iter().map(|piece| json!({"content": piece})));
    let like_gemini = quirks.reasoning == Some(Reasoning::ThoughtSignature);
    for (index, call) in reply.calls.iter().enumerate() {
        let pieces = if like_gemini { vec![whole_call(index, call)] } else { call_in_pieces(index, call) };
        deltas.extend(pieces.into_iter().map(|piece| json!({"tool_calls": [piece]})));
    }
    let mut content: Vec<_> = deltas.into_iter().map(|delta| choice(delta, None)).collect();
    content.insert(1, ": PROCESSING\n\n".into());

    let finish = match reply.finish() {
        Finish::Calls if !like_gemini => "tool_calls",
        Finish::Calls | Finish::Stop => "stop",
        Finish::Length => "length",
    };
    let mut closing = vec![choice(json!({}), Some(finish))];
    if request.body["stream_options"]["include_usage"] == true {
        let usage = json!({
            "prompt_tokens": 130, "prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 10},
            "completion_tokens": 7, "completion_tokens_details": null, "total_tokens": 137,
        });
        closing.push(chunk(json!([]), usage));
    }
    closing.push("data: [DONE]\n\n".into());
    Frames { content, closing }
}

fn call_in_pieces(index: usize, call: &Call) -> Vec<Value> {
    let function = json!({"name": call.tool, "arguments": ""});
    let mut pieces = vec![json!({"index": index, "id": call.id, "type": "function", "function": function})];
    let piece = |piece| json!({"index": index, "function": {"arguments": piece}});
    pieces.extend(fragments(&call.arguments).into_iter().map(piece));
    pieces
}

/// Gemini sends each call whole and without an index, and signs only the first.
fn whole_call(index: usize, call: &Call) -> Value {
    let function = json!({"name": call.tool, "arguments": call.arguments});
    let mut whole = json!({"id": call.id, "type": "function", "function": function});
    if index == 0 {
        whole["extra_content"] = json!({"google": {"thought_signature": hex::encode(reasoning_for(&call.id))}});
    }
    whole
}
