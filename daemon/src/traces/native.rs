//! One JSON document: a run, its calls, and its session's events from where its history begins to where it ends.

use serde::Serialize;
use serde_json::to_string;
use tomo_protocol::{ExportCursor, ExportPiece, Run, Time, VERSION};

use super::Result;
use crate::ledger::{CALLS_IN_PAGE, Reader};
use crate::model::{Event, Prefix, Record, TurnId};

/// Rises when a reader of the old form would misread the new one.
const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Entry {
    seq: u64,
    turn: String,
    time: Time,
    #[serde(flatten)]
    event: Whole,
}

/// An event as it is stored, but with a prefix in the place of its name.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Whole {
    Prefix {
        object: String,
        #[serde(flatten)]
        prefix: Prefix,
    },
    #[serde(untagged)]
    Stored(Event),
}

pub fn piece(ledger: &Reader, turn: TurnId, run: &Run, cursor: Option<ExportCursor>) -> Result<ExportPiece> {
    let mut text = String::new();
    let calls_after = match cursor {
        Some(ExportCursor::EventsAfter(seq)) => return events(ledger, turn, seq, text, false),
        Some(ExportCursor::CallsAfter(id)) => id,
        None => {
            let run = to_string(run)?;
            text = format!(r#"{{"format":"tomo-trace","version":{FORMAT},"tomo":"{VERSION}","run":{run},"calls":["#);
            0
        }
    };
    let calls = ledger.calls(turn, calls_after)?;
    push_items(&mut text, &calls, cursor.is_none())?;
    if let Some(last) = calls.get(CALLS_IN_PAGE - 1) {
        return Ok(ExportPiece { text, next: Some(ExportCursor::CallsAfter(last.id)) });
    }
    let history_after = match ledger.last_before(turn.session, turn.seq, "compaction")? {
        Some((_, Event::Compaction(compaction))) => compaction.replay_from - 1,
        _ => 0,
    };
    events(ledger, turn, history_after, text + "\n],\"events\":[", true)
}

fn events(ledger: &Reader, turn: TurnId, after: u64, mut text: String, is_first: bool) -> Result<ExportPiece> {
    let (records, next) = ledger.events_through(turn, after)?;
    let entries = records.into_iter().map(|Record { seq, turn, time, event }| {
        let event = match event {
            Event::Prefix { object } => Whole::Prefix { prefix: ledger.prefix(&object)?, object },
            event => Whole::Stored(event),
        };
        Ok(Entry { seq, turn: turn.to_string(), time, event })
    });
    push_items(&mut text, &entries.collect::<Result<Vec<_>>>()?, is_first)?;
    if next.is_none() {
        text += "\n]}\n";
    }
    Ok(ExportPiece { text, next: next.map(ExportCursor::EventsAfter) })
}

/// More of an open array, an item a line.
fn push_items(text: &mut String, items: &[impl Serialize], is_first: bool) -> Result<()> {
    for (index, item) in items.iter().enumerate() {
        text.extend([if is_first && index == 0 { "\n" } else { ",\n" }, &to_string(item)?]);
    }
    Ok(())
}
