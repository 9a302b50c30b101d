//! Asking a server which models it has, how large their windows are, and whether they call tools.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::presets::Quirk;
use super::{Model, ProviderError, Providers, known};
use crate::net::Net;

const LIMIT: Duration = Duration::from_secs(5);
/// A local server can be restarted with another window at any time.
const FRESH: Duration = Duration::from_secs(10 * 60);
const MAX_REMEMBERED: usize = 256;
/// A prompt shorter than this fits any model, so nobody need be asked.
const SAFE_TOKENS: u64 = 1500;
/// Ollama sets aside memory for the whole window, so a model's trained maximum is rarely affordable.
const OLLAMA_WINDOW: u64 = 32_768;

pub struct Listed {
    pub id: String,
    pub window: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Facts {
    window: Option<u64>,
    has_tools: bool,
    needs_responses: bool,
    learned: Instant,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Listing {
    Usual { data: Vec<Value> },
    Ollama { models: Vec<Value> },
    Bare(Vec<Value>),
}

impl Model {
    /// The server's chat models. It costs nothing, and shows whether the key is good.
    pub async fn list(&self, net: &Net, limit: Duration) -> Result<Vec<Listed>, ProviderError> {
        let Some(server) = self.server() else {
            return Ok(vec![Listed { id: super::embedded::DEFAULT_MODEL.into(), window: None }]);
        };
        if server.quirk == Some(Quirk::OpenRouter) {
            // Its list is public, so it would not show a bad key.
            self.fetch::<Value>(net, "key", None, limit).await?;
        }
        let (Listing::Usual { data: entries } | Listing::Ollama { models: entries } | Listing::Bare(entries)) =
            self.fetch(net, server.dialect.paths().1, None, limit).await?;
        // These two list a model's trained maximum, and tell the window in effect elsewhere.
        let details = match server.quirk {
            Some(Quirk::LmStudio) => self.fetch(net, "/api/v1/models", None, limit).await.unwrap_or_default(),
            _ if entries.iter().any(|entry| entry["owned_by"] == "llamacpp") => {
                self.fetch(net, "/props", None, limit).await.unwrap_or_default()
            }
            _ => Value::Null,
        };
        let listed = entries.iter().filter_map(|entry| {
            let id = entry["id"].as_str().or(entry["name"].as_str())?;
            let id = id.strip_prefix("models/").filter(|_| server.quirk == Some(Quirk::Gemini)).unwrap_or(id);
            let loaded = details["models"]
                .as_array()
                .and_then(|models| models.iter().find(|model| model["key"] == id))
                .unwrap_or(&Value::Null);
            let stated =
                ["max_model_len", "max_input_tokens", "context_window", "context_length", "max_context_length"]
                    .map(|field| &entry[field]);
            let in_effect = [
                &details["default_generation_settings"]["n_ctx"],
                &loaded["loaded_instances"][0]["config"]["context_length"],
            ];
            let window = in_effect.into_iter().chain(stated).filter_map(Value::as_u64).find(|window| *window > 0);
            let window =
                window.or(entry["details"]["context_length"].as_u64().map(|trained| trained.min(OLLAMA_WINDOW)));
            let is_for_chat = !["embed", "rerank", "whisper", "tts", "dall-e", "moderation"]
                .iter()
                .any(|word| id.to_lowercase().contains(word))
                && entry["lifecycle"] != "retired"
                && loaded["type"] != "embedding";
            is_for_chat.then(|| Listed {
                id: id.into(),
                window: window.or_else(|| Some(known::lookup(id).filter(|_| !server.is_local)?.0)),
            })
        });
        Ok(listed.collect())
    }

    async fn discover(&self, net: &Net) -> Option<(Option<u64>, bool)> {
        self.server()?;
        if !self.is_ollama() {
            let listed = self.list(net, LIMIT).await.unwrap_or_default();
            // A server with one model answers to any name.
            return Some((
                listed
                    .iter()
                    .find(|listed| listed.id == self.name.id)
                    .or(listed.first().filter(|_| listed.len() == 1))
                    .and_then(|listed| listed.window),
                true,
            ));
        }
        let shown: Value =
            self.fetch(net, "api/show", Some(json!({"model": self.name.id}).to_string().into()), LIMIT).await.ok()?;
        let trained = shown["model_info"]
            .as_object()
            .and_then(|info| info.iter().find(|(key, _)| key.ends_with(".context_length"))?.1.as_u64());
        let has_tools = shown["capabilities"]
            .as_array()
            .is_none_or(|capabilities| capabilities.iter().any(|capability| capability == "tools"));
        Some((trained, has_tools))
    }

    /// It holds the configured window, so that raising that takes effect at once.
    fn fact_key(&self) -> String {
        format!("{} {} {:?}", self.address(), self.name, self.entry.context_window)
    }

    /// The window that a request to Ollama asks for, which is therefore the one to budget on.
    pub(super) fn ollama_window(&self) -> u64 {
        self.window.unwrap_or(OLLAMA_WINDOW)
    }
}

impl Providers {
    /// Fills in what is known about a model, asking its server if a prompt of `tokens` makes that matter.
    pub async fn inspect(&self, model: &mut Model, tokens: u64) {
        if model.is_ollama() {
            model.window = Some(model.ollama_window());
        }
        let mut facts =
            self.facts.lock().get(&model.fact_key()).copied().filter(|facts| facts.learned.elapsed() < FRESH);
        if facts.is_none() && (model.is_ollama() || model.window.is_none() && tokens > SAFE_TOKENS) {
            let found = Box::pin(model.discover(&self.net)).await;
            facts = found.map(|(window, has_tools)| self.remember(model, window, has_tools));
        }
        if let Some(facts) = facts {
            model.window = facts.window.into_iter().chain(model.window).min();
            model.has_tools &= facts.has_tools;
            if facts.needs_responses {
                model.switch_to_responses();
            }
        }
    }

    /// Keeps the bound that a refusal has put on a model's window.
    pub fn learn_window(&self, model: &mut Model, at_most: u64) {
        // Ollama's window is whatever the request asks for, so a smaller one would only fit worse.
        if !model.is_ollama() {
            model.window = Some(model.window.map_or(at_most, |window| window.min(at_most)));
            self.learn(model);
        }
    }

    /// Keeps what a provider's refusal has shown about a model, for the turns that follow.
    pub fn learn(&self, model: &Model) {
        self.remember(model, model.window, model.has_tools);
    }

    fn remember(&self, model: &Model, window: Option<u64>, has_tools: bool) -> Facts {
        let facts = Facts { window, has_tools, needs_responses: model.needs_responses, learned: Instant::now() };
        let mut all = self.facts.lock();
        if all.len() >= MAX_REMEMBERED {
            all.clear();
        }
        all.insert(model.fact_key(), facts);
        facts
    }
}
