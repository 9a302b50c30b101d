//! The gate's questions and the owner's answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Class, Decision, Time};

/// A question about one exact call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: String,
    pub session: String,
    pub call: String,
    pub tool: String,
    pub class: Class,
    /// The path, command or pattern, on one line.
    pub summary: String,
    /// The whole command, or the change as a unified diff.
    pub detail: String,
    /// Why the gate asks.
    pub reason: String,
    pub covers: Covers,
    /// When silence becomes a no.
    pub expires: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalList {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalResolve {
    pub id: String,
    pub decision: Decision,
    /// With `deny`, what to tell the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What an answer would go on allowing, for a person to read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Covers {
    /// In this session. An answer of `always` grants this too.
    pub session: String,
    /// In every session in this project.
    pub always: String,
}
