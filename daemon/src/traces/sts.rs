//! Hugging Face's Session Trace Simple Format: a header line, then a line for each message.

use serde::Serialize;
use serde_json::Value;
use tomo_protocol::{ExportCursor, ExportPiece, Run};

use super::Result;
use crate::ledger::Reader;
use crate::model::{Block, Event, Image, Reasoning, Record, Reply, SessionId, TurnId, UserMessage};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    Session { harness: &'a str, id: &'a str, name: &'a str },
    Message { message: Message },
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    role: &'static str,
    content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// Milliseconds since 1970.
    timestamp: i64,
}

#[derive(Serialize)]
struct Call {
    id: String,
    function: Function,
}

#[derive(Serialize)]
struct Function {
    name: String,
    arguments: String,
}

pub fn piece(ledger: &Reader, turn: TurnId, run: &Run, cursor: Option<ExportCursor>) -> Result<ExportPiece> {
    let after = if let Some(ExportCursor::EventsAfter(seq)) = cursor { seq } else { turn.seq };
    let (mut records, next) = ledger.events_through(turn, after)?;
    let mut lines = Vec::new();
    if cursor.is_none() {
        lines.push(Line::Session { harness: "tomo", id: &run.id, name: &run.label });
        // A session's first run has its prefix among its own events.
        if let Some((seq, event)) = ledger.last_before(turn.session, turn.seq, "prefix")? {
            let time = records.first().map_or(run.started, |first| first.time);
            records.insert(0, Record { seq, turn, time, event });
        }
    }
    for record in records {
        lines.extend(message(ledger, record)?.map(|message| Line::Message { message }));
    }
    let text = lines.iter().map(|line| Ok(serde_json::to_string(line)? + "\n")).collect::<Result<_>>()?;
    Ok(ExportPiece { text, next: next.map(ExportCursor::EventsAfter) })
}

fn message(ledger: &Reader, Record { seq, turn, time, event }: Record) -> Result<Option<Message>> {
    let plain = |role, content| Message { role, content, timestamp: time.timestamp_millis(), ..Message::default() };
    Ok(Some(match event {
        Event::Prefix { object } => plain("system", ledger.prefix(&object)?.system),
        Event::Briefing(briefing) => plain("user", briefed(ledger, turn.session, seq, &briefing.text)?),
        Event::Reply(reply) if !reply.is_void && !reply.is_empty() => Message {
            reasoning_content: readable_reasoning(&reply),
            tool_calls: Vec::from_iter(reply.calls().map(|call| Call {
                id: call.id.clone(),
                function: Function { name: call.name.clone(), arguments: call.replayable_arguments().get().into() },
            })),
            model: Some(reply.model.id.clone()),
            ..plain("assistant", reply.text())
        },
        Event::ToolResult(result) => {
            Message { tool_call_id: Some(result.call), ..plain("tool", result.output + &mentions(&result.image)) }
        }
        Event::Compaction(compaction) => match compaction.summary {
            Some(summary) => plain("system", format!("[The older messages were replaced by this summary:]\n{summary}")),
            None => plain("system", "[The older messages were left out.]".into()),
        },
        _ => return Ok(None),
    }))
}

/// The message that the briefing at `seq` made of the inputs since the one before it.
fn briefed(ledger: &Reader, session: SessionId, seq: u64, notes: &str) -> Result<String> {
    let previous = ledger.last_before(session, seq, "briefing")?.map_or(0, |(seq, _)| seq);
    let message = UserMessage::briefed(ledger.inputs(session, previous..=seq)?, notes);
    Ok(message.text + &mentions(&message.images))
}

/// The format has no place for an image.
fn mentions<'a>(images: impl IntoIterator<Item = &'a Image>) -> String {
    images.into_iter().map(|image| format!("\n[An image, {}]", image.media_type)).collect()
}

/// Signatures and encrypted reasoning are left out.
fn readable_reasoning(reply: &Reply) -> String {
    fn texts(parts: &Value) -> impl Iterator<Item = &str> {
        parts.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str().or(part["summary"].as_str()))
    }
    let mut found: Vec<String> = Vec::new();
    for block in &reply.blocks {
        match block {
            Block::Reasoning(Reasoning::Signed(item)) => {
                let parts = texts(&item["summary"]).chain(texts(&item["content"]));
                found.extend(item["thinking"].as_str().into_iter().chain(parts).map(String::from));
            }
            Block::Reasoning(Reasoning::Field { value, .. }) => {
                found.push(value.as_str().map_or_else(|| texts(value).collect(), String::from));
            }
            Block::Text(_) | Block::Call(_) => {}
        }
    }
    found.retain(|text| !text.trim().is_empty());
    // Some servers send the same reasoning in two fields.
    found.dedup();
    found.join("\n\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reasoning_is_shown_once_where_it_is_readable() {
        let field = |value| Reasoning::Field { name: String::new(), value };
        let blocks = [
            Reasoning::Signed(json!({"type": "thinking", "thinking": "One.", "signature": "opaque"})),
            Reasoning::Signed(json!({"type": "redacted_thinking", "data": "opaque"})),
            Reasoning::Signed(json!({"summary": [{"text": "Two."}], "encrypted_content": "opaque"})),
            field(json!("Three.")),
            field(json!([{"text": "Thr"}, {"text": "ee."}, {"data": "opaque"}])),
            field(json!({"id": "opaque"})),
        ];
        let reply = Reply { blocks: blocks.map(Block::Reasoning).into(), ..Reply::default() };
        assert_eq!(readable_reasoning(&reply), "One.\n\nTwo.\n\nThree.");
    }
}
