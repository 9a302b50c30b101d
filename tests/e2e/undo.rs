//! Taking back what a turn changed.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tomo_tests::*;

fn write(path: impl AsRef<Path>, content: &str) -> Reply {
    Reply::call("write", json!({"path": path.as_ref(), "content": content}))
}

/// Starts a turn in which the model gives these replies and then finishes.
fn begin(world: &World, mut params: Value, replies: impl IntoIterator<Item = Reply>) -> Turn {
    world.model.script(replies.into_iter().chain([Reply::text("Done.")]));
    (params["permission"], params["unattended"]) = ("auto-all".into(), true.into());
    world.start(params)
}

#[track_caller]
fn play(world: &World, params: Value, replies: impl IntoIterator<Item = Reply>) -> Ended {
    let ended = begin(world, params, replies).end().completed();
    assert!(ended.outcomes().iter().all(|outcome| outcome == "done"), "{:?}", ended.results());
    ended
}

#[track_caller]
fn shell(world: &World, command: &str) -> Ended {
    play(world, json!({}), [Reply::bash(command)])
}

#[track_caller]
fn undo(world: &World) -> Value {
    world.rpc().call("turn.undo", json!({"cwd": world.project}))
}

#[track_caller]
fn assert_nothing_to_undo(world: &World) {
    world.rpc().refused(code::NOT_FOUND, "turn.undo", json!({"cwd": world.project})).assert_has("nothing to undo");
}

/// Why `path` was left alone.
#[track_caller]
fn left<'a>(undone: &'a Value, path: &str) -> &'a Value {
    let found = undone["left"].as_array().unwrap().iter().find(|left| left["path"] == path);
    &found.unwrap_or_else(|| panic!("{path} is not named in {undone}"))["reason"]
}

