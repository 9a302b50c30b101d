//! Replies that are odd, broken or not replies at all.

use tomo_tests::*;

/// A Chat Completions stream of exactly these deltas.
fn chunks(deltas: &[Value], finish: &str) -> Reply {
    let chunk = |choice: Value| format!("data: {}\r\n\r\n", json!({"choices": [choice]}));
    let mut body: String = deltas.iter().map(|delta| chunk(json!({"index": 0, "delta": delta}))).collect();
    body += &chunk(json!({"index": 0, "delta": {}, "finish_reason": finish}));
    Reply::raw(200, "text/event-stream", body + "data: [DONE]\r\n\r\n")
}

fn piece(index: Option<u32>, id: Option<&str>, arguments: &str) -> Value {
    let mut call = json!({"index": index, "id": id, "function": {"name": id.map(|_| "read"), "arguments": arguments}});
    call.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    json!({"tool_calls": [call]})
}

#[test]
fn parallel_calls_stay_apart_however_their_pieces_are_indexed() {
    let world = World::new();
    let (a, b, open) = (r#"{"path":"a"}"#, r#"{"path":"b"}"#, r#"{"path":"#);
    world.write("a", "");
    world.write("b", "");
    let streams = [
        vec![piece(Some(0), Some("k1"), a), piece(Some(0), Some("k2"), b)],
        vec![piece(None, Some("k1"), a), piece(None, Some("k2"), b)],
        vec![piece(None, Some("k1"), open), piece(None, None, "\"a\"}"), piece(None, Some("k2"), b)],
        vec![piece(Some(0), Some("k1"), open), piece(Some(0), Some("k1"), "\"a\"}"), piece(Some(1), Some("k2"), b)],
        vec![
            piece(Some(0), Some("k1"), open),
            piece(Some(1), Some("k2"), open),
            piece(Some(1), None, "\"b\"}"),
            piece(Some(0), None, "\"a\"}"),
        ],
    ];
    for (number, deltas) in streams.iter().enumerate() {
        world.model.script([chunks(deltas, "tool_calls"), Reply::text("Done.")]);
        let ended = world.start(json!({"session": format!("s{number}")})).end().completed();
        assert_eq!(ended.outcomes(), ["done", "done"], "{deltas:?}");
        assert_eq!(world.model.last().arguments(), [&json!({"path": "a"}), &json!({"path": "b"})]);
    }
}

#[test]
fn a_call_without_arguments_runs_with_an_empty_object() {
    for world in World::all_dialects() {
        world.write("listed.txt", "");
        world.call("grep", json!("")).done().assert_has("listed.txt");
        assert_eq!(world.model.last().arguments(), [&json!({})]);
    }
}

#[test]
fn the_turn_goes_on_exactly_when_calls_arrived_whatever_the_reply_claims() {
    for world in World::each_dialect() {
        world.model.script([Reply::bash("touch ran").claiming_stop(), Reply::text("Just text.").claiming_calls()]);
        assert_eq!(world.say("Go.").completed().text, "Just text.");
        assert!(world.has("ran"));
    }
}

#[test]
fn arguments_cut_by_the_output_limit_never_run_and_the_model_learns_why() {
    // Ollama sends only calls that it has parsed.
    for world in World::all_dialects().take(3) {
        world.model.answer(|_| Reply::text("I will send less."));
        let cut = || Reply::call("write", json!(r#"{"path":"n.txt","content":"ab"#));
        for reply in [cut().at_output_limit(), cut(), Reply::call("grep", json!("")).at_output_limit()] {
            world.model.script([reply]);
            let ended = world.say("Write it.");
            assert!(ended.all("tool_start").is_empty() && !world.has("n.txt"), "{:?}", ended.results());
            world.assert_session_goes_on();
            world.model.last().results().last().unwrap().assert_has_any(&["cut", "limit", "incomplete", "json"]);
        }
    }
}

#[test]
fn text_cut_by_the_output_limit_is_shown_and_is_not_a_success() {
    for world in World::all_dialects() {
        world.model.script([Reply::text("The list begins").at_output_limit()]);
        let ran = world.run(["-p", "List it.", "-s", "main"]).exits(1);
        ran.stdout.assert_has("The list begins");
        ran.stderr.assert_has("limit");
        world.assert_session_goes_on();
    }
}

#[test]
fn characters_split_across_chunks_arrive_whole() {
    for world in World::all_dialects() {
        let write = Reply::call("write", json!({"path": "né.txt", "content": "né🍅"}));
        world.model.script([write.bytewise(), Reply::text("né🍅 友").bytewise()]);
        assert_eq!(world.run(["-p", "Go.", "--permission", "auto-edit"]).ok().stdout, "né🍅 友\n");
        assert_eq!(world.read("né.txt"), "né🍅");
    }
}

#[test]
fn a_stream_that_breaks_fails_the_turn_keeps_its_text_and_runs_no_call() {
    for world in World::all_dialects() {
        let half = || Reply::text("Half").thinking("Hm.").and_call("bash", json!({"command": "touch ran"}));
        for broken in [half().cut(), half().unfinished(), half().then_error(529, "Overloaded")] {
            world.model.script([broken]);
            let ended = world.say("Go.");
            assert_eq!(ended.all("reply")[0]["text"], "Half");
            assert_ne!(ended.failure(), "");
            world.assert_session_goes_on();
        }
        assert!(!world.has("ran"));
    }
}

#[test]
fn an_answer_that_is_no_reply_is_an_error_and_never_an_empty_success() {
    for world in World::all_dialects() {
        for (nonsense, named) in [
            (Reply::raw(200, "text/html", "<html><body>Sign in to this network</body></html>"), "html"),
            (Reply::raw(502, "text/html", "<html>Bad Gateway</html>"), "502"),
            (Reply::raw(200, "application/json", r#"{"error": {"message": "No credit left"}}"#), "no credit left"),
            (Reply::raw(200, "text/event-stream", "event: message_start\ndata: {not json\n\n"), "fake"),
            (Reply::raw(200, "text/event-stream", *b"data: \xff\xfe\n\n"), "fake"),
            (Reply::raw(200, "text/event-stream", ""), "fake"),
            (Reply::text(""), "empty"),
            (Reply::text(" \n"), "empty"),
            (Reply::text("").thinking("Only a thought."), "empty"),
        ] {
            world.model.script([nonsense]);
            let ran = world.run(["-p", "Hi!", "-s", "main"]).exits(1);
            assert_eq!(ran.stdout.trim(), "");
            ran.stderr.assert_has_any(&[named]).assert_has_any(&["base_url", "try again", "carry on", "top it up"]);
        }
        world.assert_session_goes_on();
    }
}

#[test]
fn blank_text_beside_a_call_and_an_empty_result_do_not_spoil_the_history() {
    for world in World::all_dialects() {
        world.write("empty", "");
        let round = Reply::text("\n\n").and_call("read", json!({"path": "empty"}));
        world.model.script([round.and_call("bash", json!({"command": "false"})), Reply::text("Done.")]);
        assert_eq!(world.say("Go.").completed().outcomes(), ["done", "failed"]);
    }
}

#[test]
fn a_reply_that_the_provider_withholds_fails_the_turn_and_runs_no_call() {
    for world in World::all_dialects().take(3) {
        world
            .model
            .script([Reply::text("Well").and_call("bash", json!({"command": "touch ran"})).thinking("Hm.").filtered()]);
        world.say("Go.").failure().assert_has("withheld");
        world.assert_session_goes_on();
        assert!(!world.has("ran"));
    }
}

#[test]
fn reasoning_that_fills_the_output_limit_does_not_spoil_the_history() {
    for world in World::all_dialects() {
        world.model.script([Reply::text("").thinking("On and on.").at_output_limit()]);
        world.say("Go.").failure().assert_has("limit");
        world.assert_session_goes_on();
    }
}

#[test]
fn only_a_leading_think_tag_is_taken_for_reasoning() {
    let world = World::new();
    world.model.script([chunks(&[json!({"content": "<th"}), json!({"content": "ink>plan</think>Four."})], "stop")]);
    assert_eq!(world.run(["-p", "Two and two?"]).ok().stdout, "Four.\n");
    for world in [world, World::speaking(Dialect::Ollama)] {
        world.model.script([Reply::text("\n<think>plan</think>\n\nFour."), Reply::text("Type <think> to begin.")]);
        assert_eq!(world.run(["-p", "Two and two?"]).ok().stdout, "Four.\n");
        assert_eq!(world.run(["-p", "How?"]).ok().stdout, "Type <think> to begin.\n");
    }
}

#[test]
fn usage_that_a_server_leaves_out_is_estimated_and_not_zero() {
    let world = World::new();
    world.configure_model("pricing: {input: 1, output: 1}", "");
    let said = json!({"choices": [{"delta": {"content": "Hello."}, "finish_reason": "stop"}]});
    let usage_after = |usage: Value| {
        let stream = format!("data: {said}\n\ndata: {}\n\ndata: [DONE]\n\n", json!({"choices": [], "usage": usage}));
        world.model.script([Reply::raw(200, "text/event-stream", stream)]);
        world.say("Hi!").completed().outcome["usage"].take()
    };
    for unknown in [Value::Null, json!({"prompt_tokens": 0, "completion_tokens": 0}), json!({"completion_tokens": 7})] {
        let usage = usage_after(unknown);
        assert_eq!(usage["estimated"], true);
        assert!(["input", "output", "usd"].iter().all(|kind| usage[kind].as_f64().unwrap() > 0.0), "{usage}");
    }
    let usage = usage_after(json!({"prompt_tokens": 900, "completion_tokens": 7}));
    assert_eq!(json!([usage["input"], usage["output"], usage["estimated"]]), json!([900, 7, false]));
}
