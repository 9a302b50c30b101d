//! The proof that a call passed the gate.

use std::io;
use std::path::Path;

use super::decide::Standing;
use crate::model::{Command, Effect, files};

/// Carries the effects that were judged. Tools take their paths and commands from here, so what runs is what was allowed.
pub struct Permit {
    effects: Vec<Effect>,
    standing: Standing,
    audit: u64,
}

impl Permit {
    pub(super) fn new(effects: Vec<Effect>, standing: Standing, audit: u64) -> Self {
        Self { effects, standing, audit }
    }

    /// The number of the audit record that allowed the call.
    pub fn audit(&self) -> u64 {
        self.audit
    }

    pub fn readable(&self) -> io::Result<&Path> {
        self.path(|effect| if let Effect::Read(path) = effect { Some(path) } else { None })
    }

    pub fn writable(&self) -> io::Result<&Path> {
        self.path(|effect| if let Effect::Write(path) = effect { Some(path) } else { None })
    }

    pub fn command(&self) -> io::Result<&Command> {
        let command =
            self.effects.iter().find_map(|effect| if let Effect::Run(command) = effect { Some(command) } else { None });
        command.ok_or_else(not_covered)
    }

    /// Whether a search of the permitted folder may look at `path`, which it reached without following a link.
    pub fn reaches(&self, path: &Path) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Read(root) if self.standing.may_search(root, path)))
    }

    fn path<'a>(&'a self, pick: impl Fn(&'a Effect) -> Option<&'a std::path::PathBuf>) -> io::Result<&'a Path> {
        let path = self.effects.iter().find_map(pick).ok_or_else(not_covered)?;
        // A question can stay open for minutes, in which a folder on the way could become a link.
        if files::resolve(path)? == *path {
            Ok(path)
        } else {
            Err(io::Error::other("it became a link after it was allowed"))
        }
    }
}

fn not_covered() -> io::Error {
    io::Error::other("the permit does not cover this")
}
