//! From a name, the config and a caller's variables to a model.

use std::time::Duration;

use futures_util::future::join_all;
use url::Url;

use super::presets::{PRESETS, Preset};
use super::{Model, Provider, anthropic, openai};
use crate::config::{Config, ConfigError, Dialect, ProviderConfig};
use crate::model::{Env, ModelName, Secret, suggestion};
use crate::net::Net;

/// A server on this machine that takes longer than this to list its models is passed over.
const PROBE_LIMIT: Duration = Duration::from_secs(2);

const NO_MODEL: &str = "no model is set up. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, start a local server (llama.cpp, Ollama, LM Studio \
    or vLLM), or run `tomo onboard` and name a `default_model` in the config";

pub struct Choice {
    pub model: Model,
    /// Whether nobody named it, so that the user should be told.
    pub is_guess: bool,
}

/// The model that was `asked` for; else the config's; else one whose key is set; else one that a local server offers.
pub async fn choose(asked: Option<&str>, config: &Config, env: &Env, net: &Net) -> Result<Choice, ConfigError> {
    let named = match (asked, &config.default_model) {
        (Some(name), _) => Some(name.to_owned()),
        (None, Some(name)) => Some(name.expand(env, "default_model")?),
        (None, None) => None,
    };
    if let Some(name) = named {
        let Some((provider, id)) = name.split_once('/').filter(|(provider, id)| !provider.is_empty() && !id.is_empty())
        else {
            return Err(ConfigError(format!(
                "`{name}` is not a model's name; write provider/model, such as anthropic/claude-fable-5"
            )));
        };
        return Ok(Choice { model: reach(provider, id, config, env)?, is_guess: false });
    }
    let has_key = |preset: &Preset| {
        env.get(&preset.key_variable()).is_some()
            || config.providers.get(preset.name).is_some_and(|entry| entry.api_key.is_some())
    };
    if let Some((provider, id)) =
        PRESETS.iter().filter(|preset| has_key(preset)).find_map(|preset| Some((preset.name, preset.default_model?)))
    {
        return Ok(Choice { model: reach(provider, id, config, env)?, is_guess: true });
    }
    let configured = config.providers.keys().map(String::as_str);
    let local = PRESETS.iter().filter(|preset| preset.is_local()).map(|preset| preset.name);
    let servers: Vec<_> =
        configured.chain(local).filter_map(|provider| reach(provider, "", config, env).ok()).collect();
    let offers = join_all(servers.into_iter().map(|server| offer(server, net))).await;
    offers
        .into_iter()
        .flatten()
        .next()
        .map(|model| Choice { model, is_guess: true })
        .ok_or_else(|| ConfigError(NO_MODEL.into()))
}

/// The first chat model of a server that is local, or that the owner put in a local preset's place.
async fn offer(mut server: Model, net: &Net) -> Option<Model> {
    if !crate::net::is_loopback(&server.base_url) && !Preset::named(&server.name.provider).is_some_and(Preset::is_local)
    {
        return None;
    }
    let ids = server.list(net, PROBE_LIMIT).await.ok()?;
    server.name.id = ids.into_iter().find(|id| !id.to_lowercase().contains("embed"))?;
    Some(server)
}

fn reach(provider: &str, id: &str, config: &Config, env: &Env) -> Result<Model, ConfigError> {
    let (preset, no_entry) = (Preset::named(provider), ProviderConfig::default());
    let entry = match config.providers.get(provider) {
        Some(entry) => entry,
        None if preset.is_some() => &no_entry,
        None => {
            let names: Vec<_> =
                config.providers.keys().map(String::as_str).chain(PRESETS.iter().map(|preset| preset.name)).collect();
            return Err(ConfigError(format!("unknown provider `{provider}`; {}", suggestion(provider, &names))));
        }
    };
    let key_of = |field: &str| format!("providers.{provider}.{field}");
    let dialect = entry.dialect.or(preset.map(|preset| preset.dialect));
    let (implementation, vendor): (&'static dyn Provider, _) = match dialect {
        Some(Dialect::Anthropic) => (&anthropic::Messages, Preset::named("anthropic")),
        Some(Dialect::Openai) => (&openai::ChatCompletions, Preset::named("openai")),
        Some(Dialect::OpenaiResponses | Dialect::Ollama) => {
            return Err(ConfigError(format!(
                "this version does not speak {}; use `type: openai` and a base_url ending in /v1",
                key_of("type")
            )));
        }
        None => return Err(ConfigError(format!("{} is missing; set it to `openai` or `anthropic`", key_of("type")))),
    };
    // An entry with no address of its own means the dialect's vendor, and only then does the vendor's key go with it.
    let preset = preset.or(vendor.filter(|_| entry.base_url.is_none()));
    let (address, source) = match (&entry.base_url, preset) {
        (Some(template), _) => (template.0.expand(env, &key_of("base_url"))?, key_of("base_url")),
        (None, Some(preset)) => {
            (env.get(&preset.url_variable()).unwrap_or(preset.base_url).to_owned(), preset.url_variable())
        }
        (None, None) => return Err(ConfigError(format!("{} is missing", key_of("base_url")))),
    };
    let base_url = Url::parse(address.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let base_url =
        base_url.ok_or_else(|| ConfigError(format!("{source} must be a URL that begins with http:// or https://")))?;

    let key = match &entry.api_key {
        Some(template) => Some(template.expand(env, &key_of("api_key"))?),
        None => preset.and_then(|preset| env.get(&preset.key_variable())).map(Secret::new),
    };
    if let Some(preset) = preset.filter(|preset| key.is_none() && !preset.is_local() && entry.base_url.is_none()) {
        let variable = preset.key_variable();
        return Err(ConfigError(format!(
            "{provider} needs a key, and {variable} is not set; run `export {variable}=…`"
        )));
    }
    if key.as_ref().is_some_and(|key| !key.reveal().bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')) {
        return Err(ConfigError(format!(
            "the key for {provider} holds a line break or a character outside ASCII; copy it again"
        )));
    }
    Ok(Model {
        name: ModelName { provider: provider.into(), id: id.into() },
        provider: implementation,
        base_url,
        key,
        api_version: entry.api_version.clone(),
        max_output_tokens: entry.max_output_tokens.map(Into::into),
    })
}
