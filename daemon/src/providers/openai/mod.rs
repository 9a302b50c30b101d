//! OpenAI's Chat Completions, and the many servers that imitate it.

mod reply;
mod request;

pub use request::Tool;

use super::{Decoder, Model, Prompt, Provider};

pub struct ChatCompletions;

impl Provider for ChatCompletions {
    fn paths(&self) -> (&'static str, &'static str) {
        ("chat/completions", "models")
    }

    fn body(&self, model: &Model, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&request::build(model, prompt))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<reply::Gathered>::default()
    }
}
