//! The first questions of `setup`: a provider, its key, and one of its models.

use anyhow::{Context, Result};
use tomo_protocol::{Hosting, KeySource, Listing, ModelList, Offer, ProviderList};

use crate::commands::models::why_empty;
use crate::link::{Connection, environment};
use crate::terminal::menu;
use crate::terminal::output::{Style, patiently};

const EMBEDDED: &str = "The embedded model is tiny. It needs no account and is downloaded on first use, but it cannot use \
    tools and is often wrong. It is for trying tomo out.";

/// A key that was pasted and is not stored yet.
pub struct Key {
    pub variable: String,
    pub value: String,
}

/// `current` is the config's default model.
pub async fn choose_model(daemon: &Connection, current: Option<&str>) -> Result<(String, Option<Key>)> {
    loop {
        let request = ProviderList { env: Some(environment()) };
        let offers = patiently("looking for servers and keys", daemon.call(request)).await?;
        let choices: Vec<_> = offers.iter().map(|offer| (&offer.name, describe(offer))).collect();
        let start =
            offers.iter().position(|offer| current.and_then(|name| name.split('/').next()) == Some(&offer.name));
        let offer = &offers[menu::pick("Provider", &choices, start.unwrap_or(0))?];
        if offer.hosting == Hosting::Embedded {
            menu::say(Style::Yellow, EMBEDDED);
            return Ok((offer.name.clone(), None));
        }
        if let Some((listing, key)) = connect(daemon, offer).await? {
            return Ok((pick_model(&listing, [current, offer.suggested.as_deref()])?, key));
        }
    }
}

fn describe(offer: &Offer) -> &'static str {
    match (offer.hosting, offer.key_source) {
        (Hosting::Embedded, _) => "tiny; needs no account",
        (Hosting::Local, _) => "local server",
        (Hosting::Cloud, Some(_)) => "cloud; key found",
        (Hosting::Cloud, None) => "cloud",
    }
}

/// Goes on until the provider lists its models, or gives `None` when the person wants another provider.
async fn connect(daemon: &Connection, offer: &Offer) -> Result<Option<(Listing, Option<Key>)>> {
    let mut key = match (&offer.key_variable, offer.key_source) {
        (Some(variable), source) if !keeps_key(variable, source)? => Some(paste(variable)?),
        _ => None,
    };
    loop {
        let listing = list(daemon, offer, key.as_ref()).await?;
        if listing.unchecked {
            menu::say(Style::Yellow, &format!("{} has no list of models, so the key is taken unchecked.", offer.name));
        }
        if !listing.models.is_empty() {
            return Ok(Some((listing, key)));
        }
        menu::say(Style::Red, why_empty(&listing));
        match &offer.key_variable {
            Some(variable) if listing.bad_key => key = Some(paste(variable)?),
            _ if menu::pick("Now", &[("try again", ""), ("go back to the providers", "")], 0)? == 1 => return Ok(None),
            _ => {}
        }
    }
}

fn keeps_key(variable: &str, source: Option<KeySource>) -> Result<bool> {
    let found = match source {
        None => return Ok(false),
        Some(KeySource::Variable) => format!("use ${variable}"),
        Some(_) => "use the stored one".into(),
    };
    Ok(menu::pick("Key", &[(found.as_str(), ""), ("paste another", "")], 0)? == 0)
}

fn paste(variable: &str) -> Result<Key> {
    loop {
        let value = menu::hidden("API key")?;
        if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Key { variable: variable.into(), value });
        }
        menu::say(Style::Red, "A key has no spaces, line breaks or characters outside ASCII. Copy it again.");
    }
}

/// The key goes as a variable of this one request, so checking it stores nothing.
async fn list(daemon: &Connection, offer: &Offer, key: Option<&Key>) -> Result<Listing> {
    let mut env = environment();
    env.extend(key.map(|key| (key.variable.clone(), key.value.clone())));
    let request = ModelList { provider: Some(offer.name.clone()), cwd: None, env: Some(env) };
    patiently("asking for its models", daemon.call(request)).await?.pop().context("the daemon gave no listing")
}

/// The cursor begins on the first of `preferred` that is listed.
fn pick_model(listing: &Listing, preferred: [Option<&str>; 2]) -> Result<String> {
    let models = &listing.models;
    let choices = models.iter().map(|model| {
        let id = model.name.split_once('/').map_or(model.name.as_str(), |(_, id)| id);
        (id, model.context_window.map(|tokens| format!("{tokens} tokens")).unwrap_or_default())
    });
    let start = preferred.into_iter().flatten().find_map(|name| models.iter().position(|model| model.name == name));
    Ok(models[menu::pick("Model", &choices.collect::<Vec<_>>(), start.unwrap_or(0))?].name.clone())
}
