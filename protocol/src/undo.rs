//! Taking back what a turn changed.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Takes the newest turn that changed files and is not undone yet: of `session`, or else of the project that holds `cwd`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TurnUndo {
    /// A name or id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// Only say what would happen.
    #[serde(default)]
    pub preview: bool,
    /// The turn that a preview named. If another is the newest by now, nothing is done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Undone {
    pub turn: String,
    pub project: PathBuf,
    /// Files that have their earlier content again. Paths inside the project are relative to it.
    pub restored: Vec<PathBuf>,
    /// Files that the turn had made.
    pub removed: Vec<PathBuf>,
    pub left: Vec<LeftAlone>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LeftAlone {
    pub path: PathBuf,
    pub reason: String,
}
