//! The JSON-RPC methods, one file for each resource. They convert between wire and stored types, and decide nothing else.

mod approval;
mod audit;
mod config;
mod connection;
mod daemon;
mod dispatch;
mod model;
mod peer;
mod policy;
mod search;
mod secret;
mod session;
mod trace;
mod turn;
mod undo;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use jsonrpsee::types::{ErrorObjectOwned, Params};
use jsonrpsee::{Extensions, Methods, RpcModule, SubscriptionSink};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;
use tomo_protocol::{Code, Fault, Home, Launch, Method, Subscription, Time, text};

pub use connection::serve;
use peer::Peer;

use crate::ledger::{Ledger, Topic};
use crate::sessions::Sessions;

/// The running daemon, as its methods see it.
pub struct Api {
    pub sessions: Arc<Sessions>,
    pub home: Home,
    pub data_dir: PathBuf,
    pub launch: Launch,
    /// `tomo serve -m`, which stands in for the config's default.
    pub default_model: Option<String>,
    pub started: Time,
    /// The program's file, and when it was last changed as of the start.
    pub program: Option<(PathBuf, std::time::SystemTime)>,
    /// Cancelled to begin the shutdown.
    pub stop: CancellationToken,
}

type Outcome<T> = Result<T, Fault>;
type Waiting<Params, T> = fn(Arc<Api>, Arc<Peer>, Params) -> BoxFuture<'static, Outcome<T>>;

/// A subscription's place in the ledger.
trait Feed<Item>: Send + 'static {
    fn topic(&self) -> Topic;
    /// The next items, or none when it has caught up.
    fn read(&mut self, ledger: &Ledger) -> Outcome<Vec<Item>>;
}

struct Registry(RpcModule<Api>);

impl Api {
    fn ledger(&self) -> &Ledger {
        &self.sessions.services.ledger
    }

    pub fn methods(self: &Arc<Self>) -> Methods {
        let mut registry = Registry(RpcModule::from_arc(self.clone()));
        for register in [
            daemon::register,
            turn::register,
            undo::register,
            session::register,
            search::register,
            trace::register,
            approval::register,
            audit::register,
            config::register,
            policy::register,
            secret::register,
            model::register,
        ] {
            register(&mut registry);
        }

        registry.0.into()
    }
}

impl Registry {
    /// A method that answers at once.
    fn immediate<M: Method>(&mut self, handler: fn(&Api, &Peer, M) -> Outcome<M::Output>) {
        let callback = move |params: Params, api: &Api, extensions: &Extensions| {
            parse(&params).and_then(|params| handler(api, &peer(extensions), params)).map_err(ErrorObjectOwned::from)
        };
        self.0.register_method(M::NAME, callback).expect("each method is registered once");
    }

    fn waiting<M: Method>(&mut self, handler: Waiting<M, M::Output>) {
        let callback = move |params: Params, api, extensions: Extensions| {
            let answer = parse(&params).map(|params| handler(api, peer(&extensions), params));
            async move { answer?.await.map_err(ErrorObjectOwned::from) }
        };
        self.0.register_async_method(M::NAME, callback).expect("each method is registered once");
    }

    fn subscription<S: Subscription, F: Feed<S::Item>>(&mut self, open: fn(&Api, S) -> Outcome<F>) {
        let callback = move |params: Params, pending: jsonrpsee::PendingSubscriptionSink, api: Arc<Api>, _| {
            let feed = parse(&params).and_then(|params| open(&api, params));
            async move {
                match feed {
                    Ok(feed) => pump(feed, &api, pending.accept().await?).await,
                    Err(fault) => {
                        pending.reject(fault).await;
                        Ok(())
                    }
                }
            }
        };
        self.0
            .register_subscription(S::NAME, S::NOTIFICATION, S::UNSUBSCRIBE, callback)
            .expect("each method is registered once");
    }
}

/// Sends from the ledger at the subscriber's own pace, so a slow one holds a page and nothing more.
async fn pump<Item: serde::Serialize>(
    mut feed: impl Feed<Item>,
    api: &Api,
    sink: SubscriptionSink,
) -> jsonrpsee::core::SubscriptionResult {
    let mut follower = api.ledger().follow(feed.topic());
    loop {
        let items = feed.read(api.ledger())?;
        if items.is_empty() {
            tokio::select! {
                () = follower.changed() => {}
                () = sink.closed() => return Ok(()),
            }
        }
        for item in items {
            if sink.send(serde_json::value::to_raw_value(&item)?).await.is_err() {
                return Ok(());
            }
        }
    }
}

fn peer(extensions: &Extensions) -> Arc<Peer> {
    extensions.get::<Arc<Peer>>().expect("every transport adds its peer").clone()
}

fn parse<T: DeserializeOwned>(params: &Params) -> Outcome<T> {
    let json = params.as_str().map(str::trim).filter(|json| !["null", "[]"].contains(json)).unwrap_or("{}");
    if !json.starts_with('{') {
        return Err(Code::Invalid.because("parameters go by name, in an object"));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        Code::Invalid.because(format!("invalid parameters: {}", text::one_line(&error.to_string(), 400)))
    })
}
