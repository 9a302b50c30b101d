//! Signing thinking blocks, and binding each to all that came before it.

use hyper::HeaderMap;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::fake::Request;
use crate::fake::refusal::{Checked, require, text};
use crate::fake::reply::digest;

const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

/// What a block is bound to. Thinking is hashed apart from the rest, because it may be removed from the start or the
/// end of a history, though not from the middle.
#[derive(Default)]
struct Binding {
    prompt: Sha256,
    previous_signature: Option<String>,
}

impl Binding {
    fn add(&mut self, item: &Value) {
        match item["block"]["type"].as_str() {
            Some("thinking") => self.previous_signature = Some(digest(text(&item["block"]["signature"]))),
            _ => self.prompt.update(item.to_string()),
        }
    }

    fn prompt(&self) -> String {
        digest(self.prompt.clone().finalize())
    }
}

pub fn sign(request: &Request, thought: &str) -> String {
    let mut binding = Binding::default();
    request.prefix.iter().for_each(|item| binding.add(item));
    let (model, previous) = (text(&request.body["model"]), binding.previous_signature.clone().unwrap_or_default());
    let claims = [digest(thought), digest(model), binding.prompt(), previous].join("+");
    format!("{claims}/{}", digest(&claims))
}

pub fn check(headers: &HeaderMap, request: &Request) -> Checked {
    if !request.prefix.iter().any(|item| item["block"]["type"] == "thinking") {
        return Ok(());
    }
    let drops_mismatches = request.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block"
        && headers.get("anthropic-beta").is_some_and(|betas| betas.to_str().is_ok_and(|it| it.contains(BINDING_BETA)));
    let mut binding = Binding::default();
    for item in &request.prefix {
        let block = &item["block"];
        if block["type"] == "thinking" {
            require!(block.get("signature").is_some(), "messages: thinking.signature: Field required");
            let (claims, seal) = text(&block["signature"]).split_once('/').unwrap_or_default();
            require!(seal == digest(claims), "messages: Invalid `signature` in `thinking` block");
            let [thought, model, prompt, previous] = claims.split('+').collect::<Vec<_>>().try_into().unwrap();
            require!(thought == digest(text(&block["thinking"])), "messages: `thinking` blocks cannot be modified.");
            let dropped = drops_mismatches || model != digest(text(&request.body["model"]));
            require!(
                dropped
                    || (prompt == binding.prompt()
                        && binding.previous_signature.as_ref().is_none_or(|it| it == previous)),
                "messages: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            );
        }
        binding.add(item);
    }
    Ok(())
}
