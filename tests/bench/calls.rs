//! What one command costs.

use tomo_tests::*;

use crate::measure::{GREETING, against_curl, cost, cost_with_daemon, quick_world};
use crate::report;

pub fn one_shot() {
    let world = quick_world();
    world.run(["sessions"]).ok();
    let (ours, curl) = against_curl(&world, 201, || cost_with_daemon(&world, world.tomo(["-p", "Hi!"]), GREETING));
    report::time("`tomo -p`, wall", ours.wall, ("curl", curl.wall), 0.5);
    report::time("`tomo -p`, client and daemon CPU", ours.cpu, ("curl", curl.cpu), 0.6);
}

pub fn no_daemon() {
    let world = quick_world();
    let (ours, curl) = against_curl(&world, 51, || {
        let cost = cost(world.tomo(["-p", "Hi!"]), GREETING);
        let daemon = world.daemon();
        world.run(["daemon", "stop"]).ok();
        daemon.wait_until_gone();
        cost
    });
    report::time("`tomo -p` starting the daemon, wall", ours.wall, ("curl", curl.wall), 4.0);
}

pub fn first_request() {
    for dialect in Dialect::ALL {
        let world = World::speaking(dialect);
        world.model.script([Reply::text(GREETING)]);
        world.run(["-p", "Hi!"]).ok();
        let request = world.model.last();
        report::count(&format!("bytes to {dialect:?}, with {} tools", request.tools.len()), request.bytes, 4000);
    }
}

pub fn client() {
    report::size("binary", binary("tomo").metadata().unwrap().len(), 4.0);
    let world = quick_world();
    world.run(["sessions"]).ok();
    let (ours, curl) = against_curl(&world, 201, || cost(world.tomo(["daemon", "status", "--json"]), "pid"));
    report::time("`tomo daemon status`, wall", ours.wall, ("curl", curl.wall), 1.0 / 3.0);
}
