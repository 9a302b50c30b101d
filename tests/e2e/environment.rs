//! A turn uses its terminal's directory, `PATH` and keys, and none of them is kept.

use tomo_tests::fake::KEY;
use tomo_tests::*;

#[test]
fn a_turn_uses_its_own_terminals_directory_path_and_key() {
    let mut world = World::new();
    let path = world.env["PATH"].to_str().unwrap().to_owned();
    world.env.insert("FAKE_API_KEY", "sk-the-daemons-stale-key".into());
    world.run(["daemon", "start"]).ok();

    // Outside the project, whose file names a checkpoint does store.
    let tool = world.write(world.home.join("only-in-this-terminal/greet"), "#!/bin/sh\necho \"greetings from $PWD\"\n");
    world.program("chmod", ["+x", tool.to_str().unwrap()]).run().ok();
    let folder = world.write("sub folder/file", "").parent().unwrap().to_owned();
    world.model.script([Reply::bash("greet"), Reply::text("Done.")]);
    let client = world.tomo(["-p", "Greet.", "-s", "main", "--permission", "auto-all"]).cwd(&folder);
    client.env("FAKE_API_KEY", KEY).env("PATH", format!("{}:{path}", tool.parent().unwrap().display())).run().ok();
    world.model.last().results()[0].assert_has(&format!("greetings from {}", folder.display()));

    world.say("With the daemon's key, this time.").failure();
    assert_eq!(world.model.take_refusals()[0].status, 401);
    for never_stored in [KEY, "sk-the-daemons-stale-key", "only-in-this-terminal"] {
        assert_eq!(world.stored_copies(never_stored), [""; 0].map(std::path::PathBuf::from), "{never_stored}");
    }
}

#[test]
fn a_terminal_without_the_key_does_not_borrow_the_daemons() {
    let world = World::new();
    world.run(["daemon", "start"]).ok();
    world.tomo(["-p", "Hi!"]).without_env("FAKE_API_KEY").run().exits(1).stderr.assert_has("FAKE_API_KEY");
    assert!(world.model.requests().is_empty());
}

#[test]
fn commands_get_no_secrets_in_their_environment() {
    let mut world = World::new();
    for name in ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "SOMETHING_UNHEARD_OF"] {
        world.env.insert(name, "canary-in-the-environment".into());
    }
    world.model.script([Reply::bash("env"), Reply::text("Done.")]);
    world.run(["-p", "Show the environment.", "--permission", "auto-all"]).ok();
    let from_a_terminal = world.model.last().results()[0].to_owned();
    let from_the_socket = world.call("bash", json!({"command": "env"})).done();
    for shown in [from_a_terminal, from_the_socket] {
        shown.assert_has("PATH=").assert_has("HOME=").assert_has("TOMO_TURN=");
        shown.assert_lacks("canary").assert_lacks("FAKE_API_KEY");
    }
}

#[test]
fn a_session_stays_where_it_last_worked_and_a_new_one_uses_the_workdir() {
    let world = World::new();
    world.configure("workdir: ~/errands\n");
    let pwd = |params| world.call_with(params, "bash", json!({"command": "pwd"})).done();
    pwd(json!({"permission": "auto-all"})).assert_has("/project");
    pwd(json!({"permission": "auto-all", "cwd": null})).assert_has("/project");
    pwd(json!({"permission": "auto-all", "cwd": null, "session": "new"})).assert_has("/home/errands");
}

#[test]
fn the_daemon_works_on_after_the_folder_that_it_was_started_in_is_removed() {
    let world = World::new();
    let folder = world.home.join("short-lived");
    std::fs::create_dir(&folder).unwrap();
    world.tomo(["sessions"]).cwd(&folder).run().ok();
    assert_eq!(Process::working_in(&folder), [], "it would keep a drive from being unmounted");
    std::fs::remove_dir(&folder).unwrap();
    world.call("bash", json!({"command": "true"})).done();
}
