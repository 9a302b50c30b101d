//! `config.*`.

use tomo_protocol::{ConfigGet, ConfigSet, Done, Setting};

use super::{Api, Outcome, Peer, Registry};

pub fn register(registry: &mut Registry) {
    registry.immediate(get);
    registry.immediate(|api, _, ConfigSet { key, value }| {
        Ok(api.sessions.services.config.set(&key, &value).map(|()| Done {})?)
    });
}

fn get(api: &Api, _: &Peer, ConfigGet { key }: ConfigGet) -> Outcome<Setting> {
    let live = &api.sessions.services.config;
    let snapshot = live.current();
    let (value, yaml) = crate::config::show(&snapshot.config, key.as_deref())?;
    Ok(Setting { path: live.path().into(), value, yaml, error: snapshot.error.map(|error| error.0) })
}
