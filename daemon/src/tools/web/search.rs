//! `web_search`: one request to the engine that the owner chose, and its results as a list.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use tomo_protocol::Class;
use tomo_protocol::text::one_line;
use url::Url;

use super::engines::{Engine, Hit, MAX_HITS};
use super::{NETWORK_TIME, links, too_slow, visible, work};
use crate::gate::Permit;
use crate::model::{Effect, Links};
use crate::net::body::Body;
use crate::net::{Route, root_cause};
use crate::tools::{Context, Definition, Output, Tool, invalid, parse};

const MAX_REPLY_BYTES: usize = 2 << 20;
/// With this, a full list fits in one result.
const MAX_LINK_BYTES: usize = 2000;

pub(in crate::tools) const WEB_SEARCH: Definition = Definition {
    name: "web_search",
    class: Class::Net,
    description: "Search the web.",
    parameters: r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#,
    parse: parse::<Search>,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    query: String,
}

impl Tool for Search {
    fn input(&self) -> String {
        self.query.clone()
    }

    fn effects(&self, _: &Context) -> io::Result<Vec<Effect>> {
        if self.query.trim().is_empty() { Err(invalid("the query is empty")) } else { Ok(vec![Effect::Search]) }
    }

    fn run(self: Arc<Self>, permit: Permit, context: &Context) -> BoxFuture<'_, io::Result<Output>> {
        Box::pin(async move {
            permit.searchable()?;
            let query = one_line(&self.query, usize::MAX);
            Ok(ask(&query, &permit, context).await.map_or_else(Output::failure, |hits| list(hits, &query)))
        })
    }
}

async fn ask(query: &str, permit: &Permit, Context { env, net, .. }: &Context) -> Result<Vec<Hit>, String> {
    let engine = Engine::configured(permit.config(), env)?;
    let client = net.client(&Route::to(&engine.url, env, None)).map_err(|error| root_cause(&error))?;
    let deadline = Instant::now() + NETWORK_TIME;
    let sent = timeout_at(deadline, engine.request(&client, query)?.send()).await;
    let response = sent.map_err(|_| format!("{engine}: {}", too_slow()))?.map_err(|error| {
        format!("cannot reach {engine}: {}; check the network and internet.search_url", root_cause(&error))
    })?;
    let (status, body) = (response.status(), Body::read(response, MAX_REPLY_BYTES, deadline).await);
    work(move |clock| match body.unpack() {
        Ok((reply, None)) => engine.read(status, &String::from_utf8_lossy(&reply), clock),
        Ok((_, Some(cause))) | Err(cause) => Err(format!("the reply of {engine} is incomplete: {cause}; try again")),
    })
    .await
}

/// Only a result's own address is offered. Its words may repeat the query, or be anyone's.
fn list(hits: Vec<Hit>, query: &str) -> Output {
    let mut seen = HashSet::new();
    let usable = hits.into_iter().filter_map(|hit| Some((Url::parse(&hit.url).ok()?, hit)));
    let usable = usable.filter(|(url, _)| links::is_fetchable(url) && url.as_str().len() <= MAX_LINK_BYTES);
    let (urls, entries): (Vec<_>, Vec<_>) = (usable.filter(|(url, _)| seen.insert(url.clone())).zip(1..=MAX_HITS))
        .map(|((url, hit), number)| {
            let entry = format!("{number}. {}\n{url}\n{}", one_line(&hit.title, 200), one_line(&hit.snippet, 500));
            (url, visible(entry.trim_end().into()))
        })
        .unzip();
    if entries.is_empty() {
        return Output::success("No results. Try fewer or other words.");
    }
    Output { links: Some(Links::Search(links::without_echoes(urls, query))), ..Output::success(entries.join("\n\n")) }
}
