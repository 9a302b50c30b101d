//! Many sessions, a long session, and many crashes.

use std::io::read_to_string;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tomo_tests::*;

use crate::measure::*;
use crate::report;

pub fn many_sessions() {
    const SESSIONS: usize = 1000;
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let world = quick_world();
    world.model.answer(|_| Reply::text(GREETING).after(Duration::from_secs(1)));
    // The daemon starts under the limit that a login shell usually has.
    world.program("bash", ["-c", r#"ulimit -Sn 1024; "$0" daemon start"#, binary("tomo").to_str().unwrap()]).run().ok();
    let socket = world.socket();

    let through_the_daemon = || {
        let mut clients: Vec<_> = (0..SESSIONS).map(|_| Rpc::connect(socket).unwrap()).collect();
        let start = json!({"text": "Hi!", "cwd": world.project});
        let starts: Vec<_> = clients.iter_mut().map(|rpc| rpc.send("turn.start", start.clone())).collect();
        let wait = |(rpc, start): (&mut Rpc, u64)| {
            let turn = rpc.result(start)["turn"].take();
            rpc.send("turn.wait", json!({"turn": turn}))
        };
        let waits: Vec<_> = clients.iter_mut().zip(starts).map(wait).collect();
        for (rpc, wait) in clients.iter_mut().zip(waits) {
            let outcome = rpc.result(wait);
            assert_eq!(outcome["status"], "completed", "{outcome}");
        }
    };
    let directly = || {
        let post = |_| world.model.post(&(authorization() + "\r\n"), &plain_request());
        for stream in (0..SESSIONS).map(post).collect::<Vec<_>>() {
            read_to_string(stream).unwrap().assert_has("[DONE]");
        }
    };
    let (ours, alone) = alternate(3, || wall_time(through_the_daemon), || wall_time(directly));
    report::time("1,000 at once, a connection each: wall", ours.wall, ("the fake alone", alone.wall), 1.5);
    report::size("1,000 at once: peak RSS", world.daemon().memory("VmHWM"), 64.0);
}

/// The session is filled in bursts of input, so most of its messages are the user's.
pub fn long_session() {
    let world = quick_world();
    world.configure_without_compaction("");
    let mut rpc = world.rpc();
    let text = "A message about as long as the ones that people write to an assistant in the course of a working day.";
    let input = json!({"text": text, "session": "long", "cwd": world.project});
    loop {
        let burst = [(); 20].map(|()| rpc.send("turn.start", input.clone()));
        for request in burst {
            let turn = rpc.result(request)["turn"].take();
            assert_eq!(rpc.call("turn.wait", json!({"turn": turn}))["status"], "completed");
        }
        if rpc.call("session.get", json!({"session": "long"}))["messages"].as_u64().unwrap() >= 10_000 {
            break;
        }
    }
    let after_a_restart = |arguments: &[&str]| {
        against_curl(&world, 11, || {
            world.restart();
            cost_with_daemon(&world, world.tomo(arguments.iter().copied()), GREETING)
        })
    };
    let (shown, curl) = after_a_restart(&["sessions", "show", "long"]);
    report::time("10,000 messages: `sessions show`, wall", shown.wall, ("curl", curl.wall), 10.0);
    // Its wall time would include the fake's checking of the whole history.
    let (continued, curl) = after_a_restart(&["-p", "Hi!", "-s", "long"]);
    report::time("10,000 messages: the next turn, CPU", continued.cpu, ("curl", curl.cpu), 10.0);
}

pub fn kills() {
    for (seed, dialect) in (0..).zip(Dialect::ALL) {
        let outcome = std::panic::catch_unwind(|| crashes::survive(dialect, seed, 250));
        report::count(&format!("250 kills, {dialect:?}: broken promises"), outcome.is_err().into(), 0);
        if let Ok(crashes::Tally { unacknowledged, interrupted, completed, unknown_outcomes }) = outcome {
            let turns = format!("{unacknowledged} before, {interrupted} during, {completed} after a turn");
            report::note("where they landed", &format!("{turns}; {unknown_outcomes} during a call"));
        }
    }
}
