//! The providers and models that a caller could use, for `tomo models` and `tomo setup`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use tomo_protocol::{Hosting, KeySource, ListedModel, Listing, Offer, SecretEntry};

use crate::config::Config;
use crate::model::Env;
use crate::net::Net;
use crate::providers::{Kind, Model, PRESETS, Preset, choose, named, reach};

const EMBEDDED: &str = "embedded";
/// The one preset that has no list of models.
const UNLISTED: &str = "perplexity";
/// For a server that is only looked for.
const PROBE_LIMIT: Duration = Duration::from_secs(2);
const LISTING_LIMIT: Duration = Duration::from_secs(10);

pub struct Lineup<'a> {
    pub config: Arc<Config>,
    pub env: Env,
    pub net: &'a Net,
    /// `tomo serve -m`.
    pub served: Option<&'a str>,
}

impl Lineup<'_> {
    /// The default that the owner chose, whether or not it works.
    pub fn named_default(&self) -> Option<String> {
        let configured = self.config.default_model.as_ref().map(|name| name.expand(&self.env, "default_model").ok());
        self.served.map(str::to_owned).or(configured.flatten())
    }

    /// What a turn that names no model would be sent to.
    pub async fn default(&self) -> Option<String> {
        match self.named_default() {
            None => Some(choose(None, &self.config, &self.env, self.net).await.ok()?.model.name.to_string()),
            named => named,
        }
    }

    /// The presets of one kind that the config does not mention.
    fn presets(&self, local: bool) -> impl Iterator<Item = &'static str> {
        let wanted =
            move |preset: &&Preset| preset.is_local() == local && !self.config.providers.contains_key(preset.name);
        PRESETS.iter().filter(wanted).map(|preset| preset.name)
    }

    fn configured(&self) -> impl Iterator<Item = &str> {
        self.config.providers.keys().map(String::as_str).filter(|name| *name != EMBEDDED)
    }

    fn key_variable(&self, provider: &str) -> Option<String> {
        match self.config.providers.get(provider).and_then(|entry| entry.api_key.as_ref()) {
            Some(template) => template.variable().map(str::to_owned),
            None => Preset::named(provider).filter(|preset| !preset.is_local()).map(Preset::key_variable),
        }
    }

    /// Local servers that answer, then the configured providers, the presets that have a key, and the embedded model.
    pub async fn listings(&self, stored: &[SecretEntry]) -> Vec<Listing> {
        let named_default = self.named_default().unwrap_or_default();
        let is_default = |provider: &str| named_default.split('/').next() == Some(provider);
        let has_key =
            |variable: String| self.env.get(&variable).is_some() || stored.iter().any(|it| it.name == variable);
        let keyed = self.presets(false).filter(|name| is_default(name) || self.key_variable(name).is_some_and(has_key));
        let mut wanted: Vec<(&str, bool)> = self.presets(true).map(|name| (name, is_default(name))).collect();
        wanted.extend(self.configured().map(|name| (name, true)));
        wanted.extend(keyed.chain([EMBEDDED]).map(|name| (name, true)));
        let asked = wanted.iter().map(|&(name, is_expected)| self.ask(name, is_expected));
        let (listings, default) = join(join_all(asked), self.default()).await;
        let found = listings
            .into_iter()
            .zip(wanted)
            .filter(|(listing, (_, is_expected))| *is_expected || !listing.models.is_empty());
        let mut listings: Vec<_> = found.map(|(listing, _)| listing).collect();
        if let Some(default) = default {
            self.mark(&mut listings, default);
        }
        listings
    }

    /// A default that its provider does not list, such as an alias, gets a row too.
    fn mark(&self, listings: &mut [Listing], name: String) {
        let Ok(model) = named(&name, &self.config, &self.env) else { return };
        let answered = |listing: &&mut Listing| listing.provider == model.name.provider && listing.error.is_none();
        let Some(Listing { models, .. }) = listings.iter_mut().find(answered) else { return };
        match models.iter_mut().find(|listed| listed.name == name) {
            Some(listed) => listed.default = true,
            None => models.push(ListedModel { name, context_window: model.window, default: true }),
        }
    }

    pub async fn listing(&self, provider: &str) -> Listing {
        self.ask(provider, true).await
    }

    async fn ask(&self, provider: &str, is_expected: bool) -> Listing {
        let listing = Listing { provider: provider.into(), ..Listing::default() };
        let server = match reach(provider, "", &self.config, &self.env) {
            Ok(server) => server,
            Err(error) => {
                let lacks_key = self.key_variable(provider).is_some_and(|variable| self.env.get(&variable).is_none());
                let trouble = self.env.trouble().filter(|_| lacks_key);
                return Listing { error: Some(trouble.map_or(error.0, str::to_owned)), ..listing };
            }
        };
        let row = |name, context_window| ListedModel { name, context_window, default: false };
        if provider == EMBEDDED || provider == UNLISTED {
            let models = suggested(provider).map(|name| row(name, server.window)).into_iter().collect();
            return Listing { models, unchecked: provider == UNLISTED, ..listing };
        }
        match server.list(self.net, if is_expected { LISTING_LIMIT } else { PROBE_LIMIT }).await {
            Err(error) => Listing { bad_key: error.kind == Kind::BadKey, error: Some(error.problem), ..listing },
            Ok(listed) => {
                let configured = server.window.filter(|_| server.has_configured_window());
                // Written to the config, a name with a variable in it would send that variable's value to the server.
                let usable = listed.into_iter().filter(|model| !model.id.is_empty() && !model.id.contains("${"));
                let models = usable.map(|model| row(format!("{provider}/{}", model.id), configured.or(model.window)));
                Listing { models: models.collect(), ..listing }
            }
        }
    }

    /// Local servers that answer, then every other provider. No cloud is asked anything.
    pub async fn offers(&self) -> Vec<Offer> {
        let probes = join_all(self.presets(true).map(|name| self.ask(name, false))).await;
        let running = probes.iter().filter(|probe| !probe.models.is_empty()).map(|probe| probe.provider.as_str());
        let presets: Vec<&str> = self.presets(false).collect();
        running.chain(self.configured()).chain(presets).chain([EMBEDDED]).map(|name| self.offer(name)).collect()
    }

    fn offer(&self, name: &str) -> Offer {
        let key_variable = self.key_variable(name);
        let key_source = match &key_variable {
            Some(variable) if self.env.variable(variable).is_some() => Some(KeySource::Variable),
            Some(variable) => self.env.get(variable).map(|_| KeySource::Stored),
            None => self.config.providers.get(name).and_then(|entry| entry.api_key.as_ref()).map(|_| KeySource::Config),
        };
        let hosting = match reach(name, "", &self.config, &self.env).as_ref().map(Model::is_local) {
            _ if name == EMBEDDED => Hosting::Embedded,
            Ok(true) if Preset::named(name).is_none_or(Preset::is_local) => Hosting::Local,
            _ => Hosting::Cloud,
        };
        Offer { name: name.into(), hosting, key_variable, key_source, suggested: suggested(name) }
    }
}

fn suggested(provider: &str) -> Option<String> {
    if provider == EMBEDDED {
        return Some(EMBEDDED.into());
    }
    Some(format!("{provider}/{}", Preset::named(provider)?.default_model?))
}