fn copies(world: &World, text: &str) -> Vec<PathBuf> {
    world.stored_copies(text).into_iter().filter(|path| path.starts_with(world.data.join("undo"))).collect()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
fn what_tools_and_commands_did_comes_back_and_git_is_not_involved() {
    let world = World::new();
    for name in ["edited", "gone/deep/file", "moved"] {
        world.write(name, name);
    }
    let script = world.write("run.sh", "true");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("edited", world.project.join("link")).unwrap();
    let trap = world.project.join("trap-ran");
    world.program("git", ["config", "core.fsmonitor", &format!("touch {}", trap.display())]).run().ok();
    let git_data = || files_under(&world.project.join(".git")).into_iter().filter(|path| path.is_file());
    let earlier: Vec<_> = git_data().collect();

    let edit = Reply::call("edit", json!({"path": "edited", "old_string": "edited", "new_string": "changed"}));
    let command = "rm -r gone; mv moved there; chmod 600 run.sh; ln -sfn run.sh link; mkdir -p empty/inner";
    play(&world, json!({}), [edit, write("made/deep/new", "new"), Reply::bash(command)]);
    let undone = undo(&world);

    assert_eq!(undone["restored"], json!(["edited", "gone/deep/file", "link", "moved", "run.sh"]));
    assert_eq!(undone["removed"], json!(["empty/inner", "made/deep/new", "there"]));
    assert_eq!(undone["left"], json!([]));
    for name in ["edited", "gone/deep/file", "moved"] {
        assert_eq!(world.read(name), name);
    }
    assert_eq!(mode(&script), 0o750);
    assert_eq!(fs::read_link(world.project.join("link")).unwrap(), Path::new("edited"));
    assert!(!world.has("made") && !world.has("empty") && !world.has("there") && !trap.exists());
    assert_eq!(git_data().collect::<Vec<_>>(), earlier);
}

#[test]
fn each_undo_goes_further_back_and_a_preview_changes_nothing() {
    let world = World::new();
    world.write("file", "0");
    play(&world, json!({}), [write("file", "1")]);
    play(&world, json!({"session": "other"}), [write("file", "2")]);
    let preview = world.rpc().call("turn.undo", json!({"cwd": world.project, "preview": true}));
    assert_eq!((&preview["restored"], world.read("file").as_str()), (&json!(["file"]), "2"));
    play(&world, json!({}), [write("file", "3")]);
    shell(&world, "cat file");
    let stale = json!({"cwd": world.project, "turn": preview["turn"]});
    world.rpc().refused(code::INVALID, "turn.undo", stale).assert_has("no longer the newest");

    world.restart();
    for earlier in ["2", "1", "0"] {
        world.run(["undo", "--force"]).ok();
        assert_eq!(world.read("file"), earlier);
    }
    assert_nothing_to_undo(&world);
}

#[test]
fn the_model_the_person_and_the_audit_record_hear_of_it() {
    let world = World::new();
    play(&world, json!({}), [write("draft.md", "text")]);
    let before = world.model.last();
    undo(&world);
    let notice = world.rpc().events("main").pop().unwrap();
    assert_eq!(notice["type"], "notice");
    notice["text"].assert_has("Removed: draft.md");

    world.restart();
    world.assert_session_goes_on();
    world.model.last().assert_extends(&before);
    world.model.last().user_texts().last().unwrap().assert_has("undone").assert_has("draft.md");
    world.assert_session_goes_on();
    world.model.last().user_texts().last().unwrap().assert_lacks("undone");

    let mut audit = world.rpc();
    audit.call("audit.subscribe", json!({}));
    let mut records = std::iter::repeat_with(|| audit.notification("audit.event"));
    let record = records.find(|record| record["tool"] == "undo" && record["ran"] == true).unwrap();
    assert_eq!(record["outcome"], "done");
}

#[test]
fn what_the_person_changed_during_the_turn_or_since_stays() {
    let world = World::new();
    for name in ["since", "between", "untouched", "first-theirs", "plain"] {
        world.write(name, "original");
    }
    let latch = Latch::default();
    let first = Reply::bash("echo turn | tee since between plain; mkdir new; touch new/ours");
    let second = Reply::bash("echo turn >> between; echo turn >> first-theirs").paused(&latch);
    let mut turn = begin(&world, json!({}), [first, second]);
    turn.next("tool_result");
    for name in ["between", "untouched", "first-theirs"] {
        world.write(name, "theirs");
    }
    latch.open();
    turn.end().completed();
    world.write("since", "theirs");
    world.write("new/theirs", "theirs");

    let undone = undo(&world);
    left(&undone, "since").assert_has("changed since");
    left(&undone, "between").assert_has("while the turn was running");
    left(&undone, "new").assert_has("holds files");
    for name in ["since", "untouched", "first-theirs", "new/theirs"] {
        assert_eq!(world.read(name), "theirs", "{name}");
    }
    assert_eq!([world.read("between"), world.read("plain")], ["theirsturn\n", "original"]);
    assert!(!world.has("new/ours"));
}

#[test]
fn nothing_is_restored_or_removed_through_a_link() {
    let world = World::new();
    let elsewhere = world.write(world.home.join("elsewhere/made"), "same\n").with_file_name("");
    world.write("folder/deleted", "original");
    shell(&world, "rm folder/deleted; echo same > folder/made");
    fs::remove_dir_all(world.project.join("folder")).unwrap();
    symlink(&elsewhere, world.project.join("folder")).unwrap();
    left(&undo(&world), "folder/deleted").assert_has("link");
    assert_eq!(files_under(&elsewhere), [elsewhere.join("made")]);
}

#[test]
fn it_waits_for_a_running_turn_and_covers_a_cancelled_one() {
    let world = World::new();
    world.write("file", "original");
    let turn = begin(&world, json!({}), [Reply::bash("rm file; sleep 600")]);
    wait_until("the command", || !world.has("file"));
    for params in [json!({"cwd": world.project}), json!({"session": "main"})] {
        world.rpc().refused(code::BUSY, "turn.undo", params).assert_has("running");
    }
    turn.cancel();
    undo(&world);
    assert_eq!(world.read("file"), "original");
}

#[test]
fn what_a_command_left_running_is_covered() {
    let (world, latch) = (World::new(), Latch::default());
    let command = "(until [ -e .git/go ]; do sleep 0.02; done; touch late) >/dev/null 2>&1 &";
    let mut turn = begin(&world, json!({}), [Reply::bash(command), Reply::text("Done.").paused(&latch)]);
    turn.next("tool_result");
    world.write(".git/go", "");
    wait_until("the background process", || world.has("late"));
    latch.open();
    turn.end().completed();
    assert_eq!(undo(&world)["removed"], json!(["late"]));
}

#[test]
fn a_crash_leaves_the_turn_undoable_and_later_work_alone() {
    let world = World::new();
    world.write("file", "original");
    begin(&world, json!({}), [write("written", "new"), Reply::bash("echo broken > file; touch made; sleep 600")]);
    wait_until("the command", || world.has("made"));
    world.crash();
    let crashed = SystemTime::now();
    wait_until("the command to be long over", || crashed.elapsed().unwrap() > Duration::from_millis(2200));
    world.write("theirs", "written while no daemon ran");

    let undone = undo(&world);
    assert_eq!((world.read("file").as_str(), &undone["removed"]), ("original", &json!(["made", "written"])));
    left(&undone, "theirs").assert_has("changed since");
    assert!(world.has("theirs"));
}

#[test]
fn files_that_the_tools_touch_are_kept_wherever_they_are() {
    let world = World::new();
    world.write(".gitignore", "build/\n");
    let paths = [world.write("build/ignored", "original"), world.write(world.home.join("notes/outside"), "original")];
    world.write("build/output", "original");
    let command = Reply::bash("echo more >> build/ignored; echo rebuilt > build/output");
    play(&world, json!({}), paths.iter().map(|path| write(path, "new")).chain([command]));
    undo(&world);
    assert_eq!(paths.map(|path| world.read(path)), ["original"; 2]);
    assert_eq!(world.read("build/output"), "rebuilt\n");
}

#[test]
fn the_home_folder_and_those_above_it_are_not_copied() {
    let world = World::new();
    let note = world.write(world.home.join("note"), "original");
    world.write(world.home.join("diary"), "not for copying");
    for folder in [&world.home, world.home.parent().unwrap(), Path::new("/")] {
        let params = json!({"cwd": folder, "session": folder});
        let ended = play(&world, params.clone(), [write(&note, "new"), Reply::bash("true")]);
        ended.notices().assert_has("only what write and edit change");
        world.rpc().call("turn.undo", params);
        assert_eq!(world.read(&note), "original");
    }
    assert_eq!(copies(&world, "not for copying"), [] as [PathBuf; 0]);
}

#[test]
fn changing_what_is_ignored_loses_nothing() {
    let world = World::new();
    world.write(".gitignore", "*.log\ncache/\n");
    for name in ["kept.log", "rewritten.log", "moved.log", "cache/deep/entry", "source"] {
        world.write(name, "original");
    }
    let command = "echo source > .gitignore; sed -i s/o/0/ rewritten.log source; mv moved.log moved.txt";
    shell(&world, command);
    let undone = undo(&world);
    assert_eq!(world.read(".gitignore"), "*.log\ncache/\n");
    for name in ["kept.log", "moved.txt", "cache/deep/entry", "source"] {
        assert_eq!(world.read(name), "original", "{name}");
    }
    assert_eq!(world.read("rewritten.log"), "0riginal");
    left(&undone, "rewritten.log").assert_has("ignored");
    left(&undone, "moved.txt").assert_has("moved here");
}

#[test]
fn one_sessions_undo_leaves_the_others_work() {
    let world = World::new();
    world.model.script([Reply::bash("touch started; until [ -e .git/go ]; do sleep 0.02; done; touch ours")]);
    let slow = world.begin("Go.");
    wait_until("the command", || world.has("started"));
    play(&world, json!({"session": "writer"}), [write("written", "theirs")]);
    play(&world, json!({"session": "runner"}), [Reply::bash("touch commanded")]);
    world.rpc().call("session.remove", json!({"session": "runner"}));
    world.model.script([Reply::text("Done.")]);
    world.write(".git/go", "");
    slow.end().completed();

    let undone = world.rpc().call("turn.undo", json!({"session": "main"}));
    assert_eq!(undone["removed"], json!(["ours", "started"]));
    for name in ["written", "commanded"] {
        left(&undone, name).assert_has("another session");
        assert!(world.has(name));
    }
    assert_eq!(world.rpc().call("turn.undo", json!({"session": "writer"}))["removed"], json!(["written"]));
}

#[test]
fn protected_paths_are_never_copied() {
    let world = World::new().with_data_at("../project/state");
    world.write("dotfiles/ssh/key", "the private key");
    world.write("dotfiles/vimrc", "an ordinary file");
    symlink(world.project.join("dotfiles/ssh"), world.home.join(".ssh")).unwrap();
    symlink("dotfiles/ssh/key", world.project.join("shortcut")).unwrap();
    shell(&world, "true");
    let count = |text| files_under(&world.project.join("state/undo")).iter().filter(|path| holds(path, text)).count();
    assert_eq!(["an ordinary file", "the private key", "default_model"].map(count), [1, 0, 0]);
}

fn holds(path: &Path, text: &str) -> bool {
    fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[test]
fn a_file_past_the_size_limit_is_named_and_the_rest_is_covered() {
    let world = World::new();
    File::create(world.project.join("video")).unwrap().set_len(17 << 20).unwrap();
    world.write("small", "original");
    let ended = shell(&world, "echo more | tee -a video small; truncate -s 20M made");
    ended.notices().assert_has("video").assert_has("16 MiB");
    let undone = undo(&world);
    left(&undone, "video").assert_has("no copy");
    assert_eq!((world.read("small").as_str(), &undone["removed"]), ("original", &json!(["made"])));
    shell(&world, "true").notices().assert_lacks("video");
}

#[test]
fn only_the_newest_turns_and_their_copies_are_kept() {
    let world = World::new();
    world.write("file", "version 0.");
    for version in 1..=22 {
        play(&world, json!({}), [write("file", &format!("version {version}."))]);
    }
    wait_until("the old copies to go", || copies(&world, "version 1.").is_empty());
    (0..20).for_each(|_| drop(undo(&world)));
    assert_eq!(world.read("file"), "version 2.");
    assert_nothing_to_undo(&world);
}

#[test]
fn a_call_still_runs_when_no_checkpoint_can_be_made() {
    let world = World::new();
    world.write(world.data.join("undo"), "a file where the folder belongs");
    world.write("file", "original");
    let ended = play(&world, json!({}), [write("file", "new"), Reply::bash("touch made")]);
    ended.notices().assert_has("no copy could be made").assert_has("no checkpoint");
    left(&undo(&world), "file").assert_has("no copy");
    assert!(world.read("file") == "new" && world.has("made"));
}

#[test]
fn a_damaged_copy_is_never_put_back() {
    let world = World::new();
    world.write("file", "original");
    play(&world, json!({}), [write("file", "new")]);
    fs::write(&copies(&world, "original")[0], "0riginal").unwrap();
    left(&undo(&world), "file").assert_has("damaged");
    assert_eq!(world.read("file"), "new");
}

#[test]
fn removing_a_session_removes_its_checkpoints() {
    let world = World::new();
    world.write("file", "first secret");
    shell(&world, "echo second secret > file");
    play(&world, json!({"session": "other"}), [write("another", "new")]);
    assert_eq!(copies(&world, "first secret").len(), 1);
    world.rpc().call("session.remove", json!({"session": "main"}));
    assert_eq!(copies(&world, "first secret").len(), 0);
    world.rpc().call("session.remove", json!({"session": "other"}));
    assert_eq!(copies(&world, "secret").len(), 0);

    world.model.script([Reply::bash("rm file"), Reply::text("Done.")]);
    world.run(["-p", "Go.", "--no-save", "--permission", "auto-all"]).ok();
    wait_until("the copies to go", || fs::read_dir(world.data.join("undo")).unwrap().next().is_none());
    assert!(!world.has("file"));
    assert_nothing_to_undo(&world);
}
