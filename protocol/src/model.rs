//! Which providers and models a caller could use.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Hosting, KeySource, Variables};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelList {
    /// Ask this provider alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// A folder in the project whose config counts too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// As in `turn.start`. A key can be tried here without storing it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<Variables>,
}

/// The fields mean what they mean in `model.list`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelDefault {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<Variables>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderList {
    /// As in `turn.start`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<Variables>,
}

/// A provider that could be set up.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub name: String,
    pub hosting: Hosting,
    /// The variable, or stored secret, that its key is read from.
    pub key_variable: Option<String>,
    /// Where its key is now, if it has one.
    pub key_source: Option<KeySource>,
    /// The model to try first, as `turn.start` takes it.
    pub suggested: Option<String>,
}

/// What one provider answered.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub provider: String,
    pub models: Vec<ListedModel>,
    /// Why it gave no list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether the error is that it rejected the key.
    #[serde(default)]
    pub bad_key: bool,
    /// It has no list to ask for, so neither `models` nor the key has been checked.
    #[serde(default)]
    pub unchecked: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListedModel {
    /// As `turn.start` takes it.
    pub name: String,
    /// In tokens.
    pub context_window: Option<u64>,
    /// Whether a turn that names no model gets this one.
    pub default: bool,
}
