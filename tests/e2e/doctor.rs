//! `doctor` and `onboard`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tomo_tests::*;

fn checks_that(health: &str, ran: &Ran) -> Vec<Value> {
    ran.json().as_array().unwrap().iter().filter(|check| check["health"] == health).cloned().collect()
}

#[test]
fn a_healthy_setup_passes_with_the_key_proved_by_a_request_that_costs_nothing() {
    for world in World::each_dialect() {
        let printed = world.run(["doctor"]).ok().stdout;
        printed.assert_has("config").assert_has("provider").assert_has("data");
        assert!(world.model.listings() > 0 && world.model.requests().is_empty());
    }
}

#[test]
fn a_missing_or_rejected_key_fails_with_a_fix_whether_or_not_a_daemon_runs() {
    for world in World::each_dialect() {
        for daemon in ["stop", "start"] {
            world.run(["daemon", daemon]);
            let doctor = || world.tomo(["doctor", "--json"]);
            let missing = checks_that("fail", &doctor().without_env("FAKE_API_KEY").run().exits(1));
            missing[0].assert_has("FAKE_API_KEY");
            let rejected = checks_that("fail", &doctor().env("FAKE_API_KEY", "sk-revoked-0123456789").run().exits(1));
            rejected[0].assert_lacks("sk-revoked-0123456789");
            assert!(missing[0]["fix"].is_string() && rejected[0]["fix"].is_string());
            assert_eq!(world.model.take_refusals()[0].status, 401);
        }
    }
}

#[test]
fn being_offline_is_only_a_warning_and_serve_still_starts() {
    let world = World::new();
    let offline = world.config_text("").replace(&world.model.base_url(), &fake::unreachable_url());
    fs::write(world.config_path(), offline).unwrap();
    json!(checks_that("warn", &world.run(["doctor", "--json"]).ok())).assert_has("fake");
    world.tomo(["serve"]).spawn().wait_for("tomod.sock");
}

#[test]
fn a_data_folder_that_cannot_be_written_fails() {
    let world = World::new();
    world.write(world.home.join("file"), "");
    world.configure("data_dir: ~/file/data\n");
    checks_that("fail", &world.run(["doctor", "--json"]).exits(1))[0].assert_has("file/data");
}

#[test]
fn an_unknown_channel_fails() {
    let world = World::new();
    world.configure("channels:\n  pigeon: {token: x}\n");
    world.run(["doctor"]).exits(1).printed().assert_has_any(&["pigeon", "channels"]);
}

#[test]
fn onboard_writes_an_annotated_config_that_works_and_ends_with_the_next_command() {
    let world = World::unconfigured(Dialect::Anthropic);
    let printed = world.run(["onboard"]).ok().printed();
    printed.trim_end().lines().last().unwrap().assert_has("tomo ");
    world.read(world.config_path()).assert_has("# ");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(world.data.clone()), mode(world.config_path())), (0o700, 0o600));

    world.model.script([Reply::text("Hello!")]);
    let client = world.tomo(["-p", "Hi!"]).env("ANTHROPIC_API_KEY", fake::KEY);
    client.env("ANTHROPIC_BASE_URL", world.model.base_url()).run().ok();
}

#[test]
fn onboard_leaves_an_existing_config_alone_and_creates_a_named_one() {
    let world = World::new();
    world.run(["onboard"]).ok();
    assert_eq!(world.read(world.config_path()), world.config_text(""));
    world.run(["--config", "settings/tomo.yaml", "onboard"]).ok();
    world.run(["--config", "settings/tomo.yaml", "config", "show"]).ok();
}

#[test]
fn a_data_dir_that_would_keep_the_next_daemon_from_starting_is_refused_or_fails() {
    let world = World::new();
    world.run(["config", "set", "data_dir", "data"]).exits(1).stderr.assert_has("absolute");
    world.run(["config", "set", "data_dir", "${NOT_SET}/data"]).ok();
    world.run(["doctor"]).exits(1).printed().assert_has("NOT_SET");
}
