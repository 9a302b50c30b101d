//! A reply as Messages events.

use serde_json::{Value, json};

use super::thinking;
use crate::fake::refusal::text;
use crate::fake::reply::{Counts, Finish, Frames, fragments};
use crate::fake::{Quirks, Reply, Request};

pub fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", text(&data["type"]))
}

pub fn frames(request: &Request, reply: &Reply, quirks: &Quirks) -> Frames {
    let counts = Counts::of(request, reply, quirks);
    let usage = json!({
        "input_tokens": counts.input, "cache_read_input_tokens": counts.cache_read,
        "cache_creation_input_tokens": counts.cache_write, "output_tokens": 1,
    });
    let message = json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": request.body["model"], "content": [],
        "stop_reason": null, "stop_sequence": null, "usage": usage,
    });
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (block, deltas)) in content(request, reply).into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "added_in_a_later_release", "index": "none"}));
    let reason = match reply.finish() {
        Finish::Stop => "end_turn",
        Finish::Calls => "tool_use",
        Finish::Length => "max_tokens",
        Finish::Filtered => "refusal",
    };
    let delta = json!({"stop_reason": reason, "stop_sequence": null});
    let usage = json!({
        "input_tokens": counts.input, "cache_read_input_tokens": null, "output_tokens": counts.output,
        "output_tokens_details": {"thinking_tokens": counts.reasoning},
    });
    let closing = [json!({"type": "message_delta", "delta": delta, "usage": usage}), json!({"type": "message_stop"})];
    Frames { content: events.into_iter().map(event).collect(), closing: closing.map(event).into() }
}

/// Each block as it starts, with its deltas.
fn content(request: &Request, reply: &Reply) -> Vec<(Value, Vec<Value>)> {
    let deltas = |kind: &str, field: &str, whole: &str| -> Vec<Value> {
        fragments(whole).iter().map(|piece| json!({"type": kind, field: piece})).collect()
    };
    let mut blocks = Vec::new();
    if let Some(thought) = &reply.thinking {
        let mut pieces = deltas("thinking_delta", "thinking", thought);
        pieces.push(json!({"type": "signature_delta", "signature": thinking::sign(request, thought)}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), pieces));
    }
    if !reply.text.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &reply.text)));
    }
    for call in &reply.calls {
        let block = json!({"type": "tool_use", "id": call.id, "name": call.tool, "input": {}});
        blocks.push((block, deltas("input_json_delta", "partial_json", &call.arguments)));
    }
    blocks
}
