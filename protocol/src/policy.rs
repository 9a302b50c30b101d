//! Asking what the gate would decide, and what it remembers.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Class, Covers, Label, Mode, Permission, Time, Variables, Verdict};

/// The fields after `arguments` mean what they mean in `turn.start`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyExplain {
    pub tool: String,
    pub arguments: serde_json::Map<String, serde_json::Value>,
    /// An existing session, whose labels and grants then count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permission: Option<Permission>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub internet: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<Variables>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub decision: Verdict,
    /// The rule, setting or label that decided it.
    pub reason: String,
    pub class: Class,
    pub labels: Vec<Label>,
    /// For a question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covers: Option<Covers>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyGrants {}

/// A remembered answer.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GrantEntry {
    pub id: u64,
    pub allows: String,
    pub project: PathBuf,
    /// The one session that it holds in, if it does not hold in all.
    pub session: Option<String>,
    /// Whether it was given after a page or attachment had been seen, and so holds then too.
    pub when_untrusted: bool,
    pub created: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyRevoke {
    pub id: u64,
}
