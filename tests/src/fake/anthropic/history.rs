//! What Messages refuses in the order of a conversation.

use std::collections::HashSet;

use serde_json::Value;

use super::blocks;
use crate::fake::refusal::{Checked, items, require, text};

/// Neighbouring messages of one role, which the service merges.
struct Run<'a> {
    index: usize,
    role: &'a str,
    blocks: Vec<Value>,
}

pub fn check(body: &Value) -> Checked {
    let runs = merge(items(&body["messages"]))?;
    require!(!runs.is_empty(), "messages: at least one message is required");
    require!(runs[0].role == "user", "messages: first message must use the \"user\" role");
    let mut seen = HashSet::new();
    let mut open: Vec<&str> = Vec::new();
    for (place, Run { index, role, blocks }) in runs.iter().enumerate() {
        let leading = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
        for result in &blocks[..leading] {
            let answered = open.iter().position(|id| result["tool_use_id"] == *id);
            require!(answered.map(|index| open.remove(index)).is_some(), "{}", orphan(*index, result));
        }
        require!(open.is_empty(), "{}", unanswered(index - 1, &open));
        let late = blocks[leading..].iter().find(|block| block["type"] == "tool_result");
        require!(late.is_none(), "{}", orphan(*index, late.unwrap()));
        for call in blocks.iter().filter(|block| block["type"] == "tool_use") {
            require!(seen.insert(text(&call["id"])), "messages.{index}: `tool_use` ids must be unique");
            open.push(text(&call["id"]));
        }
        require!(
            blocks.last().is_some_and(|block| !text(&block["type"]).ends_with("thinking")),
            "messages.{index}: The final block in an assistant message cannot be `thinking`."
        );
        require!(
            *role != "system"
                || (runs[place - 1].role == "user" && runs.get(place + 1).is_none_or(|next| next.role == "assistant")),
            "messages.{index}: a system message must follow a user turn and come last or before an assistant turn"
        );
    }
    let last = &runs[runs.len() - 1];
    require!(open.is_empty(), "{}", unanswered(last.index, &open));
    require!(last.role != "assistant", "This model does not support assistant message prefill.");
    Ok(())
}

fn merge(messages: &[Value]) -> Result<Vec<Run<'_>>, crate::fake::Refusal> {
    let mut runs: Vec<Run> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let (role, blocks) = (text(&message["role"]), blocks(&message["content"]));
        require!(matches!(role, "user" | "assistant" | "system"), "messages.{index}.role: Unexpected role \"{role}\"");
        require!(!blocks.is_empty(), "messages.{index}: {role} messages must have non-empty content");
        match runs.last_mut() {
            Some(run) if run.role == role => run.blocks.extend(blocks),
            _ => runs.push(Run { index, role, blocks }),
        }
    }
    Ok(runs)
}

fn orphan(index: usize, result: &Value) -> String {
    format!("messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks: {}", result["tool_use_id"])
}

fn unanswered(index: usize, ids: &[&str]) -> String {
    format!("messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: {ids:?}")
}
