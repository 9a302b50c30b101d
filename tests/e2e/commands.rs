//! The commands that need no model: help, `version`, `completions` and `rpc`.

use tomo_tests::*;

#[test]
fn help_version_and_completions_need_no_daemon_and_no_config() {
    let world = World::new();
    world.configure("[broken");
    let help = world.run(["--help"]).ok().stdout;
    help.assert_has("sessions").assert_has("doctor");
    world.run([]).printed().assert_has("sessions");

    let (long, short) = (world.run(["version"]).ok().stdout, world.run(["--version"]).ok().stdout);
    assert_eq!(short.lines().count(), 1);
    for version in [long, short] {
        version.assert_has(env!("CARGO_PKG_VERSION")).assert_has("rustc").assert_has(std::env::consts::ARCH);
    }
    for shell in ["bash", "zsh", "fish"] {
        world.run(["completions", shell]).ok().stdout.assert_has("sessions");
    }
    world.program("bash", ["-n"]).stdin(world.run(["completions", "bash"]).stdout).run().ok();
    assert!(!world.data.join("run").exists());
}

#[test]
fn a_usage_error_exits_two_and_starts_nothing() {
    let world = World::new();
    for arguments in [&["sesions"][..], &["-p"], &["-p", "Hi!", "--mode", "wild"], &["completions", "cmd.exe"]] {
        let ran = world.run(arguments.iter().copied()).exits(2);
        assert!(ran.stdout.is_empty() && !ran.stderr.is_empty());
    }
    assert_eq!(world.running_daemon(), None);
}

#[test]
fn rpc_prints_a_result_or_fails_with_the_error() {
    let world = World::new();
    world.model.script([Reply::text("Hello!")]);
    let started = world.run(["rpc", "turn.start", r#"{"text": "Hi!"}"#]).ok().json();
    let outcome = world.run(["rpc", "turn.wait", &json!({"turn": started["turn"]}).to_string()]).ok().json();
    assert_eq!(outcome["text"], "Hello!");
    world.run(["rpc", "session.get", r#"{"session": "ghost"}"#]).exits(1).stderr.assert_has("ghost");
    world.run(["rpc", "session.get", "{not json"]).exits(2);
}
