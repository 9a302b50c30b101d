//! `tomo secret`: the file store, and keyrings that fail. A real keyring is in the `outside` tests.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tomo_tests::fake::KEY;
use tomo_tests::*;

const IN_KEYRING: &str = r#"{"FAKE_API_KEY": {"place": "keyring"}}"#;

fn keyless_world() -> World {
    let mut world = World::new();
    world.env.remove("FAKE_API_KEY");
    world
}

fn store(world: &World, name: &str, value: &str) -> Ran {
    world.tomo(["secret", "set", name, "--file"]).stdin(format!("{value}\n")).run()
}

/// Gives the world a session bus that says this to each caller and no more. Returns the count of callers.
fn bus_that_says(world: &mut World, words: &'static str) -> Arc<AtomicUsize> {
    let (path, callers) = (world.home.join("bus"), Arc::new(AtomicUsize::new(0)));
    let (listener, count) = (UnixListener::bind(&path).unwrap(), callers.clone());
    world.env.insert("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", path.display()).into());
    std::thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            count.fetch_add(1, Ordering::SeqCst);
            let _ = caller.write_all(words.as_bytes()).and_then(|()| caller.read_to_end(&mut Vec::new()));
        }
    });
    callers
}

fn health_of(name: &str, checks: &[Value]) -> Value {
    checks.iter().find(|check| check["name"] == name).unwrap()["health"].clone()
}

#[test]
fn a_stored_key_serves_every_door_until_it_is_removed_and_a_variable_wins() {
    let world = keyless_world();
    world.run(["secret", "list"]).ok().stdout.assert_has("no secrets");
    store(&world, "FAKE_API_KEY", KEY).ok().printed().assert_lacks(KEY);
    assert_eq!(world.run(["secret", "--json"]).ok().json(), json!([{"name": "FAKE_API_KEY", "place": "file"}]));
    assert_eq!(fs::metadata(world.data.join("secrets.json")).unwrap().permissions().mode() & 0o777, 0o600);

    world.model.answer(|_| Reply::text("Hello!"));
    world.run(["-p", "Hi!"]).ok();
    world.say("Over the socket.").completed();
    assert_eq!(health_of("provider", world.run(["doctor", "--json"]).ok().json().as_array().unwrap()), "ok");
    assert_eq!(
        health_of("provider", &world.program(binary("tomod"), ["check", "--all"]).run().ok().json_lines()),
        "ok"
    );

    world.tomo(["-p", "Hi!"]).env("FAKE_API_KEY", "sk-revoked-0123456789").run().exits(1);
    assert_eq!(world.model.take_refusals()[0].status, 401);

    world.run(["secret", "rm", "FAKE_API_KEY"]).exits(1).stderr.assert_has("--force");
    world.run(["secret", "rm", "FAKE_API_KEY", "--force"]).ok();
    world.run(["-p", "Hi!"]).exits(1).stderr.assert_has("tomo secret set FAKE_API_KEY");
    world.run(["secret", "rm", "FAKE_API_KEY", "--force"]).exits(1).stderr.assert_has("no secret");
    assert!(world.stored_copies(KEY).is_empty());
}

#[test]
fn a_stored_secret_reaches_no_command_model_ledger_or_backup() {
    let (world, secret) = (World::new(), "plain-canary-7f3a9c");
    // Commands do get a variable of this name.
    store(&world, "RUSTFLAGS", secret).ok();
    world.call("bash", json!({"command": "env >seen"}));
    world.read("seen").assert_has("PATH=").assert_lacks(secret);
    world.write("notes.txt", format!("it is {secret}"));
    world.call("read", json!({"path": "notes.txt"})).output.assert_has("it is [redacted RUSTFLAGS]");
    world.call("read", json!({"path": world.data.join("secrets.json")})).output.assert_lacks("place");
    assert_eq!(world.stored_copies(secret), [world.data.join("secrets.json")]);

    world.run(["backup", "all.tar.gz"]).ok();
    let unpacked = world.program("tar", ["-xzOf", "all.tar.gz"]).run().ok().stdout;
    unpacked.assert_has("default_model").assert_lacks(secret);
}

#[test]
fn a_value_is_typed_unseen() {
    let world = keyless_world();
    let mut typing = Dialogue::with(world.tomo(["secret", "set", "FAKE_API_KEY"]));
    typing.answer("paste it", &format!("{KEY}\r")).see("no keyring").accept(&["Keep it"]);
    typing.finish().ok().stdout.assert_lacks("canary").assert_has("secrets.json");
    world.assert_session_goes_on();
}

