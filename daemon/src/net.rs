//! The only builder of HTTP clients. Each is made on first use and then keeps its connections.

pub mod body;
pub mod pinned;

use std::collections::HashMap;
use std::error::Error;
use std::num::NonZeroU32;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy};
use url::{Host, Url};

use crate::model::Env;

const CONNECT_LIMIT: Duration = Duration::from_secs(15);

/// More routes than this means that callers' proxy settings keep changing, and the old ones are let go.
const MAX_CLIENTS: usize = 16;

#[derive(Default)]
pub struct Net {
    clients: Mutex<HashMap<Route, Client>>,
}

/// How to get to a server that the owner named.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    is_tls: bool,
    /// The proxy, and the hosts that bypass it.
    proxy: Option<(String, String)>,
    connect_limit: Duration,
}

impl Route {
    /// The proxy is the caller's, and this machine never goes through one.
    pub fn to(url: &Url, env: &Env, connect_seconds: Option<NonZeroU32>) -> Self {
        let variable = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
        let proxy = (!is_loopback(url))
            .then(|| variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy")))
            .flatten();
        Self {
            is_tls: url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.starts_with("https:")),
            proxy: proxy.map(|proxy| (proxy.into(), variable("no_proxy").unwrap_or_default().into())),
            connect_limit: connect_seconds.map_or(CONNECT_LIMIT, |seconds| Duration::from_secs(seconds.get().into())),
        }
    }
}

impl Net {
    /// It follows no redirect, so a key goes nowhere else.
    pub fn client(&self, route: &Route) -> reqwest::Result<Client> {
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(route) {
            return Ok(client.clone());
        }
        // A timer would wake an idle daemon. The kernel's keep-alive finds dead connections instead.
        let mut builder = builder(route.is_tls)
            .connect_timeout(route.connect_limit)
            .pool_idle_timeout(None)
            .pool_max_idle_per_host(8);
        if let Some((proxy, bypassed)) = &route.proxy {
            builder = builder.proxy(Proxy::all(proxy)?.no_proxy(NoProxy::from_string(bypassed)));
        }
        if clients.len() >= MAX_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(route.clone()).or_insert(builder.build()?).clone())
    }
}

/// With no proxy and no redirects.
fn builder(is_tls: bool) -> ClientBuilder {
    let builder =
        Client::builder().user_agent(concat!("tomo/", env!("CARGO_PKG_VERSION"))).redirect(Policy::none()).no_proxy();
    // Reading the system's certificates costs more than a whole local turn.
    if is_tls { builder } else { builder.tls_certs_only([]) }
}

/// Whether the address, as written, is this machine's or one on a private network.
pub fn is_on_own_network(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            !name.contains('.')
                || [".local", ".lan", ".internal", ".home.arpa", ".ts.net"].iter().any(|end| name.ends_with(end))
        }
        // The last block is the one that overlay networks use.
        Some(Host::Ipv4(address)) => {
            address.is_loopback() || address.is_private() || matches!(address.octets(), [100, 64..128, ..])
        }
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local(),
        None => false,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The cause at the bottom of an error. The layers above it repeat the URL, which may hold a secret.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    match root.downcast_ref::<reqwest::Error>() {
        Some(error) if error.is_timeout() => "timed out".into(),
        Some(_) => "the request failed".into(),
        None => root.to_string(),
    }
}
