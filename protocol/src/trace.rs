//! Traces: what each turn asked of a model, and what that cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, Usage, Variables};

/// The most runs in one answer to `trace.list`.
pub const MAX_RUNS_IN_PAGE: u32 = 500;

/// Selects calls to models. A run is selected when one of its calls is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TraceFilter {
    /// A model's id, with or without `provider/` before it.
    pub model: Option<String>,
    pub provider: Option<String>,
    /// A session's id, eight or more of its first characters, or part of its label.
    pub task: Option<String>,
    /// Calls that began at this time or later.
    pub since: Option<Time>,
    /// Calls that began before this time.
    pub until: Option<Time>,
}

/// What some calls add up to.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct CallTotals {
    /// Every attempt, summaries and retries included.
    pub calls: u64,
    /// Calls that gave no reply.
    pub failures: u64,
    /// The time spent in the calls.
    pub duration_ms: u64,
    pub usage: Usage,
    /// The part of the tokens, and of the cost, that no provider reported.
    pub estimated_tokens: u64,
    pub estimated_usd: f64,
    /// The part of the tokens whose rates are not known, which the cost leaves out.
    pub unpriced_tokens: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraceSummarize {
    #[serde(default)]
    pub filter: TraceFilter,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TraceSummary {
    pub runs: u64,
    #[serde(flatten)]
    pub totals: CallTotals,
    /// The distinct prefixes in the ledger, whatever the filter.
    pub objects: u64,
    pub object_bytes: u64,
    pub today: DailySpend,
    /// `tracing.enabled`.
    pub enabled: bool,
}

/// All of today's spend, traced or not, and its limits.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DailySpend {
    pub usd: f64,
    pub limit_usd: f64,
    pub unpriced_tokens: u64,
    pub limit_tokens: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraceList {
    #[serde(default)]
    pub filter: TraceFilter,
    /// Default: 50. A page holds 500 at most.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<u64>,
    /// Where to find the secrets to take out of labels. Default: the daemon's variables.
    pub env: Option<Variables>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunPage {
    pub runs: Vec<Run>,
    /// Present when there are more.
    pub next: Option<u64>,
}

/// One turn's calls.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// The turn's id.
    pub id: String,
    pub started: Time,
    /// Those of its last reply, or of its last attempt if none gave one.
    pub provider: String,
    pub model: String,
    /// The session's id.
    pub task: String,
    /// The session's name, or else its title.
    pub label: String,
    /// Provider, model and task as three folder names that are safe on any file system.
    pub folder: String,
    #[serde(flatten)]
    pub totals: CallTotals,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TraceFormat {
    /// Hugging Face's Session Trace Simple Format.
    #[default]
    Sts,
    /// One JSON document with the run's calls and every event that shaped its requests.
    Native,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraceExport {
    pub run: String,
    #[serde(default)]
    pub format: TraceFormat,
    /// The `next` of the piece before.
    pub cursor: Option<ExportCursor>,
    /// Where to find the secrets to take out. Default: the daemon's variables.
    pub env: Option<Variables>,
}

/// Where the next piece of an export begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportCursor {
    CallsAfter(u64),
    EventsAfter(u64),
}

/// Joined in order, the pieces' texts are the file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ExportPiece {
    pub text: String,
    pub next: Option<ExportCursor>,
}
