//! What the sandbox adds to a command.

use std::time::Duration;

use tomo_tests::*;

use crate::measure::{GREETING, against_curl, cost, quick_world};
use crate::report;

/// A whole turn with one command, so that making and removing the turn's namespaces and folder count too.
pub fn one_command() {
    let [confined, free] = ["standard", "none"].map(|profile| {
        let world = quick_world();
        world.configure(&format!("sandbox: {profile}\n"));
        for folder in 0..20 {
            world.write(format!("src/{folder}/file"), "");
            world.write(world.home.join(format!(".config/{folder}/file")), "");
            world.write(world.home.join(format!(".{folder}rc")), "");
        }
        world.write(world.home.join(".ssh/id"), "");
        let check = format!("grep -c '^NoNewPrivs:.{}' /proc/self/status", u8::from(profile != "none"));
        world.model.script([Reply::bash(&check), Reply::text(GREETING)]);
        assert_eq!(world.say("Go.").completed().outcomes(), ["done"]);
        world
    });
    let turn = |world: &World| {
        world.model.script([Reply::bash("true"), Reply::text(GREETING)]);
        cost(world.tomo(["-p", "Go.", "--permission", "auto-all"]), GREETING)
    };
    let mut unconfined: Vec<Duration> = Vec::new();
    let (ours, curl) = against_curl(&quick_world(), 101, || {
        unconfined.push(turn(&free).wall);
        turn(&confined)
    });
    unconfined.sort();
    let unconfined = unconfined[unconfined.len() / 2];
    report::note("a turn with one command", &format!("{:.2?}; unsandboxed {unconfined:.2?}", ours.wall));
    report::time("what the sandbox adds, wall", ours.wall.saturating_sub(unconfined), ("curl", curl.wall), 1.0);
}
