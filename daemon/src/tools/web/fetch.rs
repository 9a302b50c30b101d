//! `web_fetch`: a request that is checked at every hop, and its text in parts.

use std::io;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use reqwest::Response;
use reqwest::header::LOCATION;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use tomo_protocol::Class;
use tomo_protocol::text::one_line;
use url::{ParseError, Url};

use super::links::{MAX_URL_BYTES, bare};
use super::pages::Page;
use super::{NETWORK_TIME, document, too_slow, work};
use crate::gate::Permit;
use crate::model::Effect;
use crate::net::body::Body;
use crate::net::pinned;
use crate::tools::{Context, Definition, Output, Tool, invalid, parse};

const MAX_REDIRECTS: usize = 10;
const MAX_PAGE_BYTES: usize = 8 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;

pub(in crate::tools) const WEB_FETCH: Definition = Definition {
    name: "web_fetch",
    class: Class::Net,
    description: "Read a web page as Markdown. Copy links exactly.",
    parameters: r#"{"type":"object","properties":{"url":{"type":"string"},"offset":{"type":"integer"}},"required":["url"]}"#,
    parse: parse::<Fetch>,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fetch {
    url: String,
    offset: Option<usize>,
    /// The page that the call was judged to need no request for. Holding it keeps that true.
    #[serde(skip)]
    kept: OnceLock<Arc<Page>>,
}

impl Tool for Fetch {
    /// The address as it would be sent, in which no letter can pass for another.
    fn input(&self) -> String {
        self.url().map_or_else(|_| self.url.clone(), String::from)
    }

    fn effects(&self, context: &Context) -> io::Result<Vec<Effect>> {
        let url = self.url().map_err(invalid)?;
        // Models write 0 for "no offset", and must still be able to see that a page has changed.
        if let Some(page) = context.pages.get(&url).filter(|_| self.offset > Some(0)) {
            self.kept.get_or_init(|| page);
            return Ok(Vec::new());
        }
        Ok(vec![Effect::Fetch(url)])
    }

    fn run(self: Arc<Self>, permit: Permit, context: &Context) -> BoxFuture<'_, io::Result<Output>> {
        Box::pin(async move {
            let page = match self.kept.get() {
                Some(page) => page.clone(),
                None => context.pages.keep(load(permit.fetchable()?, &permit, context).await.map_err(invalid)?),
            };
            page.part(self.offset.unwrap_or(0)).map_err(invalid)
        })
    }
}

impl Fetch {
    fn url(&self) -> Result<Url, String> {
        let parsed = match Url::parse(&self.url) {
            Err(ParseError::RelativeUrlWithoutBase) if self.url.starts_with(char::is_alphanumeric) => {
                Url::parse(&format!("https://{}", self.url))
            }
            parsed => parsed,
        };
        let url =
            parsed.map_err(|error| format!("it is not a web address ({error}); give one like https://host/path"))?;
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(format!("an address may have {MAX_URL_BYTES} bytes at most"));
        }
        pinned::check_anonymous(&url).map(|()| url)
    }
}

async fn load(asked: &Url, permit: &Permit, context: &Context) -> Result<Page, String> {
    let deadline = Instant::now() + NETWORK_TIME;
    let (url, response) = timeout_at(deadline, follow(asked, permit)).await.map_err(|_| too_slow())??;
    let (status, asked, redactor) = (response.status(), bare(asked), context.redactor.clone());
    if !status.is_success() {
        let body = Body::read(response, MAX_ERROR_BYTES, deadline).await;
        let said = work(move |clock| Ok(redactor.mask(document::read(body, &url, clock)?.text))).await;
        return Err(format!("HTTP {status}\n{}", one_line(&said.unwrap_or_default(), 600)).trim_end().into());
    }
    document::check_type(&response)?;
    let body = Body::read(response, MAX_PAGE_BYTES, deadline).await;
    work(move |clock| {
        let document::Document { mut text, cut } = document::read(body, &url, clock)?;
        if text.trim().is_empty() {
            text = "(The page has no text. It may need scripts, which are not run.)".into();
        }
        if bare(&url) != asked {
            text.insert_str(0, &format!("Redirected to {url}\n\n"));
        }
        // Masking each part alone would miss a secret that lies across two.
        Ok(Page { url: asked, text: redactor.mask(text), cut })
    })
    .await
}

/// The first response that is not a redirect, and where it came from.
async fn follow(asked: &Url, permit: &Permit) -> Result<(Url, Response), String> {
    let get = async |url: &Url| pinned::get(url, |address| permit.may_connect(url, address)).await;
    let (mut url, mut response, mut hops) = (asked.clone(), get(asked).await?, 0);
    while let Some(location) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
        let location = String::from_utf8_lossy(location.as_bytes());
        url =
            url.join(&location).ok().filter(|url| url.as_str().len() <= MAX_URL_BYTES).ok_or_else(|| {
                format!("it redirects to `{}`, which is not a usable address", one_line(&location, 200))
            })?;
        // No credentials are sent, and none belong in an error.
        let _ = (url.set_username(""), url.set_password(None));
        let stopped = |cause: String| format!("it redirects to {url} but {cause}");
        hops += 1;
        if hops > MAX_REDIRECTS {
            return Err(stopped(format!("at most {MAX_REDIRECTS} redirects are followed")));
        }
        permit.may_redirect(&url).map_err(stopped)?;
        response = get(&url).await.map_err(stopped)?;
    }
    Ok((url, response))
}
