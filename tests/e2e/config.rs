//! The config file: errors, reloading, `config set`, and `--config`.

use std::fs;
use std::os::unix::fs::symlink;

use tomo_tests::*;

fn get(world: &World, key: &str) -> Value {
    world.rpc().call("config.get", json!({"key": key}))["value"].take()
}

fn wait_for_setting(world: &World, key: &str, value: &str) {
    wait_until("the config to be reloaded", || get(world, key) == value);
}

fn wait_for_config_error(world: &World) -> String {
    let status = || world.rpc().call("daemon.status", json!({}));
    wait_for("the broken config to be noticed", || status()["config_error"].as_str().map(str::to_owned))
}

#[test]
fn a_mistake_is_reported_with_its_place_and_the_nearest_valid_name() {
    let world = World::new();
    for (mistake, line, column, nearest) in [
        ("polcy: {exec: deny}", 4, 1, "policy"),
        ("modle: chat", 4, 1, "mode"),
        ("policy:\n  exec: alow", 5, 9, "allow"),
        ("limits:\n  round_per_turn: 5", 5, 3, "rounds_per_turn"),
        ("  box:\n    type: opnai", 5, 11, "openai"),
        ("policy:\n  rules:\n    bsh(ls): allow", 6, 5, "bash"),
    ] {
        world.configure(mistake);
        let place = [
            format!(":{line}:{column}"),
            format!("line {line}, column {column}"),
            format!("line {line} column {column}"),
        ];
        for command in [&["-p", "Hi!"][..], &["doctor"]] {
            let printed = world.run(command.iter().copied()).exits(1).printed();
            printed.assert_has("config.yaml").assert_has(nearest).assert_has_any(&place.each_ref().map(String::as_str));
        }
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn edits_apply_without_a_restart_however_an_editor_saves() {
    let world = World::new();
    assert_eq!(get(&world, "policy.exec"), "ask");
    let daemon = world.daemon();
    world.configure("policy: {exec: deny}\n");
    wait_for_setting(&world, "policy.exec", "deny");
    world.call("bash", json!({"command": "true"})).is("refused");

    fs::write(world.config_path(), world.config_text("policy: {exec: allow}\n")).unwrap();
    wait_for_setting(&world, "policy.exec", "allow");
    world.call_with(json!({}), "bash", json!({"command": "true"})).done();
    assert_eq!(world.daemon(), daemon);
}

#[test]
fn a_config_that_is_a_link_is_followed_for_reloads_and_for_set() {
    let world = World::new();
    let real = world.write(world.home.join("dotfiles/tomo.yaml"), world.config_text(""));
    fs::remove_file(world.config_path()).and_then(|()| symlink(&real, world.config_path())).unwrap();
    assert_eq!(get(&world, "mode"), "edit");
    world.write(&real, world.config_text("mode: chat\n"));
    wait_for_setting(&world, "mode", "chat");
    world.run(["config", "set", "mode", "plan"]).ok();
    assert!(world.config_path().is_symlink());
    world.read(real).assert_has("mode: plan");
}

#[test]
fn a_broken_edit_keeps_the_last_good_config_and_everyone_is_told() {
    let world = World::new();
    world.configure("policy: {exec: deny}\n");
    world.assert_session_goes_on();
    let daemon = world.daemon();
    world.configure("policy: {exec: deny}\n[oops\n");
    let broken = world.read(world.config_path());
    wait_for_config_error(&world).assert_has_any(&[":5:", "line 5", ":6:", "line 6"]);

    world.call("bash", json!({"command": "true"})).is("refused");
    world.model.script([Reply::text("Hello.")]);
    world.run(["-p", "Hi!"]).ok().stderr.assert_has("config.yaml");
    world.run(["doctor"]).exits(1).printed().assert_has("config.yaml");
    world.run(["config", "set", "mode", "chat"]).exits(1);
    world.run(["daemon", "restart"]).exits(1).printed().assert_has("config.yaml");
    assert_eq!((world.daemon(), world.read(world.config_path())), (daemon, broken));

    world.configure("mode: chat\n");
    wait_for_setting(&world, "mode", "chat");
    assert_eq!(world.rpc().call("daemon.status", json!({})).get("config_error"), None);
}

#[test]
fn set_changes_one_value_and_leaves_every_other_byte() {
    let world = World::new();
    let rest = "  spare:\n    type: anthropic\n    api_key: ${FAKE_API_KEY}   # rotate in May\n\n\
        # How careful to be.\npolicy:\n  exec: ask  # for now\n  write: 'ask'\n";
    world.configure(rest);
    world.run(["config", "set", "policy.exec", "deny"]).ok();
    let changed = world.config_text(&rest.replace("exec: ask", "exec: deny"));
    assert_eq!(world.read(world.config_path()), changed);
    assert_eq!(world.run(["config", "get", "policy.exec"]).ok().stdout, "deny\n");

    world.run(["config", "set", "limits.rounds_per_turn", "7"]).ok();
    assert!(world.read(world.config_path()).starts_with(&changed));
    assert_eq!(get(&world, "limits.rounds_per_turn"), 7);
    world.run(["config", "set", "providers.spare.api_key", "${OTHER_KEY}"]).ok();
    world.read(world.config_path()).assert_has("${OTHER_KEY}").assert_has("# rotate in May").assert_lacks(fake::KEY);
}

#[test]
fn set_refuses_a_bad_key_or_value_and_changes_nothing() {
    let world = World::new();
    for (key, value, named) in [
        ("polcy.exec", "deny", "policy"),
        ("policy.exec", "never", "deny"),
        ("limits.rounds_per_turn", "many", "number"),
        ("mode", "chat\npolicy: {exec: allow}", "mode"),
    ] {
        world.run(["config", "set", key, value]).exits(1).stderr.assert_has(named);
    }
    world.run(["config", "get", "polcy"]).exits(1).stderr.assert_has("policy");
    assert_eq!(world.read(world.config_path()), world.config_text(""));
}

#[test]
fn show_fills_in_defaults_and_masks_secrets() {
    let world = World::new();
    world.configure("  spare: {type: anthropic, api_key: sk-written-in-the-file}\n");
    let commands = [&["config", "show"][..], &["config", "show", "--json"], &["config", "get", "providers"]];
    for command in commands {
        let shown = world.run(command.iter().copied()).ok().stdout;
        shown.assert_has("spare").assert_lacks("written-in-the-file").assert_lacks(fake::KEY);
    }
    assert_eq!(world.run(["config", "get", "limits.rounds_per_turn"]).ok().stdout, "200\n");
}

#[test]
fn variables_expand_inside_values_and_an_unset_one_stops_only_its_provider() {
    let mut world = World::new();
    world.env.insert("BOX_ADDRESS", world.model.address().into());
    world.env.insert("AWKWARD", "a: b # c".into());
    let boxed = "  box: {type: openai, base_url: 'http://${BOX_ADDRESS}/v1', api_key: '${FAKE_API_KEY}'}";
    let locked = format!("  locked: {}", world.model.provider("${NOT_SET}"));
    world.configure(&format!("{boxed}\n{locked}\nworkdir: ~/$50 ${{AWKWARD}}\n"));
    world.run(["-p", "Hi!", "-m", "locked/small-model"]).exits(1).stderr.assert_has("NOT_SET");
    let params = json!({"model": "box/small-model", "cwd": null, "permission": "auto-all"});
    world.call_with(params, "bash", json!({"command": "pwd"})).done().assert_has("/home/$50 a: b # c");
}

#[test]
fn the_config_flag_is_obeyed_and_a_missing_file_is_an_error() {
    let world = World::new();
    world.run(["--config", "absent.yaml", "-p", "Hi!"]).exits(1).stderr.assert_has("absent.yaml");
    let other = world.write("other.yaml", world.config_text("").replace("small-model", "vendor/large-model"));
    assert_eq!(world.run(["--config", "other.yaml", "config", "path"]).ok().stdout.trim_end(), other.to_str().unwrap());
    world.model.script([Reply::text("Hello.")]);
    world.run(["--config", "other.yaml", "-p", "Hi!"]).ok();
    assert_eq!(world.model.last().body["model"], "vendor/large-model");
}

#[test]
fn a_config_that_differs_from_the_running_daemons_is_applied_or_refused_and_never_ignored() {
    for start in [&["sessions"][..], &["daemon", "start"]] {
        let world = World::new();
        world.run(start.iter().copied()).ok();
        world.write("other.yaml", world.config_text("").replace("small-model", "vendor/large-model"));
        world.model.answer(|request| Reply::text(request.body["model"].as_text()));
        let ran = world.run(["--config", "other.yaml", "-p", "Hi!"]);
        if ran.code == Some(0) {
            assert_eq!(ran.stdout, "vendor/large-model\n");
        } else {
            ran.exits(1).stderr.assert_has("other.yaml").assert_has("tomo daemon");
        }
    }
}

#[test]
fn data_dir_moves_the_ledger_and_stays_protected() {
    let world = World::new();
    world.configure("data_dir: ~/moved\n");
    world.call("read", json!({"path": "~/moved/tomo.db"})).is("refused");
    assert!(world.home.join("moved/tomo.db").exists() && !world.data.join("tomo.db").exists());
}