#[test]
fn bad_input_is_refused_without_being_repeated() {
    let world = World::new();
    let assigned = format!("NAME={KEY}");
    for words in [&["NAME", KEY][..], &[&assigned], &[KEY], &["1A"], &[""]] {
        let arguments = ["secret", "set", "--file"].into_iter().chain(words.iter().copied());
        world.tomo(arguments).stdin("value").run().exits(1).printed().assert_lacks(KEY);
    }
    store(&world, "NAME", " ").exits(1).stderr.assert_has("empty");
    store(&world, "NAME", &"x".repeat(17 << 10)).exits(1).stderr.assert_has("16 KiB");
    world.tomo(["secret", "set", "NAME", "--file"]).stdin(*b"\xff").run().exits(1).stderr.assert_has("UTF-8");
    assert!(!world.data.join("secrets.json").exists());
}

#[test]
fn a_damaged_record_is_named_is_not_quoted_and_is_not_overwritten() {
    let (world, damaged) = (keyless_world(), format!(r#"{{"FAKE_API_KEY": "{KEY}"}}"#));
    let path = world.write(world.data.join("secrets.json"), &damaged);
    for failed in [world.run(["-p", "Hi!"]), world.run(["secret", "list"]), store(&world, "OTHER", "value")] {
        failed.exits(1).stderr.assert_has("secrets.json").assert_lacks(KEY);
    }
    assert_eq!(world.read(path), damaged);
}

#[test]
fn a_keyring_that_errors_or_never_answers_gives_the_other_two_ways() {
    for (words, cause) in [("REJECTED\r\n", "no keyring can be reached"), ("", "did not answer")] {
        let mut world = keyless_world();
        bus_that_says(&mut world, words);
        let refused = world.tomo(["secret", "set", "FAKE_API_KEY"]).stdin(KEY).run().exits(1).stderr;
        refused.assert_has(cause).assert_has("--file").assert_has("export FAKE_API_KEY=").assert_lacks(KEY);
        assert!(!world.data.join("secrets.json").exists());
        wait_until("the process that asked to go", || world.daemon().children().iter().all(|child| !child.is_alive()));
        store(&world, "FAKE_API_KEY", KEY).ok();
        world.assert_session_goes_on();
    }
}

#[test]
fn the_keyring_is_left_alone_unless_it_holds_something_that_no_variable_supplies() {
    let mut world = World::new();
    let callers = bus_that_says(&mut world, "REJECTED\r\n");
    store(&world, "OTHER", "value").ok();
    for command in ["doctor", "models", "secret"] {
        world.run([command]).ok();
    }
    world.assert_session_goes_on();
    world.write(world.data.join("secrets.json"), IN_KEYRING);
    world.assert_session_goes_on();
    assert_eq!(callers.load(Ordering::SeqCst), 0);
}

#[test]
fn a_failing_keyring_is_tried_again_by_each_turn_that_needs_it_and_is_only_a_warning() {
    let mut world = keyless_world();
    let callers = bus_that_says(&mut world, "REJECTED\r\n");
    world.write(world.data.join("secrets.json"), IN_KEYRING);
    for tries in 1..=2 {
        world.run(["-p", "Hi!"]).exits(1).stderr.assert_has("cannot read FAKE_API_KEY").assert_has("keyring");
        assert_eq!(callers.load(Ordering::SeqCst), tries);
    }
    assert_eq!(health_of("keyring", world.run(["doctor", "--json"]).ok().json().as_array().unwrap()), "warn");
    world.run(["models"]).ok().stderr.assert_has("fake: cannot read FAKE_API_KEY");

    world.run(["secret", "rm", "FAKE_API_KEY", "--force"]).exits(1).stderr.assert_has("--forget");
    world.run(["secret", "rm", "FAKE_API_KEY", "--force", "--forget"]).ok().stderr.assert_has("stays in the keyring");
    assert_eq!(world.run(["secret", "--json"]).ok().json(), json!([]));
}

#[test]
fn turns_that_do_not_need_a_failing_keyring_ask_it_once_and_say_so() {
    let mut world = World::new();
    let callers = bus_that_says(&mut world, "REJECTED\r\n");
    world.write(world.data.join("secrets.json"), IN_KEYRING.replace("FAKE_", "OTHER_"));
    world.model.answer(|_| Reply::text("Hello!"));
    for _ in 0..3 {
        world.run(["-p", "Hi!"]).ok().stderr.assert_has("cannot read OTHER_API_KEY");
    }
    assert_eq!(callers.load(Ordering::SeqCst), 1);
}
