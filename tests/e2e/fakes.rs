//! The fakes refuse what the real services refuse. Every other test leans on that.

use std::io::read_to_string;

use tomo_tests::fake::{KEY, Vendor};
use tomo_tests::images::{GIF, PNG, WIDE_PNG};
use tomo_tests::*;

/// A fake, with a request that it accepts.
struct Probe {
    fake: Fake,
    headers: String,
    good: Value,
}

impl Probe {
    fn new(dialect: Dialect, headers: String, good: Value) -> Self {
        let probe = Self { fake: Fake::new(dialect), headers, good };
        probe.fake.answer(|_| Reply::text("Fine."));
        probe.accepts(&probe.good);
        probe
    }

    fn post(&self, headers: &str, body: &Value) -> String {
        read_to_string(self.fake.post(headers, body)).unwrap()
    }

    #[track_caller]
    fn accepts(&self, body: &Value) -> String {
        self.post(&self.headers, body).assert_has(" 200 OK").to_owned()
    }

    #[track_caller]
    fn refuses_with(&self, headers: &str, body: &Value, status: u16, message: &str) {
        self.post(headers, body).assert_has(&format!(" {status} ")).assert_has(message);
        assert_eq!(self.fake.take_refusals().len(), 1);
    }

    #[track_caller]
    fn refuses(&self, body: &Value, message: &str) {
        self.refuses_with(&self.headers, body, 400, message);
    }

    /// The good request with one value set, or appended if the pointer ends in `-`.
    fn with(&self, pointer: &str, value: Value) -> Value {
        let (mut body, (parent, key)) = (self.good.clone(), pointer.rsplit_once('/').unwrap());
        match body.pointer_mut(parent).unwrap() {
            Value::Array(items) if key == "-" => items.push(value),
            Value::Array(items) => items[key.parse::<usize>().unwrap()] = value,
            object => object[key] = value,
        }
        body
    }
}

fn anthropic() -> Probe {
    let good = json!({
        "model": "claude-fable-5-1", "max_tokens": 2000, "stream": true, "system": "Be brief.",
        "tools": [{"name": "read", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Look."}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "read", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1"}]},
        ],
    });
    let headers = format!("x-api-key: {KEY}\r\nanthropic-version: 2023-06-01\r\n");
    Probe::new(Dialect::Anthropic, headers, good)
}

fn openai() -> Probe {
    let call = json!({"id": "t1", "type": "function", "function": {"name": "read", "arguments": "{}"}});
    let good = json!({
        "model": "small-model", "stream": true, "stream_options": {"include_usage": true}, "max_tokens": 100,
        "tools": [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Look."}]},
            {"role": "assistant", "content": null, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "t1", "content": "Nothing."},
        ],
    });
    Probe::new(Dialect::OpenAi, format!("authorization: Bearer {KEY}\r\n"), good)
}

#[test]
fn keys_versions_and_models_are_checked() {
    let (probe, version) = (anthropic(), "anthropic-version: 2026-10-21\r\n");
    let bearer = format!("authorization: Bearer {KEY}\r\n");
    probe.post(&format!("{bearer}{version}"), &probe.good).assert_has(" 200 OK");
    probe.refuses_with(version, &probe.good, 401, "authentication_error");
    probe.refuses_with(&format!("x-api-key: wrong\r\n{version}"), &probe.good, 401, "invalid x-api-key");
    probe.refuses_with(&format!("{bearer}{}", probe.headers), &probe.good, 401, "not both");
    probe.refuses_with(&bearer, &probe.good, 400, "anthropic-version");
    probe.refuses_with(&probe.headers, &probe.with("/model", json!("other")), 404, "not_found_error");

    let probe = openai();
    probe.refuses_with("", &probe.good, 401, "API key");
    probe.refuses_with("authorization: Bearer wrong\r\n", &probe.good, 401, "invalid_api_key");
    probe.refuses_with(&probe.headers, &probe.with("/model", json!("other")), 404, "model_not_found");
}

