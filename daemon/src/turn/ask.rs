//! One request to the model: streaming its words to the ledger, and mending a history that it refuses.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::briefing::Instructions;
use super::{Failure, History, Turn};
use crate::ledger::LedgerError;
use crate::model::{Dropped, Event, Reply};
use crate::providers::{Kind, Prompt, Stop};

/// Words are committed before they are shown, so they are gathered for this long: fast to the eye, light on the disk.
const DELTA_INTERVAL: Duration = Duration::from_millis(33);

impl Turn {
    /// The model's next reply, stored.
    pub(super) async fn ask(&self, history: &mut History) -> Result<(Reply, Stop), Failure> {
        // Stored only with the reply that proves them right, so that a hopeless request costs the session nothing.
        let mut repairs = Vec::new();
        let (mut reply, stop) = loop {
            let mut has_streamed = false;
            let error = match self.stream(history, &mut has_streamed).await {
                Err(Failure::Provider(error)) if !has_streamed => error,
                answer => break answer?,
            };
            let (repair, notice) = match error.kind {
                Kind::Overflow => (
                    history.older_half(),
                    "the conversation no longer fits the model's window; trying without its oldest messages",
                ),
                Kind::StaleReasoning if history.has_signed_reasoning() => (
                    Some(Dropped::SignedReasoning),
                    "the provider no longer accepts its earlier reasoning; trying without it",
                ),
                Kind::BadImage if history.has_images() => {
                    (Some(Dropped::Images), "the model did not accept an image; trying without images")
                }
                _ => return Err(error.into()),
            };
            let Some(repair) = repair else {
                // Left in the history, a message that cannot fit would fail every later turn.
                history.unanswered_input().map_or(Ok(()), |input| self.record(&Event::Drop(input)))?;
                return Err(error.into());
            };
            if !repairs.iter().any(|earlier| std::mem::discriminant(earlier) == std::mem::discriminant(&repair)) {
                self.record(&Event::Notice(notice.into()))?;
            }
            if matches!(repair, Dropped::Messages { .. }) {
                // The dropped messages may have carried changes that the old system text lacks.
                history.prefix = Some(self.new_prefix(&Instructions::read(&self.caller.places)));
            }
            history.drop(&repair);
            repairs.push(repair);
        };

        history.normalize(&mut reply);
        let turn = self.caller.turn;
        self.services.ledger.write(|writer| {
            if let Some(prefix) = history.prefix.as_ref().filter(|_| !repairs.is_empty()) {
                writer.append_prefix(turn, prefix)?;
            }
            repairs.into_iter().try_for_each(|repair| writer.append(turn, &Event::Drop(repair)).map(drop))?;
            writer.append(turn, &Event::Reply(reply.clone()))
        })?;
        Ok((reply, stop))
    }

    async fn stream(&self, history: &History, has_streamed: &mut bool) -> Result<(Reply, Stop), Failure> {
        let prefix =
            history.prefix.as_ref().ok_or_else(|| LedgerError::Damaged("the session has no system text".into()))?;
        let mut due = Instant::now() + DELTA_INTERVAL;
        let mut stream = self.model.ask(&self.services.net, &Prompt { prefix, messages: &history.messages }).await?;
        let mut unsent = String::new();
        loop {
            let step = match unsent.is_empty() {
                true => stream.advance(&mut unsent).await,
                false => timeout_at(due, stream.advance(&mut unsent)).await.unwrap_or(Ok(true)),
            };
            if matches!(step, Ok(false)) {
                return Ok(stream.finish());
            }
            if !unsent.is_empty() && (step.is_err() || Instant::now() >= due) {
                self.record(&Event::Delta(std::mem::take(&mut unsent)))?;
                (*has_streamed, due) = (true, Instant::now() + DELTA_INTERVAL);
            }
            step?;
        }
    }
}
