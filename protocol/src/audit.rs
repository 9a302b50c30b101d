//! The record of what the gate decided and what ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallOutcome, Class, Label, Time, Verdict};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditSubscribe {
    /// Replay after this sequence number. Default: from the start.
    #[serde(default)]
    pub after: u64,
}

/// A call has a record for each decision about it, and one more for its outcome if it ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditRecord {
    pub seq: u64,
    pub time: Time,
    pub session: String,
    pub agent: String,
    pub person: String,
    pub call: String,
    pub tool: String,
    pub class: Class,
    /// The command or path.
    pub input: String,
    pub decision: Verdict,
    pub reason: String,
    /// Who answered, if the gate asked.
    pub approver: Option<String>,
    pub ran: bool,
    pub outcome: Option<CallOutcome>,
    pub labels: Vec<Label>,
    /// SHA-256 over this record and the hash of the one before it.
    pub hash: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditHead {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditPlace {
    /// The newest record's sequence number, or 0.
    pub seq: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditVerify {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditVerdict {
    /// How many records, from the first, are intact.
    pub records: u64,
    /// The hash of the last of those.
    pub head: String,
    /// What is wrong with the next one.
    pub problem: Option<String>,
}
