//! OpenAI's Responses API, used without server-side state.

mod reply;
mod request;

use super::{Decoder, Model, Prompt, Provider};

/// The [`crate::model::Reasoning::Field`] that holds the id and phase of the message whose text follows it.
const MESSAGE_FIELD: &str = "message";

pub struct Responses;

impl Provider for Responses {
    fn paths(&self) -> (&'static str, &'static str) {
        ("responses", "models")
    }

    fn body(&self, model: &Model, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&request::build(model, prompt))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<reply::Gathered>::default()
    }
}
