//! The `grep` tool.

use tomo_tests::*;

fn project() -> World {
    let world = World::new();
    world.write(".gitignore", "target/\n");
    world.write("src/main.rs", "fn main() {\n    needle_in_rust();\n}\n");
    world.write("docs/guide.md", "needle_in_docs\n");
    world.write("target/built.rs", "needle_in_ignored\n");
    world.write(".git/packed", "needle_in_git\n");
    world.write("blob.bin", b"\0\0needle_in_binary\n");
    world
}

#[test]
fn matches_come_with_file_and_line_and_skip_what_is_ignored_or_binary() {
    let found = project().call("grep", json!({"pattern": r"needle_\w+"})).done();
    found.assert_has("src/main.rs:2:").assert_has("needle_in_rust();").assert_has("docs/guide.md:1:");
    found.assert_lacks("in_ignored").assert_lacks("in_git").assert_lacks("in_binary");
}

#[test]
fn a_path_or_a_glob_narrows_the_search() {
    let world = project();
    for (key, value) in [("path", "src"), ("path", "src/main.rs"), ("glob", "*.rs"), ("glob", "src/**")] {
        let found = world.call("grep", json!({"pattern": "needle", key: value})).done();
        found.assert_has("in_rust").assert_lacks("in_docs").assert_lacks("in_ignored");
    }
}

#[test]
fn without_a_pattern_it_lists_files() {
    let world = project();
    let listed = world.call("grep", json!({})).done();
    listed.assert_has("src/main.rs").assert_has("docs/guide.md").assert_lacks("built.rs").assert_lacks("needle");
    world.call("grep", json!({"glob": "*.md"})).done().assert_has("guide.md").assert_lacks("main.rs");
}

#[test]
fn no_match_is_a_result_and_a_bad_pattern_or_path_is_an_error() {
    let world = project();
    world.call("grep", json!({"pattern": "haystack"})).done().assert_has_any(&["no match"]);
    world.call("grep", json!({"pattern": "needle("})).failed().assert_has("needle(");
    world.call("grep", json!({"glob": "[a"})).failed().assert_has("[a");
    world.call("grep", json!({"pattern": "needle", "path": "nowhere"})).failed().assert_has("nowhere");
}

#[test]
fn a_flood_of_matches_is_capped_and_says_so() {
    let world = World::new();
    world.write("many", "needle in a line that is repeated\n".repeat(50_000));
    let found = world.call("grep", json!({"pattern": "needle"})).done();
    assert!(found.len() <= 32 << 10);
    found.assert_has("many:1:").assert_has("many:50:");
    assert!(found.lines().any(|line| !line.is_empty() && !line.contains("needle")), "nothing says that there is more");
}

#[test]
fn an_ignore_file_above_the_repository_hides_nothing_and_one_outside_any_still_counts() {
    let world = project();
    world.write(world.home.join(".gitignore"), "*.log\n");
    for name in ["kept.txt", "left.log", "repository/inner.log"] {
        world.write(world.home.join(name), "needle\n");
    }
    world.program("git", ["init", "--quiet", "--template="]).cwd(world.home.join("repository")).run().ok();
    world.call("grep", json!({"pattern": "needle", "path": "~/repository"})).done().assert_has("inner.log");
    world
        .call("grep", json!({"pattern": "needle", "path": "~"}))
        .done()
        .assert_has("kept.txt")
        .assert_lacks("left.log");
}

#[test]
fn a_file_that_is_named_is_searched_despite_a_nul() {
    let found = project().call("grep", json!({"pattern": "needle", "path": "blob.bin"})).done();
    found.assert_has("needle_in_binary");
}
