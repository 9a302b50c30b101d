//! Files that run by themselves and did not exist when a command began.
//!
//! The kernel cannot guard a name that is not there, and a placeholder would litter the project. So a new one is renamed
//! when the command ends, to a name that nothing runs.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::layout::{and_target, children, exists, is_in_any};
use crate::config::ProjectConfig;
use crate::gate::{Confinement, SelfRunning, git_config, linked_git_folders};

/// Looks over the project for as long as any sandboxed command of a turn has a process left.
#[derive(Default)]
pub struct Watch {
    watched: Option<Confinement>,
    running: usize,
    /// A command with no sandbox is running, and may make what it likes.
    is_paused: bool,
    known: BTreeSet<PathBuf>,
    /// What the gate let a tool write meanwhile.
    permitted: Vec<PathBuf>,
    notes: Vec<String>,
}

impl Watch {
    pub fn command_starts(&mut self, confinement: Option<&Confinement>) {
        self.sweep();
        self.is_paused = confinement.is_none();
        self.running += usize::from(!self.is_paused);
        if let (None, Some(confinement)) = (&self.watched, confinement) {
            self.known = present(confinement, |_| true);
            self.watched = Some(confinement.clone());
        }
    }

    /// A sandboxed command's last process has gone.
    pub fn command_is_gone(&mut self) {
        self.sweep();
        self.running -= 1;
        if self.running == 0 {
            self.watched = None;
            self.permitted.clear();
        }
    }

    pub fn permit(&mut self, path: &Path) {
        self.permitted.extend(self.watched.as_ref().map(|_| path.into()));
    }

    /// A line for each file that was set aside since the last call. Call it when a shell has ended.
    pub fn take_notes(&mut self) -> Vec<String> {
        self.sweep();
        self.is_paused = false;
        std::mem::take(&mut self.notes)
    }

    fn sweep(&mut self) {
        let Some(confinement) = &self.watched else { return };
        let present = present(confinement, |link| self.is_paused || self.known.contains(link));
        let mut kept = BTreeSet::new();
        for path in present {
            let is_permitted = || self.is_paused || self.permitted.iter().any(|permitted| permitted.starts_with(&path));
            if self.known.contains(&path) || is_permitted() {
                kept.insert(path);
            } else if !is_inert(&path) && exists(&path) {
                let show = |path: &Path| tomo_protocol::text::one_line(&confinement.places.show(path), 120);
                let outcome = match set_aside(&path) {
                    Ok(aside) => format!("it was renamed to {}", show(&aside)),
                    Err(error) => format!("it could not be renamed ({error}), so look at it before anything runs it"),
                };
                self.notes.push(format!("a sandboxed command may not make {}: {outcome}", show(&path)));
            }
        }
        self.known = kept;
    }
}

/// What exists of all that a command may not make, and what those links lead to that `is_followed` picks.
fn present(confinement: &Confinement, is_followed: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let Confinement { places, hidden, read_only, .. } = confinement;
    let trees = [vec![places.project.clone()], linked_git_folders(&places.project)].concat();
    let candidates = SelfRunning::at_the_top(places).paths.into_iter().chain([&hidden[..], read_only].concat());
    let mut present = BTreeSet::new();
    for mut ends in candidates.filter(|path| exists(path)).map(|path| and_target(&path)) {
        if !ends.first().is_some_and(|link| is_followed(link)) {
            ends.truncate(1);
        }
        for path in ends {
            if path.ends_with("hooks") && path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                present.extend(children(&path).filter(|hook| hook.extension().is_none_or(|it| it != "sample")));
            } else if exists(&path) {
                present.insert(path);
            }
        }
    }
    if exists(&ProjectConfig::path_in(&places.project)) {
        // A repository on the way down would be the next turn's project, and that one has none of this one's deny rules.
        let below = places.cwd.ancestors().take_while(|folder| *folder != places.project);
        present.extend(below.map(|folder| folder.join(".git")).filter(|path| exists(path)));
    }
    present.retain(|path| is_in_any(path, &trees) && !trees.contains(path));
    present
}

/// What `git init`, `git worktree add` and `git submodule add` leave behind, and what was already set aside.
fn is_inert(path: &Path) -> bool {
    // Through a second name, a later command could change it.
    let has_one_name = path.symlink_metadata().is_ok_and(|found| found.is_file() && found.nlink() == 1);
    let is_gits = has_one_name && path.parent().is_some_and(|folder| folder.join("HEAD").exists());
    let text = || git_config::read(path);
    match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "config" | "config.worktree" if is_gits => text().is_some_and(|text| git_config::is_inert(&text)),
        "commondir" if is_gits => {
            path.ancestors().nth(2).is_some_and(|all| all.ends_with("worktrees"))
                && text().is_some_and(|text| text == "../..\n")
        }
        name => name.ends_with(".blocked"),
    }
}

fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let mut aside = path.with_added_extension("blocked");
    while exists(&aside) {
        aside.add_extension("blocked");
    }
    if let (Err(error), Some(folder)) = (fs::rename(path, &aside), path.parent()) {
        // The command may have closed the folder behind it.
        let mode = folder.metadata()?.permissions().mode() | 0o700;
        fs::set_permissions(folder, Permissions::from_mode(mode)).map_err(|_| error)?;
        fs::rename(path, &aside)?;
    }
    Ok(aside)
}
