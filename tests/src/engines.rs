//! Search engines that answer in the real ones' forms, and refuse what they refuse.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use crate::{Page, Site, Visit};

/// The only key that the fake Brave accepts.
pub const BRAVE_KEY: &str = "BSA-test-canary-7d793037a0760186";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    DuckDuckGo,
    Brave,
    Searxng,
}

impl Engine {
    pub const ALL: [Self; 3] = [Self::DuckDuckGo, Self::Brave, Self::Searxng];

    fn path(self) -> &'static str {
        match self {
            Self::DuckDuckGo => "/html/",
            Self::Brave => "/res/v1/web/search",
            Self::Searxng => "/search",
        }
    }
}

#[derive(Debug, Clone)]
struct Hit {
    title: String,
    url: String,
    snippet: String,
}

pub struct SearchEngine {
    pub site: Site,
    engine: Engine,
    hits: Arc<Mutex<Vec<Hit>>>,
}

impl SearchEngine {
    pub fn new(engine: Engine) -> Self {
        let (site, hits) = (Site::new(), Arc::<Mutex<Vec<Hit>>>::default());
        let found = hits.clone();
        let answer = match engine {
            Engine::DuckDuckGo => duckduckgo,
            Engine::Brave => brave,
            Engine::Searxng => searxng,
        };
        site.route(engine.path(), move |visit| answer(visit, &found.lock().unwrap()));
        Self { site, engine, hits }
    }

    /// Adds a result to what every query finds.
    pub fn finds(&self, title: &str, url: &str, snippet: &str) {
        self.hits.lock().unwrap().push(Hit { title: title.into(), url: url.into(), snippet: snippet.into() });
    }

    /// Answers every query with this from now on.
    pub fn answers(&self, page: Page) {
        self.site.page(self.engine.path(), page);
    }

    /// The keys under `internet` that choose it, to go between braces. Brave also needs [`BRAVE_KEY`].
    pub fn settings(&self) -> String {
        format!("search: {}, search_url: \"{}\"", format!("{:?}", self.engine).to_lowercase(), self.site.url(""))
    }

    pub fn queries(&self) -> Vec<String> {
        self.site.visits().iter().filter_map(|visit| visit.field("q")).collect()
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

/// Every other link is wrapped, and adverts come first, as on the real page.
fn duckduckgo(visit: &Visit, hits: &[Hit]) -> Page {
    let query = visit.field("q").unwrap_or_default();
    let is_bang = query.split_whitespace().any(|word| word.starts_with('!'));
    if query.is_empty() || query.chars().count() >= 500 || is_bang {
        return Page::redirect("/").status(303);
    }
    let wrap =
        |url: &str| format!("//duckduckgo.com/l/?uddg={}&rut=5f", String::from_iter(byte_serialize(url.as_bytes())));
    let result = |class: &str, title: &str, link: &str, snippet: &str| {
        let [title, link, snippet] = [title, link, snippet].map(escape);
        format!(
            r#"<div class="result {class}"><div class="result__body"><h2 class="result__title">
            <a class="result__a" href="{link}">{title}</a></h2>
            <a class="result__snippet" href="{link}"><b>{snippet}</b></a></div></div>"#
        )
    };
    let advert = "https://duckduckgo.com/y.js?ad_domain=shop.test";
    let mut results = result("result--ad", "Advert", "https://shop.test/", "Buy.");
    results.extend([advert.into(), wrap(advert)].map(|link| result("web-result", "Advert", &link, "Buy.")));
    results.extend(hits.iter().enumerate().map(|(index, hit)| {
        result("web-result", &hit.title, &if index % 2 == 0 { wrap(&hit.url) } else { hit.url.clone() }, &hit.snippet)
    }));
    if hits.is_empty() {
        results = r#"<div class="result web-result result--no-result"><div class="no-results">No results.</div></div>"#
            .into();
    }
    Page::html(format!(
        r#"<title>{} at DuckDuckGo</title><div id="links" class="results">{results}</div>"#,
        escape(&query)
    ))
}

/// An error in Brave's form.
pub fn brave_error(status: u16, code: &str, detail: &str) -> Page {
    let error = json!({"status": status, "code": code, "detail": detail, "meta": {}});
    Page::json(&json!({"type": "ErrorResponse", "error": error})).status(status)
}

fn brave(visit: &Visit, hits: &[Hit]) -> Page {
    if visit.header("x-subscription-token") != Some(BRAVE_KEY) {
        return brave_error(422, "SUBSCRIPTION_TOKEN_INVALID", "The provided subscription token is invalid.");
    }
    let query = visit.field("q").unwrap_or_default();
    let count = visit.field("count").map_or(20, |count| count.parse().unwrap_or(0));
    let is_valid = visit.method == "GET"
        && visit.header("accept") == Some("application/json")
        && (1..=400).contains(&query.chars().count())
        && query.split_whitespace().count() <= 50
        && (1..=20).contains(&count);
    if !is_valid {
        return brave_error(422, "VALIDATION", "Unable to validate request parameter(s)");
    }
    let is_plain = visit.field("text_decorations").as_deref() == Some("false");
    let result = |hit: &Hit| {
        let description = if is_plain { hit.snippet.clone() } else { format!("<strong>{}</strong>", hit.snippet) };
        json!({"title": hit.title, "url": hit.url, "description": description})
    };
    let mut reply = json!({"type": "search", "query": {"original": query}});
    if !hits.is_empty() {
        reply["web"] = json!({"results": Value::from_iter(hits.iter().take(count).map(result))});
    }
    Page::json(&reply)
}

fn searxng(visit: &Visit, hits: &[Hit]) -> Page {
    if visit.field("format").as_deref() != Some("json") {
        return Page::html("<title>SearXNG</title>");
    }
    let Some(query) = visit.field("q").filter(|query| !query.is_empty()) else {
        return Page::json(&json!({"error": "No query"})).status(400);
    };
    let result = |hit: &Hit| json!({"url": hit.url, "title": hit.title, "content": hit.snippet, "engine": "wikipedia"});
    Page::json(&json!({
        "query": query, "results": Value::from_iter(hits.iter().map(result)),
        "answers": [], "corrections": [], "infoboxes": [], "suggestions": [], "unresponsive_engines": [],
    }))
}
