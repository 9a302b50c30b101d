//! What a call would do, and what the owner has already allowed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Paths are absolute, with every link resolved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Read(PathBuf),
    Write(PathBuf),
    Run(Command),
}

/// A shell command line, and what could be learned from reading it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Command {
    pub text: String,
    pub access: Option<Access>,
    /// The words of each simple command in it, without their quotes. [`UNKNOWN`] stands for what the shell fills in.
    pub parts: Vec<Vec<String>>,
    /// The files that its redirections read and write.
    pub redirections: Vec<Effect>,
    /// Whether it may do more than `parts` and `redirections` say.
    pub opaque: bool,
}

/// No command line can hold this character.
pub const UNKNOWN: char = '\0';

/// More reach than a command has by default.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Network,
    Full,
}

/// A remembered yes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    /// A tool that has no effects.
    Tool(String),
    /// Reading ordinary files.
    Reads,
    ReadFile(PathBuf),
    /// Writing ordinary files under a folder.
    WritesUnder(PathBuf),
    WriteFile(PathBuf),
    /// Commands that begin with these words.
    Prefix {
        words: Vec<String>,
        access: Option<Access>,
    },
    /// One command line, to the letter.
    Command {
        text: String,
        access: Option<Access>,
    },
}
