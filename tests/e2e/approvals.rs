//! Questions and answers over the socket.

use std::os::unix::fs::symlink;

use tomo_tests::*;

#[test]
fn a_question_shows_the_whole_command_and_the_first_answer_wins() {
    let world = World::new();
    let command = format!("echo {}\necho once >>ran", "long ".repeat(200));
    world.model.script([Reply::bash(&command), Reply::text("Done.")]);
    let mut turn = world.start(json!({}));
    let question = turn.next("question")["approval"].take();
    question["detail"].assert_has(&command);
    assert!(question["class"] == "exec" && question["reason"] != "" && !world.has("ran"), "{question}");

    let mut elsewhere = world.rpc();
    assert_eq!(elsewhere.call("approval.list", json!({})), json!([question]));
    elsewhere.call("approval.resolve", json!({"id": question["id"], "decision": "once"}));
    turn.rpc.refused(code::NOT_FOUND, "approval.resolve", json!({"id": question["id"], "decision": "deny"}));
    assert_eq!(turn.end().completed().all("answer")[0]["decision"], "once");
    assert_eq!(world.read("ran"), "once\n");
    assert_eq!(elsewhere.call("approval.list", json!({})), json!([]));
    world.call_with(json!({}), "bash", json!({"command": command})).is("unanswered");
}

#[test]
fn a_change_is_shown_as_a_diff_and_a_no_tells_the_model_why() {
    let world = World::new();
    world.write("file", "kept\nold line\n");
    let edit = Reply::call("edit", json!({"path": "file", "old_string": "old", "new_string": "new"}));
    world.model.script([edit, Reply::text("Understood.")]);
    let mut turn = world.start(json!({}));
    let question = turn.next("question")["approval"].take();
    question["detail"].assert_has("-old line").assert_has("+new line");
    turn.rpc.call("approval.resolve", json!({"id": question["id"], "decision": "deny", "reason": "It is generated."}));
    assert_eq!(turn.end().completed().outcomes(), ["refused"]);
    world.model.last().results()[0].assert_has("It is generated.");
    assert_eq!(world.read("file"), "kept\nold line\n");
}

/// Answers one question about `git status`, and returns a probe for what then runs unasked.
fn grant<'a>(world: &'a World, decision: &str) -> impl Fn(Value, &str) -> bool + 'a {
    world.model.script([Reply::bash("git status"), Reply::text("Done.")]);
    let mut turn = world.start(json!({}));
    assert_ne!(turn.answer(decision)["covers"], "");
    turn.end().completed();
    |params, command| world.call_with(params, "bash", json!({"command": command})).outcome != "unanswered"
}

#[test]
fn with_no_sandbox_an_answer_for_the_session_covers_like_calls_there_and_nothing_else() {
    let world = World::new();
    world.configure("sandbox: none\n");
    let runs = grant(&world, "session");
    assert!(runs(json!({}), "git status"));
    assert!(!runs(json!({"session": "other"}), "git status"));
    for more in ["touch ran", "git status; touch ran", "git status $(touch ran)", "git status >ran", "git init ran"] {
        assert!(!runs(json!({}), more), "{more}");
    }
    assert!(!world.has("ran"));
}

#[test]
fn an_answer_for_always_covers_the_project_and_outlasts_a_restart() {
    let world = World::new();
    let runs = grant(&world, "always");
    world.restart();
    assert!(runs(json!({"session": "other"}), "git status"));
    assert!(!runs(json!({"session": "elsewhere", "cwd": world.home}), "git status"));
}

#[test]
fn cancelling_withdraws_an_open_question() {
    let world = World::speaking(Dialect::Anthropic);
    world.model.script([Reply::bash("touch ran")]);
    let mut turn = world.start(json!({}));
    turn.next("question");
    assert_eq!(turn.cancel().is("cancelled").outcomes(), ["skipped"]);
    assert_eq!(world.rpc().call("approval.list", json!({})), json!([]));
    world.assert_session_goes_on();
    assert!(!world.has("ran"));
}

#[test]
fn an_approved_write_does_not_follow_a_link_made_while_the_question_was_open() {
    let world = World::new();
    let config = world.read(world.config_path());
    world
        .model
        .script([Reply::call("write", json!({"path": "notes/config.yaml", "content": ""})), Reply::text("Done.")]);
    let mut turn = world.start(json!({}));
    let question = turn.next("question")["approval"]["id"].take();
    symlink(&world.data, world.project.join("notes")).unwrap();
    turn.rpc.call("approval.resolve", json!({"id": question, "decision": "once"}));
    turn.end().completed();
    assert_eq!(world.read(world.config_path()), config);
}
