//! Anthropic's Messages API.

mod reply;
mod request;

use reqwest::RequestBuilder;

use super::{Decoder, Model, Prompt, Provider};

/// The version that look-alike servers know as well.
const API_VERSION: &str = "2023-06-01";

pub struct Messages;

impl Provider for Messages {
    fn paths(&self) -> (&'static str, &'static str) {
        ("v1/messages", "v1/models")
    }

    fn sign(&self, request: RequestBuilder, model: &Model) -> RequestBuilder {
        model
            .with_key(request, "x-api-key", "")
            .header("anthropic-version", model.api_version.as_deref().unwrap_or(API_VERSION))
    }

    fn body(&self, model: &Model, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&request::build(model, prompt))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<reply::Gathered>::default()
    }
}
