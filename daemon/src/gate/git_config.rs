//! The little that the sandbox must know of a git config. Asking git would cost more than the whole sandbox.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const MAX_BYTES: usize = 1 << 20;

/// What `init`, `clone`, `remote add` and naming an author write. None of these names a program or another file.
const INERT: &[&str] = &[
    "core.repositoryformatversion",
    "core.filemode",
    "core.bare",
    "core.logallrefupdates",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "core.autocrlf",
    "core.worktree",
    "extensions.objectformat",
    "extensions.refstorage",
    "init.defaultbranch",
    "commit.gpgsign",
    "pull.rebase",
    "user.name",
    "user.email",
    "remote.url",
    "remote.fetch",
    "remote.tagopt",
    "branch.remote",
    "branch.merge",
    "submodule.url",
    "submodule.active",
];

/// A small regular file's text. A command may have left a pipe or an endless file in its place.
pub fn read(path: &Path) -> Option<String> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES as u64)?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Each setting as `section.key` in lower case, without its subsection, and its value.
pub fn settings(text: &str) -> Vec<(String, String)> {
    let (mut section, mut found) = ("", Vec::new());
    for line in text.lines() {
        let mut rest = line.trim();
        while let Some(header) = rest.strip_prefix('[') {
            section = header.split([']', ' ', '\t', '.']).next().unwrap_or_default();
            rest = split_unquoted(header, &[']']).1.trim();
        }
        let setting = split_unquoted(rest, &['#', ';']).0;
        if !setting.is_empty() {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            found.push((format!("{section}.{}", key.trim()).to_ascii_lowercase(), value.trim().replace('"', "")));
        }
    }
    found
}

fn split_unquoted<'a>(text: &'a str, marks: &[char]) -> (&'a str, &'a str) {
    let mut is_quoted = false;
    let is_mark = |next: char| {
        is_quoted ^= next == '"';
        !is_quoted && marks.contains(&next)
    };
    text.split_once(is_mark).unwrap_or((text, ""))
}

/// Whether this config surely makes git run nothing. Escapes could make git read it differently, so they count against it.
pub fn is_inert(text: &str) -> bool {
    !text.contains('\\') && settings(text).iter().all(|(key, _)| INERT.contains(&key.as_str()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn settings_are_found_however_they_are_written() {
        let text = "# note\n[Core] hooksPath = \"my #hooks\" ; why\n[includeIf \"gitdir:a]b\"]\n\tpath=x\n[core]\nbare";
        let expected = [("core.hookspath", "my #hooks"), ("includeif.path", "x"), ("core.bare", "")];
        assert_eq!(settings(text), expected.map(|(key, value)| (key.to_owned(), value.to_owned())));
    }

    #[test]
    fn only_known_settings_are_inert() {
        assert!(is_inert("[core]\n\tbare = false\n[remote \"origin\"]\n\turl = ../up\n"));
        for text in ["[core]fsmonitor=x", "[user][alias]name=!x", "[alias \"]#\"]name=!x", "[user]\nname=\\\n[a]"] {
            assert!(!is_inert(text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn nothing_before_a_program_makes_it_inert(before in r#"[\[\]";#=\\ a-z.é\n]{0,40}"#) {
            let text = format!("{before}\n[core]\nfsmonitor = x\n");
            prop_assert!(!is_inert(&text));
        }
    }
}
