//! `tomo -p` and line-mode chat, with pipes.

use tomo_tests::*;

#[test]
fn the_reply_streams_to_stdout_before_it_ends() {
    for world in World::each_dialect() {
        let latch = Latch::default();
        world.model.script([Reply::text("Words arrive as they are written.").paused(&latch)]);
        let client = world.tomo(["--prompt", "Two\nlines"]).spawn();
        client.wait_for("as they are written.");
        latch.open();
        let ran = client.finish().ok();
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("Words arrive as they are written.\n", ""));
        assert!(world.model.last().user_texts()[0].starts_with("Two\nlines"));
    }
}

#[test]
fn piped_input_follows_the_prompt_in_the_same_turn() {
    let world = World::new();
    world.model.script([Reply::text("A summary.")]);
    world.tomo(["-p", "Summarise:"]).stdin(*b"first line\n/exit\ncaf\xe9\nlast line\n").run().ok();
    let told = world.model.last().user_texts().concat();
    assert!(told.starts_with("Summarise:"));
    told.assert_has("first line\n/exit\ncaf").assert_has("last line");
}

#[test]
fn piped_input_past_the_limit_is_refused_and_not_cut() {
    let world = World::new();
    world.tomo(["-p", "Summarise:"]).stdin("x".repeat(9 << 20)).run().exits(1).stderr.assert_has("8");
    assert!(world.model.requests().is_empty());
}

#[test]
fn json_prints_the_events_as_lines() {
    let world = World::new();
    world.model.script([Reply::call("read", json!({"path": "."})), Reply::text("Empty.")]);
    let mut events = world.run(["-p", "Look.", "-s", "main", "--json"]).ok().json_lines();
    events.retain(|event| event["type"] != "delta");
    assert_eq!(events, world.rpc().events("main"));
    assert_eq!(events.pop().unwrap()["status"], "completed");
}

#[test]
fn ctrl_c_cancels_the_turn_and_exits_130() {
    let world = World::new();
    world.model.script([Reply::bash("sleep 600 | cat")]);
    let client = world.tomo(["-p", "Wait.", "-s", "main", "--permission", "auto-all"]).spawn();
    client.wait_for("[bash]");
    client.signal(Signal::SIGINT);
    client.finish().exits(130);
    wait_until("the command to end", || world.commands().is_empty());
    assert_eq!(world.rpc().events("main").pop().unwrap()["status"], "cancelled");
}

#[test]
fn a_closed_pipe_ends_the_client_quietly() {
    let world = World::new();
    world.model.script([Reply::text("Nobody reads this.")]);
    for arguments in [&["-p", "Hi!"][..], &["sessions", "--all"], &["completions", "bash"], &["rpc", "rpc.discover"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(world.tomo(arguments.iter().copied()).stdout(writer).run().stderr, "", "{arguments:?}");
    }
}

#[test]
fn chat_without_a_terminal_takes_a_message_a_line_in_one_session() {
    let world = World::new();
    world.model.script(["One.", "Two.", "Three."].map(Reply::text));
    let ran = world.tomo(["chat", "First"]).stdin("Second\n\n/help\nThird\n/exit\nNever sent\n").run().ok();
    ran.stdout.assert_has("One.").assert_has("Two.").assert_has("Three.");
    world.model.last().user_texts().concat().assert_has("First").assert_has("Second").assert_lacks("/help");
    assert_eq!(world.run(["sessions", "--json"]).ok().json()[0]["messages"], 6);
}

#[test]
fn a_piped_line_never_answers_a_question_in_chat() {
    let world = World::new();
    world.model.script([Reply::bash("touch ran")]);
    world.model.answer(|_| Reply::text("Noted."));
    world.tomo(["chat"]).stdin("Run it.\ny\n").run().stdout.assert_has("Noted.");
    assert!(!world.has("ran"));
}
