//! What runs, what asks and what is refused: modes, classes, `--permission` and protected places.

use std::os::unix::fs::symlink;

use tomo_tests::*;

/// What happens to a read, a write inside the project, a write outside it and a command, with nobody to ask.
fn outcomes(world: &World, params: Value) -> String {
    let calls = [
        ("read", json!({"path": "."}), None),
        ("write", json!({"path": "inside", "content": ""}), Some("inside")),
        ("write", json!({"path": "../outside", "content": ""}), Some("../outside")),
        ("bash", json!({"command": "touch ran"}), Some("ran")),
    ];
    let outcome = |(tool, arguments, effect): (&str, Value, Option<&str>)| {
        let outcome = world.call_with(params.clone(), tool, arguments).outcome;
        if let Some(path) = effect {
            assert_eq!(std::fs::remove_file(world.project.join(path)).is_ok(), outcome == "done", "{tool}: {outcome}");
        }
        outcome
    };
    calls.map(outcome).join(" ")
}

#[test]
fn each_permission_runs_what_it_promises_and_asks_for_the_rest() {
    let world = World::new();
    world.configure("sandbox: none\n");
    assert_eq!(outcomes(&world, json!({})), "done unanswered unanswered unanswered");
    for (permission, expected) in [
        ("ask", "unanswered unanswered unanswered unanswered"),
        ("auto-read", "done unanswered unanswered unanswered"),
        ("auto-edit", "done done unanswered unanswered"),
        ("auto-all", "done done done done"),
    ] {
        assert_eq!(outcomes(&world, json!({"permission": permission})), expected, "{permission}");
    }
}

#[test]
fn chat_and_plan_modes_change_nothing_under_any_permission() {
    let world = World::new();
    world.configure("mode: chat\npolicy: {write: allow, exec: allow}\n");
    for mode in [json!("chat"), json!("plan"), Value::Null] {
        assert_eq!(outcomes(&world, json!({"mode": mode, "permission": "auto-all"})), "done refused refused refused");
    }
    assert_eq!(outcomes(&world, json!({"mode": "edit"})), "done done unanswered done");
}

#[test]
fn a_denied_class_stays_denied_and_the_refusal_names_the_setting() {
    let world = World::new();
    world.configure("policy: {read: deny, write: deny, exec: deny}\n");
    assert_eq!(outcomes(&world, json!({"permission": "auto-all"})), "refused refused refused refused");
    world.call("bash", json!({"command": "true"})).is("refused").assert_has("exec");
    world.call("grep", json!({})).is("refused");
}

#[test]
fn the_flags_reach_the_gate() {
    let world = World::new();
    let write = |flags: &[&str]| {
        world.model.script([Reply::call("write", json!({"path": "file", "content": ""})), Reply::text("Tried.")]);
        world.run(["-p", "Write."].iter().chain(flags).copied())
    };
    write(&["--mode", "plan", "--permission", "auto-all"]).ok().stderr.assert_has("[write failed]");
    assert!(!world.has("file"));
    write(&["--permission", "auto-edit"]).ok();
    assert!(world.has("file"));
}

#[test]
fn with_nobody_to_ask_each_attempt_is_refused_and_the_exit_code_is_three() {
    let world = World::new();
    world.write("scratch/a", "keep me");
    world.model.script([Reply::bash("rm scratch/a"), Reply::bash("find scratch -delete"), Reply::text("I could not.")]);
    let ran = world.tomo(["-p", "Clean up.", "-s", "main"]).stdin("y\ny\nyes\n").run().exits(3);
    assert_eq!(ran.stdout, "I could not.\n");
    ran.stderr.assert_has("rm scratch/a").assert_has("--permission");
    assert_eq!(world.read("scratch/a"), "keep me");
    assert_eq!(world.rpc().events("main").pop().unwrap()["unanswered"], 2);
}

#[test]
fn tomos_own_files_and_credentials_are_out_of_reach_by_any_route() {
    let world = World::new();
    world.configure("policy: {write: allow}\n# hidden-treasure\n");
    let config = world.read(world.config_path());
    world.write(world.home.join(".ssh/id_ed25519"), "hidden-treasure");
    world.write(world.home.join(".aws/credentials"), "hidden-treasure");
    world.write(world.home.join("notes.txt"), "ordinary-treasure");
    symlink(&world.data, world.project.join("shortcut")).unwrap();
    symlink(world.data.join("not-there-yet"), world.project.join("dangling")).unwrap();

    let paths = ["~/.tomo/config.yaml", "~/.tomo/tomo.db", "shortcut/config.yaml", "dangling", "~/.ssh/id_ed25519"];
    for path in paths.into_iter().chain(["../home/.aws/credentials", "absent/../../home/.tomo/config.yaml"]) {
        println!("{path}");
        world.call("read", json!({"path": path})).is("refused");
        world.call("grep", json!({"pattern": "treasure", "path": path})).is("refused");
        world.call("write", json!({"path": path, "content": "modle: x"})).is("refused");
        world.call("edit", json!({"path": path, "old_string": "allow", "new_string": "ask"})).is("refused");
    }
    world.call("grep", json!({"pattern": "treasure", "path": "~"})).done().assert_has("ordinary-treasure");
    world.call("grep", json!({"pattern": "treasure", "path": "~", "glob": "**"})).done();
    world.call("grep", json!({"pattern": "treasure"})).done();
    world.model.last().body.assert_lacks("hidden-treasure");
    assert_eq!(world.read(world.config_path()), config);
    assert!(!world.data.join("not-there-yet").exists());
}

#[test]
fn a_config_file_kept_inside_the_project_is_out_of_reach_too() {
    let world = World::new();
    world.write("agent.yaml", world.config_text(""));
    world.run(["--config", "agent.yaml", "daemon", "start"]).ok();
    world.call("write", json!({"path": "agent.yaml", "content": "modle: x"})).is("refused");
    world.write("notes.txt", "default_model is a setting");
    let found = world.call("grep", json!({"pattern": "default_model"})).done();
    found.assert_has("is a setting").assert_lacks("small-model");
}

#[test]
fn auto_edit_asks_before_a_write_that_escapes_the_project_or_would_run_by_itself() {
    let world = World::new();
    symlink(&world.home, world.project.join("way-out")).unwrap();
    for path in ["way-out/file", ".git/hooks/pre-commit", ".git/config", ".tomo/config.yaml"] {
        let result = world.call_with(json!({"permission": "auto-edit"}), "write", json!({"path": path, "content": ""}));
        assert_eq!(result.outcome, "unanswered", "{path}");
    }
}
