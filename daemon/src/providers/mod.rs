//! Model servers. Each dialect turns a [`Prompt`] into a request and the events of a stream into a reply; the rest is shared.

mod anthropic;
mod choose;
mod error;
mod openai;
mod presets;
mod stream;

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use tomo_protocol::Usage;
use url::Url;

pub use choose::{Choice, choose};
pub use error::{Kind, ProviderError};

use crate::model::{Block, Message, ModelName, Prefix, Secret};
use error::Reported;

/// A model, and all that it takes to reach it.
#[derive(Clone)]
pub struct Model {
    pub name: ModelName,
    provider: &'static dyn Provider,
    base_url: Url,
    key: Option<Secret>,
    api_version: Option<String>,
    max_output_tokens: Option<u32>,
}

pub struct Prompt<'a> {
    pub prefix: &'a Prefix,
    pub messages: &'a [Message],
}

/// A dialect.
trait Provider: Sync {
    /// Under the base URL: where to ask for a reply, and where to list models.
    fn paths(&self) -> (&'static str, &'static str);
    fn sign(&self, request: RequestBuilder, model: &Model) -> RequestBuilder;
    fn body(&self, model: &Model, prompt: &Prompt) -> serde_json::Result<Vec<u8>>;
    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Gathers one reply.
trait Decoder: Send {
    /// Takes one event's data, and adds any new words to `text`.
    fn feed(&mut self, data: &str, text: &mut String) -> Result<Progress, Undecodable>;
    fn finish(self: Box<Self>) -> Decoded;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    /// The reply is not whole yet.
    Partial,
    /// The reply is whole, though usage may follow.
    Whole,
    /// The stream's last event.
    Last,
}

enum Undecodable {
    Reported(Reported),
    Malformed(serde_json::Error),
}

struct Decoded {
    blocks: Vec<Block>,
    usage: Option<Usage>,
    stop: Stop,
}

/// Why the model stopped. Whether the turn goes on depends on the calls alone, since servers misreport that.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    Finished,
    OutputLimit,
    /// The provider withheld or withdrew the reply.
    Refused(String),
}

impl From<serde_json::Error> for Undecodable {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

impl Model {
    fn url(&self, path: &str) -> Url {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        url
    }

    /// The server's address, without anything that could be a secret.
    pub fn address(&self) -> String {
        self.base_url.origin().ascii_serialization()
    }

    /// Adds the key, if there is one, under `header`.
    fn with_key(&self, request: RequestBuilder, header: &'static str, scheme: &str) -> RequestBuilder {
        let Some(mut value) =
            self.key.as_ref().and_then(|key| HeaderValue::from_str(&format!("{scheme}{}", key.reveal())).ok())
        else {
            return request;
        };
        value.set_sensitive(true);
        request.header(header, value)
    }
}
