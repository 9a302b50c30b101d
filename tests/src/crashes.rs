//! Killing the daemon at seeded random points, and checking what it promises after each.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{Dialect, Expect, Reply, Request, Rpc, Signal, World, binary, wait_until};

const KILLS_IN_A_SESSION: u64 = 5;
/// The messages that a subscriber sees in one whole turn of [`work`], not counting deltas.
const STEPS: usize = 12;

/// Where the kills landed.
#[derive(Debug, Default)]
pub struct Tally {
    pub unacknowledged: u64,
    pub interrupted: u64,
    pub completed: u64,
    /// Calls that were running.
    pub unknown_outcomes: u64,
}

/// Kills a working daemon `kills` times. Panics at the first lost input, repeated command, leftover process or
/// stuck session.
pub fn survive(dialect: Dialect, seed: u64, kills: u64) -> Tally {
    let world = World::speaking(dialect);
    world.model.quirks(|quirks| quirks.forgetful = true);
    let mut serial = 0;
    world.model.answer(move |request| {
        serial += 1;
        work(request, serial)
    });
    let (mut rng, mut tally) = (Rng::with_seed(seed), Tally::default());
    world.write("ran.log", "");
    for kill in 0..kills {
        let session = format!("session-{}", kill / KILLS_IN_A_SESSION);
        let acknowledged = work_until_killed(&world, &mut rng, &session, kill);
        if rng.u8(..4) == 0 {
            let recovering = world.program(binary("tomod"), []).spawn();
            sleep(Duration::from_micros(rng.u64(..20_000)));
            recovering.signal(Signal::SIGKILL);
        }

        let mut rpc = world.rpc();
        wait_until(&format!("the commands of kill {kill} to end"), || world.commands().is_empty());
        match acknowledged.first().map(|(_, turn)| rpc.call("turn.wait", json!({"turn": turn}))) {
            None => tally.unacknowledged += 1,
            Some(outcome) if outcome["status"] == "interrupted" => tally.interrupted += 1,
            Some(outcome) if outcome["status"] == "completed" => tally.completed += 1,
            Some(outcome) => panic!("after kill {kill} with seed {seed}: {outcome}"),
        }
        let next = world.start(json!({"text": "Still there?", "session": session})).end().completed();
        assert_eq!(next.text, "Yes.");

        let (events, told) = (rpc.events(&session), world.model.last().user_texts().concat());
        for (text, _) in &acknowledged {
            let copies = events.iter().filter(|event| event["type"] == "input" && event["text"] == *text).count();
            assert_eq!(copies, 1, "copies of {text:?} after kill {kill} with seed {seed}");
            told.assert_has(text);
        }
        check_calls(&events, &world.read("ran.log"));
        if (kill + 1) % KILLS_IN_A_SESSION == 0 || kill + 1 == kills {
            tally.unknown_outcomes += events.iter().filter(|event| event["outcome"] == "unknown").count() as u64;
            world.write("ran.log", "");
        }
    }
    tally
}

/// Each command notes its own serial number, and leaves a pipeline, a job and a new session running.
fn work(request: &Request, serial: u64) -> Reply {
    let command = |part: &str| {
        let leave = "sleep 600 | cat & (sleep 600 &); setsid sleep 600 &";
        json!({"command": format!("echo ran-{serial}{part} >>ran.log; {leave} sleep 0.02 | cat")})
    };
    let asked = request.user_texts().concat();
    let reply = match request.results_this_turn() {
        _ if asked.rfind("Still there?") > asked.rfind("Job ") => Reply::text("Yes."),
        0 => Reply::text("First this.").and_call("bash", command("a")),
        1 => Reply::call("write", json!({"path": "note.txt", "content": "note"})).and_call("bash", command("b")),
        _ => Reply::text("That was all of it."),
    };
    reply.thinking("What next?")
}

/// Returns the text and the turn of each input that the daemon acknowledged before it died.
fn work_until_killed(world: &World, rng: &mut Rng, session: &str, kill: u64) -> Vec<(String, Value)> {
    let (mut rpc, daemon) = (world.rpc(), world.daemon());
    let send = |rpc: &mut Rpc, text: String| {
        let params = json!({"text": text, "session": session, "cwd": world.project, "permission": "auto-all"});
        (rpc.send("turn.start", params), text)
    };
    let mut sent = vec![send(&mut rpc, format!("Job {kill}."))];
    let mut acknowledged = Vec::new();
    let (steps, steers, pause) = (rng.usize(..=STEPS + 1), rng.u8(..4) == 0, rng.u64(..4_000));
    if steps > 0 {
        let (id, text) = sent.remove(0);
        let started = rpc.result(id);
        rpc.call("session.subscribe", json!({"session": session, "after": started["seq"]}));
        acknowledged.push((text, started["turn"].clone()));
        let events = std::iter::repeat_with(|| rpc.notification("session.event"));
        events.filter(|it| it["type"] != "delta").take_while(|it| it["type"] != "turn_end").take(steps - 1).count();
        if steers {
            sent.push(send(&mut rpc, format!("Job {kill}, continued.")));
        }
    }
    sleep(Duration::from_micros(pause));
    daemon.signal(Signal::SIGKILL);
    daemon.wait_until_gone();
    acknowledged
        .extend(sent.into_iter().filter_map(|(id, text)| Some((text, rpc.response(id)?.unwrap()["turn"].take()))));
    acknowledged
}

/// Every call has one result, and every command that ran did so once and on the record.
fn check_calls(events: &[Value], log: &str) {
    let of_type = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let calls: Vec<_> = of_type("reply").filter_map(|reply| reply["calls"].as_array()).flatten().collect();
    let outcomes = |call: &Value| -> Vec<_> {
        of_type("tool_result").filter(|result| result["call"] == call["id"]).map(|result| &result["outcome"]).collect()
    };
    for call in &calls {
        assert_eq!(outcomes(call).len(), 1, "results of {call}");
    }
    let mut seen = HashSet::new();
    for command in log.lines() {
        assert!(seen.insert(command), "{command} ran twice");
        let call = calls.iter().find(|call| call["arguments"].as_text().contains(command));
        let outcome = outcomes(call.unwrap_or_else(|| panic!("{command} ran unrecorded")))[0];
        assert!(outcome == "done" || outcome == "unknown", "{command} ran, and its outcome is {outcome}");
    }
}
