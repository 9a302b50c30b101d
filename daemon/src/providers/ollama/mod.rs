//! Ollama's own API, which alone can set the context's size and forbid dropping messages in silence.

mod reply;
mod request;

use super::{Decoder, Model, Prompt, Provider};

/// The [`crate::model::Reasoning::Field`] that holds a reply's reasoning.
const THINKING_FIELD: &str = "thinking";

pub struct Native;

impl Provider for Native {
    fn paths(&self) -> (&'static str, &'static str) {
        ("api/chat", "api/tags")
    }

    fn body(&self, model: &Model, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&request::build(model, prompt))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<reply::Gathered>::default()
    }

    fn streams_lines(&self) -> bool {
        true
    }
}
