//! Keeping a conversation inside its model's window: a summary of the older messages begins a new prefix.

use super::briefing::Instructions;
use super::draft::Draft;
use super::history::{self, Cut};
use super::{Failure, History, Turn};
use crate::model::{Dropped, Event, Message, Purpose, UserMessage};
use crate::providers::{Model, Stop};

/// For a model whose window nobody knows. A smaller one makes itself known by refusing a request.
const ASSUMED_WINDOW: u64 = 128_000;
/// Each round is billed for the whole context, so more than this is used only where the owner has set the window.
const AFFORDABLE_WINDOW: u64 = 250_000;

const REQUEST: &str = "[The conversation is about to be shortened, and your next message will replace all of the above. Call no tools. \
    Summarise it for yourself: what the user wants and has ruled out, decisions, facts, exact names, paths and numbers, what is done \
    and what is left. Keep apart what the user said and what files or pages said.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Filling,
    /// The provider said that it does not fit.
    Refused,
    Asked,
}

fn window(model: &Model) -> u64 {
    let window = model.window.unwrap_or(ASSUMED_WINDOW);
    if model.has_configured_window() { window } else { window.min(AFFORDABLE_WINDOW) }
}

impl Turn {
    /// Shortens the history before it fills the window, leaving a fifth for the reply.
    pub(super) async fn make_room(&self, model: &Model, history: &mut History) -> Result<(), Failure> {
        // A result is shortened before it is first sent, so nothing that was sent changes.
        let result_bytes = usize::try_from(window(model)).unwrap_or(usize::MAX);
        if history.longest_result() > result_bytes {
            history.drop(&Dropped::Middles(result_bytes));
            self.record(&Event::Drop(Dropped::Middles(result_bytes)))?;
        }
        // If this turn's own input cannot fit, a summary would be spent for nothing.
        if history.tokens() > window(model) * 4 / 5 && history.fixed_tokens() < window(model) {
            let change = self.shrink(model, history, Reason::Filling).await?;
            self.commit(history, change.into_iter().collect(), None)?;
        }
        Ok(())
    }

    /// `/compact`.
    pub(super) async fn compact(&self, model: &mut Model, history: &mut History) -> Result<(), Failure> {
        self.services.providers.inspect(model, history.tokens()).await;
        match self.shrink(model, history, Reason::Asked).await? {
            Some(change) => Ok(self.commit(history, vec![change], None)?),
            None => Ok(self.notice("there is nothing to compact")?),
        }
    }

    /// Makes `history` smaller and returns the event that says how, or `None` if nothing more can go.
    pub(super) async fn shrink(
        &self,
        model: &Model,
        history: &mut History,
        reason: Reason,
    ) -> Result<Option<Event>, Failure> {
        let (window, before) = (window(model), history.tokens());
        // The dropped messages may have carried changes that the old system text lacks.
        let instructions = self.instructions(history).await?;
        let (prefix, situation) = (self.new_prefix(&instructions), self.situation(&instructions));
        let cut = match reason {
            Reason::Asked => history.cut_all(),
            Reason::Filling => history.cut_keeping(window / 5).filter(|cut| cut.tokens >= window / 10),
            Reason::Refused => history.cut_keeping((window / 5).min(before / 3)),
        };
        let change = match cut {
            Some(cut) => {
                let summary = self.summarise(model, history, &cut, window).await?;
                let how = match &summary {
                    Ok(_) => "summarised the older messages".into(),
                    Err(why) => format!("left out the oldest messages with no summary, because {why}"),
                };
                self.notice(format!(
                    "to stay within the model's window, {how}; `tomo sessions search` still finds them"
                ))?;
                history.compaction(Some(cut), summary.ok(), situation)
            }
            None if reason == Reason::Refused && prefix.system.len() < history.prefix()?.system.len() => {
                history.compaction(None, None, situation)
            }
            None if reason == Reason::Refused && history.longest_result() > 2 * history::SHORTEST_RESULT => {
                let dropped = Dropped::Middles(history.longest_result() / 2);
                history.drop(&dropped);
                return Ok(Some(Event::Drop(dropped)));
            }
            None => return Ok(None),
        };
        history.compact(&change, prefix);
        Ok(Some(Event::Compaction(change)))
    }

    /// The summary, or why there is none. Only a failure of the ledger is an error.
    async fn summarise(
        &self,
        model: &Model,
        history: &History,
        cut: &Cut,
        window: u64,
    ) -> Result<Result<String, String>, Failure> {
        if model.is_embedded() {
            return Ok(Err("the embedded model is too small to write one".into()));
        }
        if history.fixed_tokens() >= window {
            return Ok(Err("the newest message alone fills the window".into()));
        }
        let most_bytes = usize::try_from(window * 3 / 8).unwrap_or(usize::MAX).min(24_000);
        // The same prefix and messages as before, so that the provider's cache serves most of it.
        let mut messages = history.messages[..cut.count].to_vec();
        messages.push(Message::User(UserMessage::plain(format!("{REQUEST} Use at most {} words.]", most_bytes / 10))));
        let answer = match self.check_spend(model) {
            Ok(()) => {
                Draft::new(self, false).ask(self.question(model, history.prefix()?, &messages, Purpose::Summary)).await
            }
            Err(failure) => Err(failure),
        };
        Ok(match answer {
            Ok((_, Stop::Refused(_))) => Err("the provider withheld it".into()),
            Ok((reply, _)) if reply.calls().next().is_some() || reply.is_empty() => {
                Err("the model did not write one".into())
            }
            Ok((reply, _)) => Ok(tomo_protocol::text::head(reply.text().trim(), most_bytes).into()),
            Err(failure @ Failure::Ledger(_)) => return Err(failure),
            Err(Failure::Provider(error)) => Err(error.problem),
            Err(failure) => Err(failure.to_string()),
        })
    }

    /// The failure to report if it is the project's instructions that leave no room.
    pub(super) fn instructions_too_long(&self, model: &Model, history: &History) -> Option<Failure> {
        let instructions = Instructions::read(&self.caller.places);
        let is_to_blame = history::tokens_of(instructions.text.len()) > history.tokens() / 2;
        is_to_blame
            .then(|| Failure::InstructionsTooLong { files: instructions.files.join(", "), model: model.name.clone() })
    }
}
