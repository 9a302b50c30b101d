//! The `read`, `write` and `edit` tools.

use std::fs::{self, Permissions};
use std::io::read_to_string;
use std::os::unix::fs::{PermissionsExt, symlink};

use tomo_tests::*;

fn edit(world: &World, old: &str, new: &str) -> CallResult {
    world.call("edit", json!({"path": "file", "old_string": old, "new_string": new}))
}

#[test]
fn read_gives_text_in_pages_and_says_where_to_go_on() {
    let world = World::new();
    world.write("long", (1..=20_000).map(|number| format!("line {number}.\n")).collect::<String>());
    let page = world.call("read", json!({"path": "long", "offset": 10, "limit": 2})).done();
    page.assert_has("line 10.").assert_has("line 11.").assert_lacks("line 9.").assert_lacks("line 12.");
    let first = world.call("read", json!({"path": "long"})).done();
    assert!(first.len() <= 32 << 10);
    first.assert_has("line 1.").assert_has("offset").assert_lacks("line 20000.");
    world.call("read", json!({"path": "long", "offset": 30_000})).output.assert_has_any(&["20000", "20,000", "end"]);
}

#[test]
fn read_caps_a_file_that_is_one_enormous_line() {
    let world = World::new();
    world.write("minified", "🍅".repeat(500_000));
    let text = world.call("read", json!({"path": "minified"})).done();
    assert!(text.len() <= 32 << 10);
    text.assert_has("🍅🍅").assert_lacks("\u{fffd}");
}

#[test]
fn read_lists_a_folder_and_names_a_file_that_is_missing() {
    let world = World::new();
    world.write("docs/guide.md", "");
    world.write("docs/images/logo.svg", "");
    world.call("read", json!({"path": "docs"})).done().assert_has("guide.md").assert_has("images");
    world.call("read", json!({"path": "docs/absent.md"})).failed().assert_has("absent.md");
    world.write(world.home.join("note"), "at home");
    world.call("read", json!({"path": "~/note"})).done().assert_has("at home");
}

#[test]
fn no_file_tool_hangs_on_a_pipe_a_device_or_a_loop_of_links() {
    let world = World::new();
    world.program("mkfifo", ["pipe"]).run().ok();
    symlink("loop", world.project.join("loop")).unwrap();
    for path in ["pipe", "loop"] {
        assert_ne!(world.call("read", json!({"path": path})).outcome, "done");
        assert_ne!(world.call("edit", json!({"path": path, "old_string": "a", "new_string": "b"})).outcome, "done");
        assert_ne!(world.call("write", json!({"path": path, "content": "a"})).outcome, "done");
        world.call("grep", json!({"pattern": "a", "path": path}));
    }
    assert_ne!(world.call("read", json!({"path": "/dev/zero"})).outcome, "done");
    world.call("grep", json!({"pattern": "a"})).done();
}

#[test]
fn write_makes_missing_folders_and_writes_exactly_the_content() {
    let world = World::new();
    world.call("write", json!({"path": "new/deep/file", "content": "né\r\nno last line feed"})).done();
    assert_eq!(world.read("new/deep/file"), "né\r\nno last line feed");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode();
    assert_eq!(mode(world.project.join("new/deep/file")), mode(world.write("by hand", "")));
    world.call("write", json!({"path": "new", "content": "a folder is there"})).failed();
}

#[test]
fn write_replaces_a_file_in_one_step_and_keeps_its_mode() {
    let world = World::new();
    let path = world.write("bin/script", "old");
    fs::set_permissions(&path, Permissions::from_mode(0o751)).unwrap();
    let opened_before = fs::File::open(&path).unwrap();
    world.call("write", json!({"path": "bin/script", "content": "new"})).done();
    assert_eq!((world.read("bin/script"), read_to_string(opened_before).unwrap()), ("new".into(), "old".into()));
    world.call("edit", json!({"path": "bin/script", "old_string": "new", "new_string": "newer"})).done();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(files_under(&world.project.join("bin")), [path]);
}

#[test]
fn a_change_through_a_link_reaches_its_target_and_keeps_the_link() {
    let world = World::new();
    symlink(world.write("target", "one"), world.project.join("file")).unwrap();
    world.call("write", json!({"path": "file", "content": "two"})).done();
    edit(&world, "two", "three").done();
    assert!(world.project.join("file").is_symlink());
    assert_eq!(world.read("target"), "three");
}

#[test]
fn edit_wants_one_match_unless_told_to_replace_all() {
    let world = World::new();
    world.write("file", "cat cat cat");
    edit(&world, "cat", "dog").failed().assert_has("3").assert_has("replace_all");
    edit(&world, "", "dog").failed();
    assert_eq!(world.read("file"), "cat cat cat");
    world
        .call("edit", json!({"path": "file", "old_string": "cat", "new_string": "$0 cat", "replace_all": true}))
        .done();
    assert_eq!(world.read("file"), "$0 cat $0 cat $0 cat");
}

#[test]
fn edit_keeps_line_endings_and_every_other_byte() {
    let world = World::new();
    let path = world.write("file", b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\ncaf\xe9 \t\r\nlast");
    edit(&world, "two\nthree", "2\n2.5\n3").done();
    edit(&world, "one", "0\n1").done();
    assert_eq!(fs::read(path).unwrap(), b"\xef\xbb\xbf0\r\n1\r\n2\r\n2.5\r\n3\r\ncaf\xe9 \t\r\nlast");
}

#[test]
fn an_edit_that_misses_shows_the_nearest_text() {
    let world = World::new();
    let filler = "// unrelated\n".repeat(200);
    let source = format!("{filler}fn total(prices: &[u32]) -> u32 {{\n    prices.iter().sum()\n}}\n{filler}");
    world.write("file", &source);
    let told = edit(&world, "fn total(prices: &[u64]) -> u64 {", "fn sum() {").failed();
    told.assert_has("fn total(prices: &[u32]) -> u32 {");
    assert!(told.len() < source.len() / 2);
    assert_eq!(world.read("file"), source);
}
