//! A broken rule, and the checks that all dialects share.

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    /// The service's own name for this error, where it has one.
    pub code: Option<&'static str>,
}

pub(super) type Checked = Result<(), Refusal>;

impl Refusal {
    pub(super) fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    pub(super) fn coded(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }
}

/// The refusal of a model that does not exist, unless it is among these.
pub(super) fn known_model(model: &str, known: &[&str]) -> Checked {
    let unknown = || Refusal::new(404, format!("The model `{model}` does not exist.")).coded("model_not_found");
    known.contains(&model).then_some(()).ok_or_else(unknown)
}

/// Returns a 400 with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::fake::Refusal::new(400, format!($($message)+)));
        }
    };
}
pub(super) use require;

/// The first field of an object that is not among these, which are separated by spaces.
pub(super) fn unknown_field<'a>(object: &'a Value, known: &str) -> Option<&'a str> {
    object.as_object()?.keys().map(String::as_str).find(|field| !known.split_whitespace().any(|it| it == *field))
}

/// Whether it matches `^[a-zA-Z0-9_-]{1,longest}$`.
pub(super) fn is_identifier(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// An array's items, or none for any other value.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string's text, or none for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