#[test]
fn messages_refuses_each_broken_rule() {
    let probe = anthropic();
    let text = |text| json!({"type": "text", "text": text});
    let marked = |ttl| json!({"type": "text", "text": "x", "cache_control": {"type": "ephemeral", "ttl": ttl}});
    let image = |kind, data| json!({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}});
    let failed = |content| json!({"type": "tool_result", "tool_use_id": "t1", "is_error": true, "content": content});
    let (call, result) =
        (probe.good["messages"][1]["content"][0].clone(), probe.good["messages"][2]["content"][0].clone());
    probe.accepts(&probe.with("/messages/2/content/0/content", json!([image("image/png", PNG)])));
    probe.accepts(&probe.with("/messages/-", json!({"role": "user", "content": "Merged with the last."})));
    for (pointer, value, message) in [
        ("/temperature", json!(0), "Extra inputs are not permitted"),
        ("/max_tokens", json!(200_000), "max_tokens"),
        ("/tool_choice", json!({"type": "any"}), "tool_choice"),
        ("/thinking", json!({"type": "enabled", "budget_tokens": 2000}), "budget_tokens"),
        ("/tools/0/name", json!("notes.add"), "should match pattern"),
        ("/tools/-", probe.good["tools"][0].clone(), "must be unique"),
        ("/tools/0/input_schema/anyOf", json!([]), "top level"),
        ("/messages", json!([]), "at least one message is required"),
        ("/messages/0/content", json!([]), "user messages must have non-empty content"),
        ("/messages/0/role", json!("system"), "first message"),
        ("/messages/0/content/0/text", json!(" \n"), "text content blocks must be non-empty"),
        ("/messages/1/content/0/id", json!("functions.read:0"), "should match pattern"),
        ("/messages/1/content/0/input", json!("{"), "valid dictionary"),
        ("/messages/1/content/-", call, "ids must be unique"),
        ("/messages/1/content/-", json!({"type": "thinking", "thinking": ""}), "final block"),
        ("/messages/2/content", json!([text("First."), result]), "without `tool_result` blocks immediately after"),
        ("/messages/2/content/0/tool_use_id", json!("t2"), "unexpected `tool_use_id`"),
        ("/messages/2/content/0", failed(json!("")), "content cannot be empty"),
        ("/messages/2/content/0", failed(json!([image("image/png", PNG)])), "must be type `text`"),
        ("/messages/-", json!({"role": "assistant", "content": "Prefill"}), "prefill"),
        ("/system", json!(vec![marked("5m"); 5]), "maximum of 4"),
        ("/system", json!([marked("5m"), marked("1h")]), "must not come after"),
        ("/messages/2/content/0/content", json!([marked("5m")]), "inside `tool_result.content`"),
        ("/messages/0/content/-", image("image/png", GIF), "does not match"),
        ("/messages/0/content/-", image("image/png", "AAAA"), "Could not process image"),
        ("/messages/0/content/-", image("image/png", WIDE_PNG), "image_dimensions_too_large"),
        ("/messages/0/content", json!(vec![image("image/png", PNG); 101]), "too many images"),
    ] {
        probe.refuses(&probe.with(pointer, value), message);
    }
    probe.fake.quirks(|quirks| (quirks.window, quirks.refuses_images) = (Some(10), true));
    probe.refuses(&probe.with("/messages/0/content/-", image("image/png", PNG)), "does not support image");
    probe.refuses(&probe.good, "prompt is too long");
}

