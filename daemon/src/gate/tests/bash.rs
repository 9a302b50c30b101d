//! The gate's reading of a command line, against what bash does with it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Stdio;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::gate::rules::{Fit, fits_command};

const STUBS: [&str; 3] = ["aa", "bb", "cc"];

/// Each `@` takes a line. No text here has a slash, so that no line can write outside its folder.
const FORMS: &[&str] = &[
    "@; @",
    "@ && @",
    "@ | @",
    "@\n@",
    "@ & @",
    "( @ )",
    "{ @; }",
    "! @",
    "! ! @",
    "time @",
    "command @",
    "A=1 @",
    "A=$(@)",
    "@ # @",
    "@ > out",
    "2>&1 @",
    "@ \\\n x",
    "aa $(@)",
    "aa \"$(@)\"",
    "aa `@`",
    "aa \"`@`\"",
    "aa <(@)",
    "aa '@'",
    "aa \"@\"",
    "aa $'@'",
    "aa <<< \"@\"",
    "aa <<E\n@\nE\n@",
    "aa <<'E'\n@\nE\n@",
    "aa <<-E | @\n\t@\n\tE\n",
    "aa <<'E'\n E\naa '\nE\n@\n'",
    "aa `aa '`; @; `'`",
    "if @; then @; else @; fi",
    "for x in a; do @; done",
    "[ a = b ] || @",
    "[ a =\n@ ]",
    "bash -c '@'",
    "bash -c -e '@'",
    "bash -co errexit '@'",
    "eval '@'",
    "bash - @",
    "A=$\n@",
    "for x in '-v a[$(@)]'; do [ $x ]; done",
    "for x in 'a[$(@)]'; do [ -n \"$x\" ]; done",
    "printf -v 'a[$(@)]' b",
    "RANDOM='a[$(@)]'",
    "y='a[$(@)]'; declare -i x=y",
    "export A='@'",
];

/// What the two readers are most likely to disagree on.
const NOISE: &[&str] = &[
    " ", "\t", "\n", "\\", "\\\n", "\\ ", "'", "\"", "''", "`", "#", "$", "$x", ";", "&", "|", "(", ")", "{", "}", "[",
    "]", "<", ">", "=", "-", "!", "*", "E", "\u{a0}", " bb ", "\ncc\n",
];

fn line() -> impl Strategy<Value = String> {
    let simple =
        (select(&STUBS[..]), select(&["", "", " x", " -y 'z'"][..])).prop_map(|(name, rest)| [name, rest].concat());
    let nested = simple.prop_recursive(2, 6, 2, |inner| {
        (select(FORMS), prop::array::uniform3(inner))
            .prop_map(|(form, lines)| lines.iter().fold(form.to_owned(), |form, line| form.replacen('@', line, 1)))
    });
    (nested, prop::collection::vec((any::<Index>(), select(NOISE)), 0..4)).prop_map(|(mut line, noise)| {
        for (at, text) in noise {
            line.insert_str(line.floor_char_boundary(at.index(line.len() + 1)), text);
        }
        line
    })
}

/// The stubs that bash runs for `line`.
fn really_run(line: &str, programs: &Path) -> String {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join(".log");
    let mut bash = std::process::Command::new(programs.join("bash"));
    bash.args(["--norc", "-c", line]).current_dir(&folder).env_clear().env("PATH", programs).env("LOG", &log);
    // Reading its output to the end also waits for what it left in the background.
    bash.stdin(Stdio::null()).output().unwrap();
    fs::read_to_string(log).unwrap_or_default()
}

#[test]
fn every_program_that_bash_runs_is_a_part_of_a_line_that_is_understood() {
    let programs = tempfile::tempdir().unwrap();
    symlink("/bin/bash", programs.path().join("bash")).unwrap();
    for name in STUBS {
        let stub = programs.path().join(name);
        fs::write(&stub, format!("#!/bin/sh\necho {name} >> \"$LOG\"\n")).unwrap();
        fs::set_permissions(stub, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (places, lines) = (standing("", Permission::AutoRead).places, line());
    let mut runner = TestRunner::new(crate::model::seeded());
    let cases = runner.config().cases * 3;
    let generated = (0..cases).map(|_| lines.new_tree(&mut runner).unwrap().current());
    let (mut compared, mut missed) = (0, Vec::new());
    for line in FORMS.iter().map(|form| form.replace('@', "cc")).chain(generated) {
        let command = read_command(&line, None, &places);
        if command.opaque {
            continue;
        }
        let ran = really_run(&line, programs.path());
        let is_part = |name: &str| {
            let rule = format!("bash({name} *)").parse().unwrap();
            command.parts.iter().any(|words| fits_command(&rule, words) >= Fit::Indirectly)
        };
        compared += u32::from(!ran.is_empty());
        missed.extend(ran.lines().find(|name| !is_part(name)).map(|name| format!("{name} in {line:?}")));
    }
    missed.sort_by_key(String::len);
    assert!(missed.is_empty(), "bash ran programs that the gate did not see:\n{}", missed.join("\n"));
    assert!(compared > cases / 5, "only {compared} lines were understood and ran anything");
}
