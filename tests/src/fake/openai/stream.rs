//! A reply as Chat Completions chunks.

use serde_json::{Value, json};

use super::{Vendor, reasoning_for, vendor};
use crate::fake::reply::{Call, Counts, Finish, Frames, fragments};
use crate::fake::{Quirks, Reply, Request};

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
    let (vendor, for_calls) = (quirks.vendor, reply.calls.first().map(|call| reasoning_for(&call.id)));
    let (field, thought) = match vendor {
        Some(Vendor::DeepSeek) => ("reasoning_content", for_calls.as_ref().or(reply.thinking.as_ref())),
        Some(Vendor::LlamaCpp | Vendor::LmStudio) => ("reasoning_content", reply.thinking.as_ref()),
        Some(Vendor::Vllm | Vendor::OpenRouter) => ("reasoning", reply.thinking.as_ref()),
        _ => ("", None),
    };
    deltas.extend(thought.into_iter().flat_map(|it| fragments(it)).map(|piece| json!({"content": null, field: piece})));
    if let (Some(Vendor::Mistral), Some(thought)) = (vendor, &reply.thinking) {
        deltas.push(json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": thought}]}]}));
    }
    if let (Some(Vendor::OpenRouter), Some(call)) = (vendor, reply.calls.first()) {
        deltas.push(json!({"reasoning_details": vendor::reasoning_details(&request.body, &call.id)}));
    }
    deltas.extend(fragments(&reply.text).iter().map(|piece| json!({"content": piece})));
    let like_gemini = vendor == Some(Vendor::Gemini);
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
        Finish::Filtered => "content_filter",
    };
    let mut closing = vec![choice(json!({}), Some(finish))];
    if request.body["stream_options"]["include_usage"] == true
        || matches!(vendor, Some(Vendor::OpenRouter | Vendor::Mistral))
    {
        closing.push(chunk(json!([]), usage(&Counts::of(request, reply, quirks), vendor)));
    }
    closing.push("data: [DONE]\n\n".into());
    Frames { content, closing }
}

fn usage(counts: &Counts, vendor: Option<Vendor>) -> Value {
    let (prompt, output) = (counts.prompt(), counts.output);
    let mut usage = json!({"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output});
    match vendor {
        Some(Vendor::DeepSeek) => usage["prompt_cache_hit_tokens"] = counts.cache_read.into(),
        Some(Vendor::Gemini) => usage["completion_tokens"] = (output - counts.reasoning).into(),
        Some(Vendor::OpenRouter) => usage["cost"] = 0.25.into(),
        Some(_) => {}
        None => {
            usage["prompt_tokens_details"] =
                json!({"cached_tokens": counts.cache_read, "cache_write_tokens": counts.cache_write});
            usage["completion_tokens_details"] =
                (counts.reasoning > 0).then(|| json!({"reasoning_tokens": counts.reasoning})).into();
        }
    }
    usage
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
