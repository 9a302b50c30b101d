//! Stored secrets. No method returns a value.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Fault, Place, Variables};

pub const MAX_SECRET_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretSet {
    /// The variable that it stands in for.
    pub name: String,
    /// White space around it is dropped.
    pub value: String,
    #[serde(default)]
    pub place: Place,
    /// Where to find the session bus. Default: the daemon's environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<Variables>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretList {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretRemove {
    pub name: String,
    /// Stop using it even if the keyring cannot be made to erase it.
    #[serde(default)]
    pub forget: bool,
    /// As in `secret.set`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<Variables>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SecretEntry {
    pub name: String,
    pub place: Place,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SecretChanged {
    /// Why the keyring still holds a value that is no longer used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_behind: Option<String>,
}

/// The refusal does not repeat the name, which may be a key typed in the wrong place.
pub fn check_secret_name(name: &str) -> Result<(), Fault> {
    let is_variable = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_variable && name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    Err(Code::Invalid.because(format!(
        "a secret is named as a variable is, such as OPENAI_API_KEY: up to {MAX_NAME_BYTES} letters, digits and \
         underscores, with no digit first"
    )))
}
