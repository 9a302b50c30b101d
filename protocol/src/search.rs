//! Finding what was said in sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Time;

pub const MAX_QUERY_BYTES: usize = 2000;
pub const DEFAULT_HITS: u32 = 20;
pub const MAX_HITS: u32 = 1000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionSearch {
    /// Any text. A message must have every word; quotes make a phrase, and `*` after a word allows any ending.
    pub query: String,
    /// 1 to 1,000. Default: 20.
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SearchHit {
    /// The session's id.
    pub session: String,
    pub name: Option<String>,
    /// The message's sequence number in its session.
    pub seq: u64,
    pub time: Time,
    pub speaker: Speaker,
    /// The words around the match, on one line.
    pub snippet: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}
