//! A key reaches neither the model nor anything that tomo keeps or prints.

use std::path::PathBuf;

use tomo_tests::fake::KEY;
use tomo_tests::*;

const MASK: &str = "[redacted ";

fn world_with_settings() -> World {
    let world = World::new();
    world.write("settings.ini", format!("retries = 1\nkey = {KEY}\nregion = north\n"));
    world
}

#[track_caller]
fn assert_nowhere(world: &World, secret: &str) {
    world.model.requests().iter().for_each(|request| _ = request.body.assert_lacks(secret));
    for command in
        [&["watch", "--follow=false", "--json"][..], &["sessions", "export", "main", "--json"], &["daemon", "logs"]]
    {
        world.run(command.iter().copied()).ok().printed().assert_lacks(secret);
    }
    let mut copies = world.stored_copies(secret);
    // A checkpoint is a copy of the person's own file, which undo could not restore if it were masked.
    copies.retain(|path| *path != world.config_path() && !path.starts_with(world.data.join("undo")));
    assert_eq!(copies, [""; 0].map(PathBuf::from));
}

#[test]
fn a_key_in_any_tools_output_is_masked() {
    let world = world_with_settings();
    for (tool, arguments) in [
        ("read", json!({"path": "settings.ini"})),
        ("grep", json!({"pattern": "key"})),
        ("bash", json!({"command": "cat settings.ini"})),
        ("bash", json!({"command": "cat settings.ini >&2; false"})),
        ("bash", json!({"command": "head -c 30 settings.ini; sleep 0.1; tail -c +31 settings.ini"})),
    ] {
        world.call(tool, arguments).output.assert_has(&format!("key = {MASK}"));
    }
    assert_nowhere(&world, KEY);
}

#[test]
fn a_key_in_output_that_spills_to_a_file_is_masked_there_too() {
    let world = world_with_settings();
    world.call("bash", json!({"command": "seq 100000; cat settings.ini; seq 100000"})).done();
    assert!(!world.stored_copies("region = north").is_empty(), "the middle of the output is kept");
    assert_nowhere(&world, KEY);
}

#[test]
fn a_key_from_the_config_or_the_terminal_is_masked() {
    let mut world = World::new();
    let (configured, exported) = ("configured-0f9e8d7c6b5a", "exported-1a2b3c4d5e6f");
    world.configure(&format!("  spare: {}\n", world.model.provider(configured)));
    world.run(["daemon", "start"]).ok();
    world.env.insert("SHOP_TOKEN", exported.into());
    world.write("notes", format!("{configured} and {exported}"));
    world.model.script([Reply::call("read", json!({"path": "notes"})), Reply::text("Done.")]);
    world.run(["-p", "Read the notes.", "-s", "main"]).ok();
    assert_eq!(world.model.last().results()[0].matches(MASK).count(), 2);
    for secret in [configured, exported] {
        assert_nowhere(&world, secret);
        world.run(["config", "status"]).ok().printed().assert_lacks(secret);
    }
}

#[test]
fn writing_the_mask_back_is_refused_and_an_edit_beside_it_keeps_the_key() {
    let world = world_with_settings();
    let before = world.read("settings.ini");
    let seen = world.call("bash", json!({"command": "cat settings.ini"})).done();
    let masked_line = seen.lines().find(|line| line.contains(MASK)).unwrap();
    for (tool, arguments) in [
        ("write", json!({"path": "settings.ini", "content": format!("{seen}\ntimeout = 5\n")})),
        ("edit", json!({"path": "settings.ini", "old_string": "retries = 1", "new_string": masked_line})),
    ] {
        let result = world.call(tool, arguments);
        assert_ne!(result.outcome, "done", "{tool}");
        result.output.assert_has(MASK);
        assert_eq!(world.read("settings.ini"), before);
    }

    let beside = json!({"path": "settings.ini", "old_string": "retries = 1", "new_string": "retries = 3"});
    world.model.script([Reply::call("edit", beside), Reply::text("Done.")]);
    let mut turn = world.start(json!({}));
    turn.answer("once")["detail"].assert_has("+retries = 3").assert_has(MASK);
    assert_eq!(turn.end().completed().outcomes(), ["done"]);
    assert_eq!(world.read("settings.ini"), before.replace("retries = 1", "retries = 3"));
    world.model.requests().iter().for_each(|request| _ = request.body.assert_lacks(KEY));
    json!(world.rpc().events("main")).assert_lacks(KEY);
}

#[test]
fn ordinary_names_are_not_garbled() {
    let mut world = World::new();
    world.env.extend([("KEYMAP", "dvorak-2026".into()), ("DB_PASSWORD", "password".into())]);
    let names = "risk-assessment-report-2026 task-0123456789abcdefghij sk-learn dvorak-2026 password \
                 9fceb02d0ae598e95dc970b74767f19372d61af8 git@host.test:a/b.git [redacted by the author]";
    world.call("write", json!({"path": "names", "content": names})).done();
    world.call("read", json!({"path": "names"})).done().assert_has(names);
    world.call("bash", json!({"command": format!("echo '{names}'")})).done().assert_has(names);
    world.run(["watch", "--follow=false"]).ok().stdout.assert_has(names);
}

#[test]
fn a_key_that_a_provider_echoes_is_in_no_error() {
    let world = World::new();
    let echo = format!("Incorrect API key provided: {KEY}.");
    for reply in [
        Reply::error(401, &echo),
        Reply::error(400, &echo),
        Reply::raw(200, "text/html", format!("<p>{echo}</p>")),
        Reply::text("Half").then_error(400, &echo),
    ] {
        world.model.answer(move |_| reply.clone());
        world.run(["-p", "Hi!", "-s", "main"]).exits(1).printed().assert_lacks(KEY);
    }
    assert_nowhere(&world, KEY);
}

#[test]
fn a_secret_in_an_address_is_in_no_error_when_the_connection_fails() {
    let mut world = World::new();
    let secret = "in-the-path-7c6b5a4f3e2d";
    world.env.insert("RELAY_TOKEN", secret.into());
    let address = format!("{}/${{RELAY_TOKEN}}/v1", fake::unreachable_url());
    world.configure(&format!("  relay: {{type: openai, base_url: \"{address}\"}}\n"));
    world.run(["-p", "Hi!", "-s", "main", "-m", "relay/any"]).exits(1).printed().assert_lacks(secret);
    world.run(["doctor"]).printed().assert_lacks(secret);
    assert_nowhere(&world, secret);
}

#[test]
fn a_key_in_a_call_that_is_refused_stays_out_of_the_audit_log_and_the_notice() {
    let world = World::new();
    world.model.script([Reply::bash(&format!("deploy --key {KEY}")), Reply::text("Done.")]);
    world.run(["-p", "Deploy.", "-s", "main"]).exits(3).printed().assert_has("deploy --key").assert_lacks(KEY);
    world.run(["watch", "--follow=false", "--json"]).ok().stdout.assert_has("deploy --key").assert_lacks(KEY);
    world.run(["daemon", "logs"]).ok().printed().assert_lacks(KEY);
}
