//! Naming, listing, showing and removing sessions.

use tomo_tests::*;

fn chatty() -> World {
    let world = World::new();
    world.model.answer(|_| Reply::text("Duly noted."));
    world
}

fn list(world: &World, flags: &[&str]) -> Vec<Value> {
    world.run(["sessions", "--json"].iter().chain(flags).copied()).ok().json().as_array().unwrap().clone()
}

#[test]
fn a_named_session_continues_after_a_restart_by_name_or_by_the_start_of_its_id() {
    let world = chatty();
    world.run(["-p", "My cat is called Miso.", "-s", "pets"]).ok();
    world.run(["daemon", "stop"]).ok();
    world.run(["-p", "And her name?", "--session", "pets"]).ok();
    let id = list(&world, &[])[0]["id"].as_text().chars().take(8).collect::<String>();
    world.run(["-p", "Once more?", "--resume", &id]).ok();
    world.model.last().body.assert_has("Miso").assert_has("Duly noted.").assert_has("And her name?");
    world.run(["-p", "Hello?", "--resume", "0123abcd"]).exits(1).stderr.assert_has("0123abcd");
    world.run(["-p", "A fresh start."]).ok();
    world.model.last().body.assert_lacks("Miso");
}

#[test]
fn the_list_shows_named_sessions_newest_first_and_one_shots_only_on_request() {
    let world = chatty();
    world.run(["sessions"]).ok().printed().assert_has("no sessions");
    assert!(list(&world, &[]).is_empty());
    for name in ["older", "newer", "older"] {
        world.run(["-p", "Hi!", "-s", name]).ok();
    }
    world.run(["-p", "A one-shot."]).ok();
    let rows: Vec<_> = list(&world, &[]).iter().map(|it| json!([it["name"], it["messages"]])).collect();
    assert_eq!(rows, [json!(["older", 4]), json!(["newer", 2])]);
    assert_eq!(list(&world, &["--all"]).len(), 3);
    let channel = list(&world, &[])[0]["channel"].as_text().into_owned();
    world.run(["sessions", "list"]).ok().stdout.assert_has("older").assert_has("newer").assert_has(&channel);
}

#[test]
fn show_and_export_take_a_name_or_an_id() {
    let world = chatty();
    world.model.script([Reply::bash("echo $((6 * 7))")]);
    world.say("Work it out.").completed();
    let id = list(&world, &[])[0]["id"].as_text().into_owned();
    for session in ["main", &id] {
        for command in ["show", "export"] {
            let shown = world.run(["sessions", command, session]).ok().stdout;
            shown.assert_has("Work it out.").assert_has("echo $((6 * 7))").assert_has("Duly noted.");
        }
    }
    world.run(["sessions", "show", "absent"]).exits(1).stderr.assert_has("absent");
}

#[test]
fn rm_needs_force_without_a_terminal_and_then_erases_the_words_from_disk() {
    let world = chatty();
    world.say("The locker word is persimmon.").completed();
    let refused = world.run(["sessions", "rm", "main"]);
    assert_ne!(refused.code, Some(0));
    refused.stderr.assert_has("--force");
    assert!(!world.stored_copies("persimmon").is_empty());
    world.run(["sessions", "rm", "main", "--force"]).ok();
    assert!(list(&world, &["--all"]).is_empty());
    assert_eq!(world.stored_copies("persimmon").first(), None);
    world.assert_session_goes_on();
    world.model.last().body.assert_lacks("persimmon");
}

#[test]
fn a_session_with_a_running_turn_is_not_removed() {
    let world = World::new();
    world.model.script([Reply::text("Busy").stalled()]);
    world.begin("Work.").rpc.refused(code::BUSY, "session.remove", json!({"session": "main"}));
}

#[test]
fn no_save_leaves_nothing_behind_even_after_a_crash() {
    let world = chatty();
    world.tomo(["chat", "--no-save"]).stdin("The word is persimmon.\nWhich word?\n").run().ok();
    world.model.last().body.assert_has("persimmon").assert_has("Which word?");
    wait_until("the words to be erased", || world.stored_copies("persimmon").is_empty());

    world.model.script([Reply::text("Thinking").stalled()]);
    let client = world.tomo(["-p", "The word is tamarind.", "--no-save"]).spawn();
    client.wait_for("Thinking");
    world.crash();
    client.finish();
    assert!(list(&world, &["--all"]).is_empty());
    assert_eq!(world.stored_copies("tamarind").first(), None);
}

#[test]
fn a_name_is_only_text() {
    let world = chatty();
    for name in ["../../escape", "it's; DROP TABLE sessions --", "100%_", "友 🍅"] {
        world.run(["-p", "Hi!", "-s", name]).ok();
        assert_eq!(world.rpc().call("session.get", json!({"session": name}))["name"], name);
    }
    world.rpc().refused(code::NOT_FOUND, "session.get", json!({"session": "%%%%%%%%"}));
    world.rpc().refused(code::INVALID, "turn.start", json!({"text": "Hi!", "session": ""}));
}

#[test]
fn a_message_to_a_saved_session_cannot_be_temporary() {
    let world = World::new();
    world.assert_session_goes_on();
    world.rpc().refused(-32602, "turn.start", json!({"text": "Forget this.", "session": "main", "keep": "temporary"}));
    assert!(world.stored_copies("Forget this.").is_empty());
}
