//! The providers that need no entry in the config.

use crate::config::Dialect;

pub struct Preset {
    pub name: &'static str,
    pub dialect: Dialect,
    pub base_url: &'static str,
    /// The model to use when only the key is set. Local servers have none: they are asked.
    pub default_model: Option<&'static str>,
}

/// In the order in which they are tried when no model is named.
pub const PRESETS: &[Preset] = &[
    Preset {
        name: "anthropic",
        dialect: Dialect::Anthropic,
        base_url: "https://api.anthropic.com",
        default_model: Some("claude-fable-5"),
    },
    Preset {
        name: "openai",
        dialect: Dialect::Openai,
        base_url: "https://api.openai.com/v1",
        default_model: Some("gpt-5.5"),
    },
    Preset { name: "llamacpp", dialect: Dialect::Openai, base_url: "http://127.0.0.1:8080/v1", default_model: None },
    Preset { name: "ollama", dialect: Dialect::Openai, base_url: "http://127.0.0.1:11434/v1", default_model: None },
    Preset { name: "lmstudio", dialect: Dialect::Openai, base_url: "http://127.0.0.1:1234/v1", default_model: None },
    Preset { name: "vllm", dialect: Dialect::Openai, base_url: "http://127.0.0.1:8000/v1", default_model: None },
];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }

    pub fn is_local(&self) -> bool {
        self.default_model.is_none()
    }

    pub fn key_variable(&self) -> String {
        format!("{}_API_KEY", self.name.to_uppercase())
    }

    pub fn url_variable(&self) -> String {
        format!("{}_BASE_URL", self.name.to_uppercase())
    }
}
