//! The loop: cancelling, steering, limits, and the order of calls.

use tomo_tests::*;

#[test]
fn cancelling_hangs_up_on_the_model_and_keeps_what_had_arrived() {
    for world in World::all_dialects() {
        world.model.script([Reply::text("Once").and_call("bash", json!({"command": "touch ran"})).stalled()]);
        let mut turn = world.begin("Tell a story.");
        turn.next("delta");
        let id = turn.id.clone();
        assert_eq!(turn.cancel().is("cancelled").all("reply")[0]["text"], "Once");
        wait_until("the stream to close", || world.model.hang_ups() == 1);
        assert_eq!(world.rpc().call("turn.cancel", json!({"turn": id}))["status"], "cancelled");
        world.assert_session_goes_on();
        assert!(!world.has("ran"));
    }
}

#[test]
fn cancelling_ends_a_whole_pipeline_and_skips_the_calls_behind_it() {
    for world in World::each_dialect() {
        let stubborn = Reply::bash("trap '' TERM; setsid sleep 600 & touch started; sleep 600 | cat");
        world.model.script([stubborn.and_call("write", json!({"path": "later", "content": ""}))]);
        let turn = world.begin("Wait.");
        wait_until("the command", || world.has("started"));
        assert_eq!(turn.cancel().is("cancelled").outcomes(), ["unknown", "skipped"]);
        wait_until("the commands to end", || world.commands().is_empty());
        world.assert_session_goes_on();
        assert!(!world.has("later"));
    }
}

#[test]
fn input_during_a_command_joins_the_turn_at_the_next_round() {
    for world in World::each_dialect() {
        world.model.script([Reply::bash("until [ -e go ]; do sleep 0.01; done"), Reply::text("Blue it is.")]);
        let mut turn = world.begin("Paint it.");
        turn.next("tool_start");
        for text in ["Make it blue.", "Dark blue."] {
            let joined = world.rpc().call("turn.start", json!({"text": text, "session": "main"}));
            assert_eq!((&joined["steered"], &joined["turn"]), (&json!(true), &json!(turn.id)));
        }
        world.write("go", "");
        assert_eq!(turn.end().completed().text, "Blue it is.");
        let request = world.model.last();
        assert_eq!(request.results_this_turn(), 0, "the input comes after the result");
        let told = request.user_texts().concat();
        assert!(told.find("Make it blue.").unwrap() < told.find("Dark blue.").unwrap());
        world.assert_session_goes_on();
        world.model.last().assert_extends(&request);
    }
}

#[test]
fn input_during_the_last_reply_gets_a_round_of_its_own() {
    for world in World::each_dialect() {
        let latch = Latch::default();
        world.model.script([Reply::text("Paris.").thinking("Easy.").paused(&latch), Reply::text("Rome.")]);
        let mut turn = world.begin("Capital of France?");
        turn.next("delta");
        world.rpc().call("turn.start", json!({"text": "And of Italy?", "session": "main"}));
        latch.open();
        assert_eq!(turn.end().completed().text, "Rome.");
        let request = world.model.last();
        world.restart();
        world.assert_session_goes_on();
        world.model.last().assert_extends(&request);
    }
}

#[test]
fn queued_input_is_not_lost_when_the_turn_is_cancelled() {
    let world = World::speaking(Dialect::Anthropic);
    world.model.script([Reply::bash("sleep 600")]);
    let mut turn = world.begin("Wait.");
    turn.next("tool_start");
    world.rpc().call("turn.start", json!({"text": "Remember the milk.", "session": "main"}));
    turn.cancel().is("cancelled");
    world.assert_session_goes_on();
    world.model.last().user_texts().concat().assert_has("Remember the milk.");
}

#[test]
fn sessions_do_not_wait_for_each_other() {
    let world = World::new();
    world.model.script([Reply::bash("sleep 600")]);
    world.start(json!({"session": "slow", "permission": "auto-all"})).next("tool_start");
    world.assert_session_goes_on();
    assert_eq!(world.model.last().parts.iter().filter(|part| matches!(part, Part::Call { .. })).count(), 0);
}

fn write_a_file_each_round(world: &World, files: usize) {
    world.model.answer(move |request| match request.results_this_turn() {
        done if done < files => Reply::call("write", json!({"path": format!("{done}.txt"), "content": "text"})),
        _ => Reply::text("All written."),
    });
}

#[test]
fn no_hidden_cap_stops_a_long_job() {
    let world = World::new();
    write_a_file_each_round(&world, 60);
    world.run(["-p", "Write 60 files.", "--permission", "auto-edit"]).ok().stdout.assert_has("All written.");
    assert!((0..60).all(|number| world.has(format!("{number}.txt"))));
}

#[test]
fn the_round_limit_stops_a_turn_and_names_its_setting() {
    for world in World::each_dialect() {
        world.configure("limits: {rounds_per_turn: 5}\n");
        write_a_file_each_round(&world, 25);
        let ran = world.run(["-p", "Write 25 files.", "-s", "main", "--permission", "auto-edit"]).exits(1);
        ran.stderr.assert_has("rounds_per_turn");
        assert_eq!(world.model.requests().len(), 5);
        world.assert_session_goes_on();
    }
}

