//! What went wrong with a provider, sorted by what can be done about it.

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
    /// The conversation does not fit the model's window.
    Overflow,
    /// Signed reasoning in the history is no longer accepted.
    StaleReasoning,
    /// An image in the history is not accepted.
    BadImage,
    Rejected,
    /// The stream ended or fell silent before the reply was whole.
    Cut,
    NotTheProtocol,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub kind: Kind,
    message: String,
}

/// An error in a server's own words.
#[derive(Debug, Default)]
pub(super) struct Reported {
    status: Option<u16>,
    /// Its type and codes, joined.
    codes: String,
    message: String,
}

const NO_CREDIT: &[&str] =
    &["insufficient_quota", "billing_error", "credit_balance", "credit balance", "spend_limit", "usage_limit"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "prompt is too long",
    "maximum context length",
    "context window",
    "than the context length",
    "available context size",
];

impl Reported {
    /// Reads the value of an `error` field, which servers shape in many ways.
    pub fn from_value(error: &Value) -> Self {
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]];
        let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
        Self {
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()),
            codes: codes.iter().filter_map(|code| code.as_str()).collect::<Vec<_>>().join(" "),
            message: error["metadata"]["raw"]
                .as_str()
                .map_or_else(|| message.clone(), |upstream| format!("{message}: {upstream}")),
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
        match self.status {
            Some(401) => Kind::BadKey,
            Some(402) => Kind::NoCredit,
            _ if says(NO_CREDIT) => Kind::NoCredit,
            Some(408 | 409 | 429) => Kind::Busy,
            Some(413) => Kind::Overflow,
            _ if says(OVERFLOW) => Kind::Overflow,
            Some(403) if says(&["permission", "key", "auth"]) => Kind::BadKey,
            Some(400) if says(&["api key", "api_key"]) => Kind::BadKey,
            Some(400) if says(&["thinking"]) && says(&["signature", "block", "modified"]) => Kind::StaleReasoning,
            Some(400 | 404 | 422 | 500) if says(&["image", "multimodal"]) => Kind::BadImage,
            Some(300..400) => Kind::NotTheProtocol,
            Some(404) => Kind::NotFound,
            Some(400..500) => Kind::Rejected,
            _ => Kind::Busy,
        }
    }
}

impl Model {
    pub(super) fn reported(&self, reported: &Reported) -> ProviderError {
        let status = reported.status.map(|status| format!("HTTP {status}: ")).unwrap_or_default();
        self.error(reported.kind(), &format!("{status}{}", reported.message))
    }

    pub(super) fn error(&self, kind: Kind, cause: &str) -> ProviderError {
        let (provider, model, address) = (&self.name.provider, &self.name, self.address());
        let cause = text::one_line(&self.key.as_ref().map_or_else(|| cause.to_owned(), |key| key.redact(cause)), 400);
        let message = match kind {
            Kind::Unreachable => format!(
                "cannot reach {provider} at {address} ({cause}); check the network, and that the server is running"
            ),
            Kind::BadKey => {
                format!("{provider} rejected the key ({cause}); check its variable, or providers.{provider}.api_key")
            }
            Kind::NoCredit => format!(
                "the account at {provider} is out of credit or over its spending limit ({cause}); top it up, or choose another model with -m"
            ),
            Kind::Busy => format!("{provider} is busy or failing ({cause}); send a message to try again"),
            Kind::NotFound => format!(
                "{provider} does not know {model} or this address ({cause}); check the model's name and providers.{provider}.base_url"
            ),
            Kind::Overflow => format!(
                "the message is too long for {model} ({cause}); send less, or choose a model with a larger window"
            ),
            Kind::StaleReasoning | Kind::BadImage | Kind::Rejected => {
                format!("{provider} refused the request ({cause})")
            }
            Kind::Cut => format!("the reply from {provider} was cut short ({cause}); send a message to carry on"),
            Kind::NotTheProtocol => format!(
                "{address} did not answer as a model server does ({cause}); check providers.{provider}.base_url and its type"
            ),
        };
        ProviderError { kind, message }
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
            (400, r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#, Kind::Overflow),
            (
                400,
                r#"{"error":{"message":"messages.1: Invalid `signature` in `thinking` block"}}"#,
                Kind::StaleReasoning,
            ),
            (400, r#"[{"error":{"code":400,"message":"API key not valid"}}]"#, Kind::BadKey),
            (500, r#"{"error":{"message":"image input is not supported"}}"#, Kind::BadImage),
            (502, "<html>Bad gateway</html>", Kind::Busy),
            (404, "", Kind::NotFound),
        ] {
            assert_eq!(Reported::from_response(status, body.as_bytes()).kind(), kind, "{body}");
        }
    }
}
