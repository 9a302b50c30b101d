//! The providers that need no entry in the config.

use crate::config::Dialect::{self, Anthropic, Ollama, Openai, OpenaiResponses};

pub struct Preset {
    pub name: &'static str,
    pub dialect: Dialect,
    pub base_url: &'static str,
    /// The model to use when its key is all that is set.
    pub default_model: Option<&'static str>,
    pub(super) quirk: Option<Quirk>,
}

/// How a server departs from OpenAI's Chat Completions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quirk {
    /// Wants `reasoning_content` on every assistant message.
    DeepSeek,
    /// Wants a thought signature on calls, even on those that it did not make.
    Gemini,
    /// Refuses `stream_options`, call ids other than nine letters and digits, and a user message right after a result.
    Mistral,
    /// Caches Anthropic's models only when asked to.
    OpenRouter,
    /// Takes no tools.
    Perplexity,
    /// Tells a loaded model's window only through its own API.
    LmStudio,
}

const fn preset(
    name: &'static str,
    dialect: Dialect,
    base_url: &'static str,
    default_model: Option<&'static str>,
    quirk: Option<Quirk>,
) -> Preset {
    Preset { name, dialect, base_url, default_model, quirk }
}

/// In the order in which they are tried when no model is named.
#[rustfmt::skip]
pub const PRESETS: &[Preset] = &[
    preset("anthropic", Anthropic, "https://api.anthropic.com", Some("claude-fable-5"), None),
    preset("openai", OpenaiResponses, "https://api.openai.com/v1", Some("gpt-6.2-sol"), None),
    preset("gemini", Openai, "https://generativelanguage.googleapis.com/v1beta/openai", Some("gemini-flash-latest"), Some(Quirk::Gemini)),
    preset("openrouter", Openai, "https://openrouter.ai/api/v1", Some("openrouter/auto"), Some(Quirk::OpenRouter)),
    preset("groq", Openai, "https://api.groq.com/openai/v1", Some("openai/gpt-oss-120b"), None),
    preset("together", Openai, "https://api.together.ai/v1", Some("openai/gpt-oss-120b"), None),
    preset("xai", Openai, "https://api.x.ai/v1", Some("grok-4.7"), None),
    preset("mistral", Openai, "https://api.mistral.ai/v1", Some("mistral-large-latest"), Some(Quirk::Mistral)),
    preset("deepseek", Openai, "https://api.deepseek.com", Some("deepseek-flash"), Some(Quirk::DeepSeek)),
    preset("fireworks", Openai, "https://api.fireworks.ai/inference/v1", Some("accounts/fireworks/models/gpt-oss-120b"), None),
    preset("perplexity", Openai, "https://api.perplexity.ai", Some("sonar"), Some(Quirk::Perplexity)),
    preset("llamacpp", Openai, "http://127.0.0.1:8080/v1", None, None),
    preset("ollama", Ollama, "http://127.0.0.1:11434", None, None),
    preset("lmstudio", Openai, "http://127.0.0.1:1234/v1", None, Some(Quirk::LmStudio)),
    preset("vllm", Openai, "http://127.0.0.1:8000/v1", None, None),
];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }

    /// Local servers need no key, and are asked which models they have.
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
