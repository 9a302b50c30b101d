//! What a tool round costs, and how that grows with the length of a turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tomo_tests::*;

use crate::measure::{Cost, GREETING, against_curl, cost_with_daemon, quick_world};
use crate::report;

/// One turn that reads a different 1 KB file in each round.
struct Reads {
    cost: Cost,
    curl: Cost,
    nanoseconds_per_byte_sent: f64,
    stored_per_round: f64,
}

pub fn reads() {
    let short = measure(50, 21);
    report::time("50 reads, client and daemon CPU", short.cost.cpu, ("curl", short.curl.cpu), 8.0);
    let long = measure(500, 3);
    report::note("500 reads, client and daemon CPU", &format!("{:.2?}", long.cost.cpu));
    let (at_500, at_50) = (long.nanoseconds_per_byte_sent, short.nanoseconds_per_byte_sent);
    report::ratio("CPU a byte sent, 500 reads to 50", at_500 / at_50, &format!("{at_500:.1}ns; {at_50:.1}ns"), 1.0);
    // Growth with the whole transcript would show as ten times. The allowance is for SQLite's partly filled pages.
    let (at_500, at_50) = (long.stored_per_round, short.stored_per_round);
    report::ratio("disk a round, 500 reads to 50", at_500 / at_50, &format!("{at_500:.0} B; {at_50:.0} B"), 1.1);
}

fn measure(rounds: usize, samples: usize) -> Reads {
    let world = quick_world();
    world.configure_without_compaction(&format!("limits: {{rounds_per_turn: {}}}\n", rounds + 1));
    for file in 0..rounds {
        world.write(format!("{file}.txt"), format!("let \"value\" = {file:>16};\n").repeat(32));
    }
    let stored_before = stored(&world);
    let sent = Arc::new(AtomicU64::new(0));
    let counter = sent.clone();
    world.model.answer(move |request| {
        if request.tools.is_empty() {
            return Reply::text(GREETING);
        }
        counter.fetch_add(request.bytes as u64, Ordering::Relaxed);
        match request.results()[..] {
            [.., last] if last.len() < 1024 => Reply::text(format!("A read failed: {last}")),
            ref done if done.len() == rounds => Reply::text("All read."),
            ref done => Reply::call("read", json!({"path": format!("{}.txt", done.len())})),
        }
    });
    world.run(["sessions"]).ok();
    let mut turns = 0.0;
    let (cost, curl) = against_curl(&world, samples, || {
        turns += 1.0;
        cost_with_daemon(&world, world.tomo(["-p", "Read them all."]), "All read.")
    });
    Reads {
        cost,
        curl,
        nanoseconds_per_byte_sent: cost.cpu.as_nanos() as f64 / (sent.load(Ordering::Relaxed) as f64 / turns),
        stored_per_round: (stored(&world) - stored_before) as f64 / turns / rounds as f64,
    }
}

/// The size of the data folder once a clean stop has folded the write-ahead log into the ledger.
fn stored(world: &World) -> u64 {
    world.run(["sessions"]).ok();
    world.run(["daemon", "stop"]).ok();
    files_under(&world.data).iter().map(|path| path.metadata().unwrap().len()).sum()
}