#[test]
fn thinking_is_bound_to_what_came_before_it() {
    let mut probe = anthropic();
    for thought in ["First.", "Second.", "Third."] {
        probe.fake.script([Reply::text("Fine.").thinking(thought)]);
        let stream = probe.accepts(&probe.good);
        let signature = stream.rsplit(r#""signature":""#).next().unwrap().split('"').next().unwrap();
        let blocks = json!([{"type": "thinking", "thinking": thought, "signature": signature}, {"type": "text", "text": "Fine."}]);
        probe.good = probe.with("/messages/-", json!({"role": "assistant", "content": blocks}));
        probe.good = probe.with("/messages/-", json!({"role": "user", "content": "More."}));
    }
    for (pointer, harmless) in [
        ("/system", json!([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}])),
        ("/messages/0/content", json!("Look.")),
        ("/max_tokens", json!(5)),
        ("/model", json!("claude-opus-5-5")),
        ("/messages/3/content", json!("Fine.")),
        ("/messages/7/content", json!("Fine.")),
    ] {
        probe.accepts(&probe.with(pointer, harmless));
    }
    for (pointer, value, message) in [
        ("/system", json!("Be brief. It is noon."), "bound to a different conversation"),
        ("/tools/0/description", json!("Reworded."), "bound to a different conversation"),
        ("/messages/2/content/0/content", json!("Trimmed."), "bound to a different conversation"),
        ("/messages/5/content", json!("Fine."), "bound to a different conversation"),
        ("/messages/3/content/0/thinking", json!("Altered."), "cannot be modified"),
        ("/messages/3/content/0/signature", json!("forged"), "Invalid `signature`"),
        ("/messages/3/content/0", json!({"type": "thinking", "thinking": "First."}), "Field required"),
    ] {
        probe.refuses(&probe.with(pointer, value), message);
    }
}

