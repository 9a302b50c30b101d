//! The undo checkpoint against `git status`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tomo_tests::*;

use crate::measure::{Cost, alternate, cost, cpu_at_rest, quick_world, wall_time};
use crate::report;

pub fn checkpoint() {
    measure(50_000, "50,000 files", 11);
}

pub fn large_checkpoint() {
    measure(500_000, "500,000 files", 3);
}

/// From starting the client to the start of the command, which includes one request to the model.
fn until_command(world: &World) -> Duration {
    world.model.script([Reply::bash("echo $EPOCHREALTIME"), Reply::text("Done.")]);
    let sent = SystemTime::now();
    cost(world.tomo(["-p", "Go.", "--permission", "auto-all"]), "Done.");
    let started = world.model.last().results()[0].trim().parse().unwrap();
    (UNIX_EPOCH + Duration::from_secs_f64(started)).duration_since(sent).unwrap()
}

fn measure(files: usize, name: &str, samples: usize) {
    let world = quick_world();
    world.write(".gitignore", "target/\n*.log\n");
    let path = |file: usize| format!("crate-{}/module-{}/{file}.rs", file / 1000, file / 50);
    let body = "    let total = values.iter().sum::<u64>();\n".repeat(20);
    (0..files).for_each(|file| drop(world.write(path(file), format!("fn item_{file}() {{\n{body}}}\n"))));
    // The objects' content plays no part in `git status`, so they are not written.
    let commit = "git ls-files -o | git update-index --add --info-only --stdin && git update-ref HEAD \
        $(git -c user.name=tomo -c user.email=tomo@example.invalid commit-tree -m all $(git write-tree --missing-ok))";
    cost(world.program("sh", ["-c", commit]), "");
    world.socket();
    let daemon = world.daemon();

    let first = until_command(&world);
    let (mut edits, mut turns) = (0, Vec::new());
    let ours = || {
        edits += 1;
        world.write(path(files / 2), format!("fn edit_{edits}() {{}}\n"));
        cpu_at_rest(daemon);
        let mut wall = Duration::ZERO;
        turns.push(wall_time(|| wall = until_command(&world)).wall);
        cpu_at_rest(daemon);
        Cost { wall, cpu: Duration::ZERO }
    };
    let (ours, git) = alternate(samples, ours, || cost(world.program("git", ["status"]), "modified"));
    turns.sort();
    report::time(&format!("{name}, one changed, wall"), ours.wall, ("git status", git.wall), 3.0);
    report::note("the whole turn, with the scan after it", &format!("{:.2?}", turns[turns.len() / 2]));
    report::note("the first checkpoint", &format!("{first:.2?}"));
}