#[test]
fn calls_that_keep_giving_the_same_result_stop_the_turn() {
    let unknown: fn(usize) -> Reply = |_| Reply::call("no_such_tool", json!({}));
    let alternating: fn(usize) -> Reply =
        |round| Reply::call("read", json!({"path": if round % 2 == 0 { "a" } else { "b" }}));
    for stuck in [unknown, alternating] {
        let world = World::speaking(Dialect::Anthropic);
        world.write("a", "one");
        world.write("b", "two");
        world.model.answer(move |request| stuck(request.results_this_turn()));
        world.say("Go.").failure().assert_has_any(&["same", "repeat"]);
        assert!(world.model.requests().len() <= 20);
        world.assert_session_goes_on();
    }
}

#[test]
fn the_same_call_may_repeat_while_its_result_changes() {
    let world = World::new();
    world.model.script((0..15).map(|_| Reply::bash("echo x >>progress; wc -l progress")));
    world.model.script([Reply::text("Finished.")]);
    world.say("Poll it.").completed();
}

#[test]
fn the_same_check_may_pass_again_and_again_between_different_edits() {
    let world = World::new();
    let edit = |step: i32| Reply::call("write", json!({"path": format!("{step}.txt"), "content": "text"}));
    world.model.script((0..12).flat_map(|step| [edit(step), Reply::bash("echo all tests pass")]));
    world.model.script([Reply::text("Finished.")]);
    world.say("Refactor it.").completed();
}

#[test]
fn reads_in_one_round_start_together_and_changes_run_in_order() {
    for world in World::each_dialect() {
        world.write("file", "first");
        world.write("other", "unrelated");
        let round = Reply::call("read", json!({"path": "file"}))
            .and_call("read", json!({"path": "other"}))
            .and_call("bash", json!({"command": "sleep 0.1; echo second >file"}))
            .and_call("edit", json!({"path": "file", "old_string": "second", "new_string": "third"}))
            .and_call("read", json!({"path": "file"}));
        world.model.script([round, Reply::text("Done.")]);
        let ended = world.say("Go.").completed();
        let steps =
            ended.events.iter().filter_map(|event| Some(event["type"].as_str()?.strip_prefix("tool_")?.to_owned()));
        assert_eq!(
            steps.collect::<Vec<_>>().join(" "),
            "start start result result start result start result start result"
        );
        let request = world.model.last();
        request.results()[0].assert_has("first");
        request.results()[1].assert_has("unrelated");
        request.results()[4].assert_has("third");
    }
}

#[test]
fn nonsense_calls_never_run_and_the_model_is_told_what_was_wrong() {
    for world in World::each_dialect() {
        for (tool, arguments, named) in [
            ("bash", json!("{\"command\": \"touch ran\""), "json"),
            ("bash", json!("[\"touch ran\"]"), "object"),
            ("bash", json!({"command": ["touch", "ran"]}), "command"),
            ("bash", json!({"cmd": "touch ran"}), "command"),
            ("bash", json!({"command": "touch ran", "timeout_seconds": -1}), "timeout_seconds"),
            ("bash", json!({"command": "touch ran\0"}), "nul"),
            ("write", json!({"path": "ran"}), "content"),
            ("write", json!({"path": "ran", "content": "", "append": true}), "append"),
            ("read", json!({"path": null}), "path"),
            ("plan", json!({"steps": 3}), "steps"),
            ("shell", json!({"command": "touch ran"}), "bash"),
            ("functions.bash is what I want", json!({"command": "touch ran"}), "bash"),
        ] {
            println!("{tool} {arguments}");
            world.call(tool, arguments).failed().assert_has_any(&[named]);
        }
        assert!(!world.has("ran"));
    }
}

#[test]
fn a_plan_is_shown_whole_each_time() {
    let world = World::new();
    let steps = json!([{"text": "Read", "status": "done"}, {"text": "Fix", "status": "active"}, {"text": "Test"}]);
    world.model.script([Reply::call("plan", json!({"steps": steps})), Reply::text("On it.")]);
    let ran = world.run(["-p", "Plan it.", "-s", "main", "--mode", "plan"]).ok();
    ran.stderr.assert_has("Read").assert_has("Fix").assert_has("Test");
    let events = world.rpc().events("main");
    let shown = &events.iter().find(|event| event["type"] == "plan").unwrap()["steps"];
    assert_eq!([0, 1, 2].map(|step| &shown[step]["status"]), ["done", "active", "pending"]);
}

#[test]
fn long_text_of_wide_characters_is_never_cut_inside_one() {
    let world = World::new();
    for padding in 0..4 {
        let text = "x".repeat(padding) + &"🍅".repeat(2000);
        let command = format!("for _ in 1 2 3 4 5 6; do printf %s {text}; done; printf %{padding}s");
        world.model.script([Reply::bash(&command).and_call("read", json!({"path": text})), Reply::text(&text)]);
        let mut turn = world.start(json!({"text": text, "session": format!("s{padding}")}));
        turn.answer("once");
        let ended = turn.end().completed();
        assert_eq!(ended.outcomes(), ["done", "failed"]);
        json!(ended.events).assert_lacks("\u{fffd}");
    }
    world.run(["sessions"]).ok().stdout.assert_lacks("\u{fffd}");
}
