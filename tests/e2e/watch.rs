//! `tomo watch` and `tomo audit verify`.

use rusqlite::Connection;
use tomo_tests::*;

/// Adds two records: the decision and the outcome.
fn echo(world: &World, text: &str) {
    world.call("bash", json!({"command": format!("echo {text}")})).done();
}

fn numbers(printed: &str) -> Vec<u64> {
    let records = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    records.map(|record| record["seq"].as_u64().unwrap()).collect()
}

#[test]
fn without_follow_it_prints_the_latest_records_and_leaves() {
    let world = World::new();
    let empty = world.run(["watch", "--follow=false"]).ok();
    assert_eq!(empty.stdout, "");
    empty.stderr.assert_has("no records");

    ["first", "second", "third"].iter().for_each(|text| echo(&world, text));
    assert_eq!(numbers(&world.run(["watch", "--follow=false", "--json"]).ok().stdout), [1, 2, 3, 4, 5, 6]);
    let latest = world.run(["watch", "-f=false", "-n", "2"]).ok().stdout;
    latest.assert_has("allow bash").assert_has("echo third").assert_has("done bash");
    latest.assert_lacks("second").assert_lacks("\x1b");
}

#[test]
fn it_follows_across_restarts_and_crashes_with_no_record_lost_or_repeated() {
    let world = World::new();
    echo(&world, "before");
    let watch = world.tomo(["watch", "--json"]).spawn();
    watch.wait_for(r#""seq":2"#);
    world.restart();
    echo(&world, "restarted");
    watch.wait_for(r#""seq":4"#);

    // Records that are made while it cannot look, and more of them than it begins with.
    watch.signal(Signal::SIGSTOP);
    world.crash();
    let reads = (0..40).fold(Reply::default(), |reply, n| reply.and_call("grep", json!({"pattern": format!("p{n}")})));
    world.model.script([reads, Reply::text("Done.")]);
    world.say("Search.").completed();
    watch.signal(Signal::SIGCONT);
    assert_eq!(numbers(&watch.wait_for(r#""seq":84"#)), Vec::from_iter(1..=84));
}

#[test]
fn it_leaves_a_stopped_daemon_stopped_and_sleeps_until_there_is_another() {
    let world = World::new();
    let watch = world.tomo(["watch"]).spawn();
    watch.wait_for("no records");
    world.run(["daemon", "stop"]).ok();
    watch.wait_for("waiting");
    let mut switches = Vec::new();
    wait_until("it to stop waking", || {
        std::thread::sleep(std::time::Duration::from_millis(600));
        std::mem::replace(&mut switches, watch.process().switches()) == switches
    });
    assert_eq!(world.running_daemon(), None);
    echo(&world, "awake");
    watch.wait_for("echo awake");
}

#[test]
fn it_notices_when_a_restore_has_replaced_the_log() {
    let world = World::new();
    echo(&world, "kept");
    world.run(["backup", "../saved.tar.gz"]).ok();
    echo(&world, "dropped");
    let watch = world.tomo(["watch"]).spawn();
    watch.wait_for("echo dropped");
    watch.signal(Signal::SIGSTOP);
    world.run(["restore", "../saved.tar.gz", "--force"]).ok();
    echo(&world, "in-its-place");
    echo(&world, "newest");
    watch.signal(Signal::SIGCONT);
    watch.wait_for("echo newest").assert_has("echo in-its-place").assert_has("restore");
}

#[test]
fn a_terminal_shows_questions_and_answers_in_colour_and_escapes_as_text() {
    let world = World::new();
    let [coloured, plain] = ["", "1"].map(|off| world.tomo(["watch"]).env("NO_COLOR", off).in_terminal());
    coloured.wait_for("no records");
    world.model.script([Reply::bash("echo '\x1b[2J\n12:00:00 allow forged'"), Reply::text("Done.")]);
    let mut turn = world.start(json!({}));
    let question = turn.next("question")["approval"].take();
    coloured.wait_for("\x1b[33mask bash");
    turn.rpc.call("approval.resolve", json!({"id": question["id"], "decision": "deny", "reason": "Too-odd."}));
    turn.end().completed();

    coloured.wait_for("Too-odd.").assert_has("\x1b[31mdeny bash").assert_lacks("\x1b[2J");
    let screen = plain.wait_for("Too-odd.");
    screen.assert_has("policy.exec is ask").assert_has("owner: ").assert_has(r"\u{1b}[2J\n12:00:00");
    screen.assert_lacks("\x1b").assert_lacks("\n12:00:00 allow forged");
}

#[test]
fn a_narrow_pane_gets_whole_words_behind_a_margin() {
    let world = World::new();
    echo(&world, &"several plain words ".repeat(6));
    let script = r#"stty cols 30 rows 20 && exec "$0" watch --follow=false"#;
    let pane = world.program("sh", ["-c", script, binary("tomo").to_str().unwrap()]).env("NO_COLOR", "1");
    let screen = pane.in_terminal().finish().ok().stdout;
    assert!(screen.lines().all(|line| line.chars().count() <= 30), "{screen}");
    let quoted: Vec<_> = screen.lines().filter_map(|line| line.strip_prefix("  │ ")).collect();
    assert_eq!(quoted.join(" ").trim_end(), format!("echo{}", " several plain words".repeat(6)));
}

#[test]
fn verify_prints_the_count_and_the_head_of_an_intact_log() {
    let world = World::new();
    world.run(["audit", "verify"]).ok().stdout.assert_has("0 records");
    echo(&world, "one");
    let head = world.run(["watch", "--follow=false", "--json"]).ok().json_lines().pop().unwrap()["hash"].take();
    world.run(["audit", "verify"]).ok().stdout.assert_has("2 records").assert_has(&head.as_text());
    assert_eq!(
        world.run(["audit", "verify", "--json"]).ok().json(),
        json!({"records": 2, "head": head, "problem": null})
    );
}

#[test]
fn verify_finds_an_altered_or_missing_record_even_after_more_are_added() {
    for (damage, intact, problem) in [
        ("UPDATE audit SET body = replace(body, 'two', 'too') WHERE seq = 3", 2, "record 3 has been altered"),
        ("DELETE FROM audit WHERE seq = 3", 2, "record 3 is missing"),
        ("DELETE FROM audit WHERE seq = 6", 5, "record 6 is missing"),
        ("DELETE FROM audit", 0, "record 1 is missing"),
    ] {
        let world = World::new();
        ["one", "two", "three"].iter().for_each(|text| echo(&world, text));
        world.run(["daemon", "stop"]).ok();
        Connection::open(world.data.join("tomo.db")).unwrap().execute(damage, []).unwrap();
        world.run(["audit", "verify"]).exits(1).stdout.assert_has(problem);
        assert_ne!(world.run(["watch", "--follow=false"]).code, None, "it must not wait for the missing record");
        echo(&world, "four");
        assert_eq!(world.run(["audit", "verify", "--json"]).exits(1).json()["records"], intact, "{damage}");
    }
}
