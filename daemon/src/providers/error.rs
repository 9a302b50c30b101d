//! What went wrong with a provider, sorted by what can be done about it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;
use tomo_protocol::text;

use super::Model;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unreachable,
    BadKey,
    NoCredit,
    /// Rate-limited, overloaded or failing for now.
    Busy,
    NotFound,
    /// The conversation does not fit the model's window, whose size the provider may have named.
    Overflow(Option<u64>),
    /// Signed reasoning in the history is no longer accepted.
    StaleReasoning,
    /// An image in the history is not accepted.
    BadImage,
    NoTools,
    /// The model calls tools only through the Responses API.
    NeedsResponses,
    Rejected,
    /// The stream ended or fell silent before the reply was whole.
    Cut,
    Empty,
    NotTheProtocol,
    /// The embedded model could not be fetched, loaded or run.
    Embedded,
}

impl Kind {
    /// Whether the same conversation might be accepted as shorter, plain text.
    pub fn is_about_the_history(self) -> bool {
        matches!(self, Self::Overflow(_) | Self::StaleReasoning | Self::BadImage)
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{problem}; {fix}")]
pub struct ProviderError {
    pub kind: Kind,
    /// What happened, without the fix.
    pub problem: String,
    pub fix: String,
    /// Whether the same request may succeed later.
    pub(super) may_pass: bool,
    pub(super) retry_after: Option<Duration>,
}

/// An error in a server's own words.
#[derive(Debug, Default)]
pub(super) struct Reported {
    status: Option<u16>,
    /// Its type and codes, joined.
    codes: String,
    message: String,
    window: Option<u64>,
}

/// A provider that asks for a longer wait than this is not waited for.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(120);

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit_balance",
    "credit balance",
    "spend_limit",
    "usage_limit",
    "usage limits",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "prompt is too long",
    "maximum context length",
    "context window",
    "than the context length",
    "exceeds the context length",
    "available context size",
    "exceeds the maximum number of tokens",
];
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "--enable-auto-tool-choice",
    "--jinja",
    "support tool use",
    "tool calling is not supported",
];

impl Reported {
    /// Reads the value of an `error` field, which servers shape in many ways.
    pub fn from_value(error: &Value) -> Self {
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]];
        let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
        let message = error["metadata"]["raw"]
            .as_str()
            .map_or_else(|| message.clone(), |upstream| format!("{message}: {upstream}"));
        let number_after = |phrase| message.split_once(phrase)?.1.split(' ').next()?.parse().ok();
        Self {
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()),
            codes: codes.iter().filter_map(|code| code.as_str()).collect::<Vec<_>>().join(" "),
            window: error["n_ctx"]
                .as_u64()
                .or_else(|| ["maximum context length is ", "tokens > "].into_iter().find_map(number_after)),
            message,
        }
    }

    /// Reads a whole body, if it is JSON with an error in it.
    pub fn from_json(body: &[u8]) -> Option<Self> {
        let body: Value = serde_json::from_slice(body).ok()?;
        let body = body.get(0).unwrap_or(&body);
        body.get("error").or(body.get("message").map(|_| body)).filter(|error| !error.is_null()).map(Self::from_value)
    }

    pub fn from_response(status: u16, body: &[u8]) -> Self {
        let plain = || Self { message: String::from_utf8_lossy(body).into_owned(), ..Self::default() };
        Self { status: Some(status), ..Self::from_json(body).unwrap_or_else(plain) }
    }

    fn kind(&self) -> Kind {
        let words = format!("{} {}", self.codes, self.message).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        // An error inside a stream has no status, only a type.
        let implied = [("authentication_error", 401), ("invalid_api_key", 401), ("invalid_", 400), ("not_found", 404)];
        match self
            .status
            .or_else(|| implied.iter().find(|(code, _)| self.codes.contains(code)).map(|(_, status)| *status))
        {
            Some(401) => Kind::BadKey,
            Some(402) => Kind::NoCredit,
            _ if says(NO_CREDIT) => Kind::NoCredit,
            Some(408 | 409 | 429) => Kind::Busy,
            Some(413) => Kind::Overflow(None),
            _ if says(OVERFLOW) => Kind::Overflow(self.window),
            Some(400 | 404) if says(&["v1/responses", "function tools with reasoning_effort"]) => Kind::NeedsResponses,
            _ if says(NO_TOOLS) => Kind::NoTools,
            Some(403) if says(&["key", "auth"]) => Kind::BadKey,
            Some(400) if says(&["api key", "api_key"]) => Kind::BadKey,
            Some(400) if says(&["thinking"]) && says(&["signature", "block", "modified"]) => Kind::StaleReasoning,
            Some(400 | 404)
                if says(&[
                    "encrypted content",
                    "encrypted_content",
                    "items are not persisted",
                    "of type 'reasoning'",
                ]) =>
            {
                Kind::StaleReasoning
            }
            Some(400 | 404 | 422 | 500) if says(&["image", "multimodal"]) => Kind::BadImage,
            Some(300..400) => Kind::NotTheProtocol,
            Some(404) => Kind::NotFound,
            Some(400..500) => Kind::Rejected,
            _ => Kind::Busy,
        }
    }
}

