//! `sessions search`.

use std::os::unix::fs::PermissionsExt;

use tomo_tests::*;

fn world_that_heard(messages: &[&str]) -> World {
    let world = World::new();
    world.model.answer(|_| Reply::text("Duly noted."));
    for message in messages {
        world.say(message).completed();
    }
    world
}

fn snippets(world: &World, query: &str) -> Vec<String> {
    let hits = world.run(["sessions", "search", query, "--json"]).ok().json();
    hits.as_array().unwrap().iter().map(|hit| hit["snippet"].as_text().into_owned()).collect()
}

#[test]
fn both_speakers_are_found_best_first_and_new_messages_at_once() {
    let world = world_that_heard(&["Quince, quince!", "A long note that names a quince once among many other words."]);
    assert_eq!(snippets(&world, "quince")[0], "Quince, quince!");
    world.model.script([Reply::text("Bake the quince slowly.")]);
    world.say("How?").completed();
    let table = world.run(["sessions", "search", "bake", "quince"]).ok().stdout;
    table.assert_has("main").assert_has("assistant").assert_has("Bake the quince slowly.").assert_lacks("long note");
    assert_eq!(snippets(&world, "quince").len(), 3);
    assert_eq!(world.run(["sessions", "search", "quince", "--limit", "1", "--json"]).ok().json()[1], Value::Null);
    world.run(["sessions", "search", "medlar"]).ok().stdout.assert_has("no messages match");
    world.run(["sessions", "search", "quince", "--limit", "0"]).exits(2);
    world.run(["sessions", "search", &"long ".repeat(500)]).exits(1).stderr.assert_has("a few words");
}

#[test]
fn any_text_is_a_query() {
    let messages = [
        "I write C++ AND Rust",
        "Plan C uses --force",
        "Crème brûlée 🍅",
        "明日東京で会議があります",
        "서울에 가요",
        "rust write",
    ];
    let world = world_that_heard(&messages);
    for (query, expected) in [
        ("C++", &[0][..]),
        ("c", &[1]),
        ("AND", &[0]),
        ("--force", &[1]),
        ("CREME brulee", &[2]),
        ("brul*", &[2]),
        ("🍅", &[2]),
        ("東京", &[3]),
        ("京東", &[]),
        ("서울", &[4]),
        ("rust write", &[5, 0]),
        ("\"rust write\"", &[5]),
        ("\"rust write", &[5]),
        ("rust OR plan", &[]),
        ("words: NEAR(a b) ^", &[]),
        ("*", &[]),
        ("-", &[]),
        ("\"", &[]),
        ("", &[]),
    ] {
        assert_eq!(snippets(&world, query), Vec::from_iter(expected.iter().map(|at| messages[*at])), "{query}");
    }
}

#[test]
fn compacted_messages_are_found_and_one_shots_unsaved_sessions_and_tool_output_are_not() {
    let world = world_that_heard(&["The heron came back."]);
    world.start(json!({"text": "", "compact": true})).end().completed();
    world.run(["-p", "A one-shot heron."]).ok();
    let mut open = world.start(json!({"text": "An unsaved heron.", "session": null, "keep": "temporary"}));
    open.next("turn_end");
    world.write("birds", "heron");
    world.call("read", json!({"path": "birds"})).done();
    world.model.last().body.assert_lacks("came back");
    assert_eq!(snippets(&world, "heron"), ["The heron came back."]);
}

#[test]
fn removing_a_session_leaves_its_words_in_no_file_and_later_messages_are_still_indexed() {
    let world = world_that_heard(&["Keep the walnut."]);
    world.run(["-p", "The word is xylocarp.", "-s", "locker"]).ok();
    assert_eq!(snippets(&world, "xylocarp").len(), 1);
    let index = world.data.join("tomo.db.search");
    assert!(world.stored_copies("xylocarp").contains(&index));
    assert!(!world.stored_copies("word is xylocarp").contains(&index));
    assert_eq!(index.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    world.run(["sessions", "rm", "locker", "--force"]).ok();
    assert_eq!(world.stored_copies("xylocarp").first(), None);
    // These take the row ids that the erased events had.
    for message in ["Another walnut.", "A third walnut."] {
        world.say(message).completed();
    }
    assert_eq!((snippets(&world, "xylocarp").len(), snippets(&world, "walnut").len()), (0, 3));
}

#[test]
fn the_index_recovers_from_damage_a_refused_removal_and_a_restore() {
    let world = world_that_heard(&["First medlar."]);
    world.run(["backup", "early.tar.gz"]).ok();
    world.model.script([Reply::text("Busy").stalled()]);
    let mut turn = world.begin("Second medlar.");
    assert_eq!(snippets(&world, "medlar").len(), 2);
    turn.rpc.refused(code::BUSY, "session.remove", json!({"session": "main"}));
    assert_eq!(snippets(&world, "medlar").len(), 2);
    turn.cancel();

    std::fs::write(world.data.join("tomo.db.search"), "damaged ".repeat(999)).unwrap();
    assert_eq!(snippets(&world, "medlar").len(), 2);

    world.run(["restore", "early.tar.gz", "--force"]).ok();
    world.say("A damson.").completed();
    assert_eq!((snippets(&world, "medlar").len(), snippets(&world, "damson").len()), (1, 1));
}

#[test]
fn a_backlog_of_several_slices_is_indexed_whole() {
    let world = world_that_heard(&[]);
    world.run(["sessions"]).ok();
    for session in ["one", "two", "three"] {
        let text = format!("{} finally {session}", "a".repeat(3 << 20));
        world.start(json!({"text": text, "session": session})).end();
    }
    assert_eq!(snippets(&world, "finally").len(), 3);
}