#[test]
fn chat_completions_refuses_each_broken_rule() {
    let probe = openai();
    let image = |data| json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{data}")}});
    probe.accepts(&probe.with("/messages/0/content/-", image(PNG))).assert_has(r#""choices":[]"#);
    for (pointer, value, message) in [
        ("/system", json!("Be brief."), "Unknown parameter"),
        ("/model", json!("gpt-5"), "'max_tokens' is not supported"),
        ("/max_completion_tokens", json!(100), "at the same time"),
        ("/reasoning_effort", Value::Null, "reasoning_effort"),
        ("/stream", json!(false), "stream_options"),
        ("/tools/0/function/name", json!("x".repeat(65)), "does not match pattern"),
        ("/messages/0/content/-", image(GIF), "unsupported image"),
        ("/messages/1/reasoning_content", json!("From elsewhere."), "Unknown parameter"),
        ("/messages/1/tool_calls", json!([]), "empty array"),
        ("/messages/1/tool_calls/0/function/arguments", json!("{\"pa"), "arguments as JSON"),
        ("/messages/2", json!({"role": "user", "content": "Hello?"}), "must be followed by tool messages"),
        ("/messages/2/tool_call_id", json!("t2"), "must be a response to"),
        ("/messages/2/content", json!([image(PNG)]), "only allowed for messages with role 'user'"),
    ] {
        probe.refuses(&probe.with(pointer, value), message);
    }
    probe.fake.quirks(|quirks| (quirks.window, quirks.refuses_images) = (Some(10), true));
    probe.refuses(&probe.with("/messages/0/content/-", image(PNG)), "only supported by certain models");
    probe.refuses(&probe.good, "context_length_exceeded");
    probe.fake.quirks(|quirks| quirks.vendor = Some(Vendor::Mistral));
    probe.refuses(&probe.good, "Extra inputs");
    probe.fake.quirks(|quirks| quirks.vendor = Some(Vendor::OpenRouter));
    probe.refuses(&probe.with("/messages/1/reasoning_details", json!([])), "bound to a different conversation");
    probe.fake.quirks(|quirks| quirks.vendor = Some(Vendor::DeepSeek));
    probe.refuses(&probe.with("/messages/1/reasoning_content", json!("Altered.")), "must be passed back");
    probe.fake.quirks(|quirks| quirks.vendor = Some(Vendor::Gemini));
    probe.refuses(&probe.good, "missing a thought_signature");
}

#[test]
fn responses_refuses_each_broken_rule() {
    let good = json!({
        "model": "gpt-6.2-sol", "stream": true, "store": false,
        "tools": [{"type": "function", "name": "read", "parameters": {"type": "object"}, "strict": false}],
        "input": [{"role": "user", "content": [{"type": "input_text", "text": "Look."}]}],
    });
    let mut probe = Probe::new(Dialect::Responses, format!("authorization: Bearer {KEY}\r\n"), good);
    probe.fake.script([Reply::call("read", json!({})).with_id("t1").thinking("Hm.")]);
    let last: Value = serde_json::from_str(probe.accepts(&probe.good).rsplit("data: ").next().unwrap()).unwrap();
    let [reasoning, call] = [0, 1].map(|index| last["response"]["output"][index].clone());
    let answer = json!({"type": "function_call_output", "call_id": "t1", "output": "Nothing."});
    for item in [reasoning, call.clone(), answer] {
        probe.good = probe.with("/input/-", item);
    }
    probe.accepts(&probe.good);
    let said = json!({"role": "user", "content": "Hello?"});
    for (pointer, value, message) in [
        ("/messages", json!([]), "Unknown parameter"),
        ("/tools/0", json!({"type": "function", "function": {"name": "read"}}), "tools[0].name"),
        ("/tools/0/strict", Value::Null, "additionalProperties"),
        ("/input/0/content/0/type", json!("text"), "Invalid value"),
        ("/input/0/role", json!("assistant"), "Invalid value"),
        ("/input/1/encrypted_content", json!("gAAAAB"), "could not be verified"),
        ("/input/1", said.clone(), "without its required 'reasoning' item"),
        ("/input/2", said.clone(), "without its required following item"),
        ("/input/2/id", json!("t1"), "begins with 'fc_'"),
        ("/input/3/call_id", call["id"].clone(), "No tool call found"),
        ("/input/3", said, "No tool output found"),
        ("/input/-", call, "Duplicate item"),
    ] {
        probe.refuses(&probe.with(pointer, value), message);
    }
    probe.refuses_with(&probe.headers, &probe.with("/input/1/encrypted_content", Value::Null), 404, "not persisted");
    probe.refuses_with(&probe.headers, &probe.with("/store", json!(true)), 501, "would have kept");
}

#[test]
fn ollama_drops_what_does_not_fit_unless_it_is_told_otherwise() {
    let said = |text: &str| json!({"role": "user", "content": text});
    let messages = [said("First."), said(&"long ".repeat(4000)), said("Last.")];
    let good = json!({"model": "small", "stream": true, "messages": messages});
    let probe = Probe::new(Dialect::Ollama, format!("authorization: Bearer {KEY}\r\n"), good);
    assert_eq!(probe.fake.last().user_texts(), ["Last."]);
    probe.accepts(&probe.with("/options", json!({"num_ctx": 8192})));
    assert_eq!(probe.fake.last().user_texts().len(), 3);

    probe.fake.quirks(|quirks| quirks.refuses_tools = true);
    for (pointer, value, message) in [
        ("/truncate", json!(false), "longer than the context length"),
        ("/tools", json!([{"type": "function", "function": {"name": "read"}}]), "does not support tools"),
        ("/messages/0/content", json!([]), "cannot unmarshal array"),
        ("/messages/0/tool_calls", json!([{"function": {"arguments": "{}"}}]), "cannot unmarshal string"),
        ("/messages/0/images", json!([format!("data:image/png;base64,{PNG}")]), "illegal base64"),
    ] {
        probe.refuses(&probe.with(pointer, value), message);
    }
}

#[test]
#[should_panic(expected = "the model refused requests")]
fn a_refusal_that_nobody_expected_fails_the_test() {
    let probe = openai();
    probe.post("", &probe.good);
}