impl ProviderError {
    /// Takes the provider's word on whether and when to try again. No header makes a bad key or a spent balance worth it.
    pub(super) fn advised_by(mut self, headers: &HeaderMap) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let seconds = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
        let until = || {
            Some(
                (chrono::DateTime::parse_from_rfc2822(header("retry-after")?).ok()?.to_utc() - chrono::Utc::now())
                    .to_std()
                    .unwrap_or_default(),
            )
        };
        self.retry_after = seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(until);
        if matches!(self.kind, Kind::Busy | Kind::Rejected) {
            self.may_pass = header("x-should-retry").and_then(|word| word.parse().ok()).unwrap_or(self.may_pass);
        }
        if let Some(wait) = self.retry_after.filter(|wait| self.may_pass && *wait > LONGEST_ASKED_WAIT) {
            self.problem += &format!(" and asks for a wait of {} s", wait.as_secs());
            self.may_pass = false;
        }
        self
    }
}

impl Model {
    pub(super) fn reported(&self, reported: &Reported) -> ProviderError {
        let status = reported.status.map(|status| format!("HTTP {status}: ")).unwrap_or_default();
        self.error(reported.kind(), &format!("{status}{}", reported.message))
    }

    /// The cause to give when the wait that `limit` names has run out.
    pub(super) fn timed_out(&self, limit: &str) -> String {
        format!("the time in providers.{}.timeouts.{limit} ran out", self.name.provider)
    }

    pub(super) fn error(&self, kind: Kind, cause: &str) -> ProviderError {
        let (provider, model, address) = (&self.name.provider, &self.name, self.address());
        let key = self.server().and_then(|server| server.key.as_ref());
        let cause = text::one_line(&key.map_or_else(|| cause.to_owned(), |key| key.redact(cause)), 400);
        let (again, other) = ("send a message to try again", "choose another model with -m");
        let (what, fix) = match kind {
            Kind::Unreachable => (
                format!("cannot reach {provider} at {address}"),
                "check the network, and that the server is running".into(),
            ),
            Kind::BadKey => (
                format!("{provider} rejected the key"),
                format!("run `tomo setup`, or check its variable or providers.{provider}.api_key"),
            ),
            Kind::NoCredit => (
                format!("the account at {provider} is out of credit or over its spending limit"),
                format!("top it up, or {other}"),
            ),
            Kind::Busy => (format!("{provider} is busy or failing"), format!("{again}, or set fallback_models")),
            Kind::NotFound => (
                format!("{provider} does not know {model} or this address"),
                format!("check `tomo models` and providers.{provider}.base_url"),
            ),
            Kind::Overflow(_) => (
                format!("the message is too long for {model}"),
                "send less, or choose a model with a larger window".into(),
            ),
            Kind::StaleReasoning | Kind::BadImage | Kind::NoTools | Kind::NeedsResponses | Kind::Rejected => {
                (format!("{provider} refused the request"), format!("begin a new session, or {other}"))
            }
            Kind::Cut => (format!("the reply from {provider} was cut short"), "send a message to carry on".into()),
            Kind::Empty => (format!("the reply from {model} was empty"), again.into()),
            Kind::NotTheProtocol => (
                format!("{address} did not answer as a model server does"),
                format!("check providers.{provider}.base_url and its type"),
            ),
            Kind::Embedded => (format!("{model} failed"), format!("put that right and {again}, or {other}")),
        };
        ProviderError {
            kind,
            problem: format!("{what} ({cause})"),
            fix,
            may_pass: matches!(kind, Kind::Busy | Kind::Cut),
            retry_after: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_sorted_by_what_can_be_done() {
        for (status, body, kind) in [
            (429, r#"{"error":{"message":"x","type":"insufficient_quota","code":null}}"#, Kind::NoCredit),
            (
                429,
                r#"{"error":{"type":"rate_limit_error","message":"x","details":{"error_code":"enforced_spend_limit_reached"}}}"#,
                Kind::NoCredit,
            ),
            (
                429,
                r#"{"error":{"message":"too many tokens for this context window a minute","code":"rate_limit_exceeded"}}"#,
                Kind::Busy,
            ),
            (
                400,
                r#"{"error":{"code":400,"type":"exceed_context_size_error","n_ctx":4096}}"#,
                Kind::Overflow(Some(4096)),
            ),
            (
                400,
                r#"{"error":{"message":"prompt is too long: 213462 tokens > 200000 maximum"}}"#,
                Kind::Overflow(Some(200_000)),
            ),
            (
                400,
                r#"{"error":{"message":"messages.1: Invalid `signature` in `thinking` block"}}"#,
                Kind::StaleReasoning,
            ),
            (400, r#"[{"error":{"code":400,"message":"API key not valid"}}]"#, Kind::BadKey),
            (400, r#"{"error":"tiny does not support tools"}"#, Kind::NoTools),
            (500, r#"{"error":{"message":"image input is not supported"}}"#, Kind::BadImage),
            (502, "<html>Bad gateway</html>", Kind::Busy),
            (404, "", Kind::NotFound),
        ] {
            assert_eq!(Reported::from_response(status, body.as_bytes()).kind(), kind, "{body}");
        }
    }
}
