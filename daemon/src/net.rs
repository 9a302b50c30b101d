//! The only builder of HTTP clients. Each is made on first use and then keeps its connections.

use std::error::Error;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Client;
use url::{Host, Url};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Net {
    /// By whether the address is this machine's, then by whether it needs TLS.
    clients: Mutex<[[Option<Client>; 2]; 2]>,
}

impl Net {
    /// A client for a server that the owner named. It follows no redirect, so a key goes nowhere else.
    pub fn client(&self, url: &Url) -> reqwest::Result<Client> {
        let (is_loopback, is_tls) = (is_loopback(url), url.scheme() == "https");
        let slot = &mut self.clients.lock()[usize::from(is_loopback)][usize::from(is_tls)];
        if let Some(client) = slot {
            return Ok(client.clone());
        }
        let mut builder = Client::builder()
            .user_agent(concat!("tomo/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_LIMIT)
            // A timer would wake an idle daemon. The kernel's keep-alive finds dead connections instead.
            .pool_idle_timeout(None)
            .pool_max_idle_per_host(8);
        if is_loopback {
            builder = builder.no_proxy();
        }
        if !is_tls {
            // Reading the system's certificates costs more than a whole local turn.
            builder = builder.tls_certs_only([]);
        }
        Ok(slot.insert(builder.build()?).clone())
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
