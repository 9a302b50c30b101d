//! Searching and adding up a long history. The ledger is filled with copies of rows that a real turn wrote.

use std::time::{Duration, Instant};

use rusqlite::Connection;
use tomo_tests::*;

use crate::measure::{against_curl, cost, quick_world, wall_time};
use crate::report;

/// Stops the daemon, and adds sessions that are numbered from 1 to what one real turn has left.
fn ledger_with_sessions(world: &World, sessions: u32) -> Connection {
    world.say("Hi!").completed();
    world.run(["daemon", "stop"]).ok();
    let ledger = Connection::open(world.data.join("tomo.db")).unwrap();
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
        INSERT INTO sessions (id, name, channel, keep, title, cwd, created, updated)
        SELECT i, 'topic ' || i, channel, keep, title, cwd, created, updated FROM n, sessions WHERE name = 'main'";
    ledger.execute(sql, [sessions]).unwrap();
    ledger
}

/// Forty words a message, out of 50,000 whose frequencies fall as a language's do.
pub fn search() {
    let world = quick_world();
    let mut ledger = ledger_with_sessions(&world, 1000);
    let (filling, mut random) = (ledger.transaction().unwrap(), fastrand::Rng::with_seed(1));
    let sql = "SELECT body FROM events WHERE kind = ?";
    let body = |kind: &'static str| (kind, filling.query_row(sql, [kind], |row| row.get::<_, String>(0)).unwrap());
    let templates = [body("input"), body("reply")];
    for message in 0..100_000 {
        let words = [(); 40].map(|()| format!("word{}", 50_000_f64.powf(random.f64()) as u32)).join(" ");
        let (kind, template) = &templates[message % 2];
        let body = template.replace("Hi!", &words).replace(crate::measure::GREETING, &words);
        let sql = "INSERT INTO events (session, seq, turn, time, kind, body) VALUES (?, ?, 1, 0, ?, ?)";
        filling.prepare_cached(sql).unwrap().execute((message / 100 + 1, message % 100 + 1, kind, body)).unwrap();
    }
    filling.commit().unwrap();
    drop(ledger);

    let (mut rpc, mut slowest) = (world.rpc(), Duration::ZERO);
    let find = |query: &str| cost(world.tomo(["sessions", "search", query]), "topic");
    let mut command = world.tomo(["sessions", "search", "word1"]).into_command();
    let (mut first, start) = (command.stdout(std::process::Stdio::null()).spawn().unwrap(), Instant::now());
    while first.try_wait().unwrap().is_none() {
        slowest = slowest.max(wall_time(|| drop(rpc.call("session.get", json!({"session": "main"})))).wall);
        std::thread::sleep(Duration::from_millis(10));
    }
    report::note(
        "100,000 messages: the first search",
        &format!("{:.2?}; other calls ≤ {slowest:.2?}", start.elapsed()),
    );
    report::note("the index", &report::megabytes(world.data.join("tomo.db.search").metadata().unwrap().len()));
    for (work, query) in [
        ("a rare word", "word9000"),
        ("the commonest word", "word1"),
        ("a phrase of the two commonest", "\"word1 word2\""),
    ] {
        let (ours, curl) = against_curl(&world, 11, || find(query));
        report::time(&format!("{work}, wall"), ours.wall, ("curl", curl.wall), 10.0);
    }
    let removal = cost(world.tomo(["sessions", "rm", "topic 500", "--force"]), "erased");
    report::note("removing an indexed session", &format!("{:.2?}", removal.wall));
}

/// Four calls a run and 25 runs a session.
pub fn traces() {
    for (calls, shown) in [(100_000, "100,000"), (1_000_000, "1,000,000")] {
        let world = quick_world();
        let sql = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)
            INSERT INTO calls SELECT NULL, i / 100 + 1, i / 4 % 25 + 1, started + i, millis, provider, model, purpose, traced,
                input, cache_read, cache_write, output, reasoning, estimated, usd, error FROM n, calls";
        ledger_with_sessions(&world, calls / 100).execute(sql, [calls]).unwrap();
        for (command, expected) in [("summary", "calls"), ("list", "topic"), ("list --model absent", "no runs")] {
            let arguments = || ["traces"].into_iter().chain(command.split(' '));
            let (ours, curl) = against_curl(&world, 5, || cost(world.tomo(arguments()), expected));
            let measured =
                format!("{:.2}× ({:.2?}; curl {:.2?})", ours.wall.div_duration_f64(curl.wall), ours.wall, curl.wall);
            report::note(&format!("{shown} calls: `{command}`"), &measured);
        }
    }
}
