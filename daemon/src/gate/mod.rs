//! Decides allow, ask or deny for each call, puts questions to the owner, and keeps the audit record.
//!
//! A [`Permit`] is the only way to a tool's effect, and only this module can make one.

mod approvals;
mod decide;
mod permit;
mod places;
mod rules;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tomo_protocol::{Approval, CallOutcome, Class, Decision, Label, Mode, Permission, Verdict, text};

pub use approvals::{Answer, Approvals};
pub use permit::Permit;
pub use places::Places;
pub use shell::read_command;

use crate::config::LiveConfig;
use crate::ledger::{Holder, Ledger, LedgerError};
use crate::model::{AuditEntry, Effect, Event, TurnId, random_hex};
use decide::{Ruling, Standing};

const QUESTION_LIFETIME: Duration = Duration::from_secs(30 * 60);
const OWNER: &str = "owner";
const AGENT: &str = "tomo";

pub struct Gate {
    config: Arc<LiveConfig>,
    ledger: Arc<Ledger>,
    pub approvals: Approvals,
}

/// The turn on whose behalf calls are made.
pub struct Caller {
    pub turn: TurnId,
    pub places: Arc<Places>,
    pub mode: Mode,
    pub permission: Permission,
    pub unattended: bool,
}

/// One call, as the gate sees it.
pub struct Request {
    pub call: String,
    pub tool: &'static str,
    pub class: Class,
    pub effects: Vec<Effect>,
    /// The whole command, path or pattern.
    pub input: String,
}

pub struct Refusal {
    pub outcome: CallOutcome,
    /// What the model is told.
    pub reason: String,
}

impl Request {
    pub fn summary(&self) -> String {
        text::one_line(&self.input, 200)
    }
}

impl Gate {
    pub fn new(config: Arc<LiveConfig>, ledger: Arc<Ledger>) -> Self {
        Self { config, ledger, approvals: Approvals::default() }
    }

    /// Judges a call, asks the owner if need be, and records the intent to run it. `detail` is for the question, and may block.
    pub async fn authorize(
        &self,
        caller: &Caller,
        labels: &BTreeSet<Label>,
        request: Request,
        detail: impl FnOnce(&[Effect]) -> String + Send + 'static,
    ) -> Result<Result<Permit, Refusal>, LedgerError> {
        let turn = caller.turn;
        let config = self.config.current().config;
        let grants = self.ledger.grants(&caller.places.project, turn.session)?;
        let standing = Standing {
            config,
            places: caller.places.clone(),
            mode: caller.mode,
            permission: caller.permission,
            grants,
        };
        let ruling = standing.decide(&request);
        let mut entry = AuditEntry {
            time: chrono::Utc::now(),
            session: turn.session,
            agent: AGENT.into(),
            person: OWNER.into(),
            call: request.call.clone(),
            tool: request.tool.into(),
            class: request.class,
            input: request.input.clone(),
            decision: ruling.verdict,
            reason: ruling.reason.clone(),
            approver: None,
            ran: false,
            outcome: None,
            labels: labels.iter().copied().collect(),
        };

        let mut refused = CallOutcome::Refused;
        if ruling.verdict == Verdict::Ask {
            let answer = if caller.unattended {
                self.ledger.append(turn, &Event::Notice(how_to_allow(&request, &ruling)))?;
                None
            } else {
                let effects = request.effects.clone();
                let detail =
                    tokio::task::spawn_blocking(move || detail(&effects)).await.map_err(std::io::Error::other)?;
                self.ask(caller, &request, &ruling, &entry, detail).await?
            };
            entry.time = chrono::Utc::now();
            entry.approver = answer.is_some().then(|| OWNER.into());
            (entry.decision, entry.reason) = match answer {
                None => {
                    refused = CallOutcome::Unanswered;
                    (Verdict::Deny, format!("it needs approval ({}), and nobody could give it", ruling.reason))
                }
                Some(Answer { decision: Decision::Deny, reason }) => (
                    Verdict::Deny,
                    format!("the user said no{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default()),
                ),
                Some(Answer { decision, .. }) => (Verdict::Allow, format!("approved ({decision})")),
            };
        }
        if entry.decision == Verdict::Deny {
            entry.outcome = Some(refused);
            self.ledger.write(|writer| writer.audit(&entry))?;
            return Ok(Err(Refusal { outcome: refused, reason: format!("Not run: {}", entry.reason) }));
        }

        let audit = self.ledger.write(|writer| {
            let audit = writer.audit(&entry)?;
            let (call, tool) = (request.call.clone(), request.tool.into());
            writer.append(turn, &Event::ToolStart { call, tool, summary: request.summary(), audit })?;
            Ok(audit)
        })?;
        if request.class != Class::Read {
            self.ledger.sync().await?;
        }
        Ok(Ok(Permit::new(request.effects, standing, audit)))
    }

    /// The owner's answer, or `None` if the question expires.
    async fn ask(
        &self,
        caller: &Caller,
        request: &Request,
        ruling: &Ruling,
        entry: &AuditEntry,
        detail: String,
    ) -> Result<Option<Answer>, LedgerError> {
        let turn = caller.turn;
        let approval = Approval {
            id: random_hex::<4>(),
            session: turn.session.to_string(),
            call: request.call.clone(),
            tool: request.tool.into(),
            class: request.class,
            summary: request.summary(),
            detail,
            reason: ruling.reason.clone(),
            covers: rules::describe(&ruling.wanted),
            expires: chrono::Utc::now() + QUESTION_LIFETIME,
        };
        self.ledger.write(|writer| {
            writer.audit(entry)?;
            writer.append(turn, &Event::Question(approval.clone()))
        })?;
        let id = approval.id.clone();
        let Some(answer) = self.approvals.ask(approval, QUESTION_LIFETIME).await else { return Ok(None) };
        self.ledger.write(|writer| {
            if matches!(answer.decision, Decision::Session | Decision::Always) {
                let session = (answer.decision == Decision::Session).then_some(turn.session);
                let holder = Holder { project: &caller.places.project, session };
                ruling.wanted.iter().try_for_each(|grant| writer.grant(holder, grant))?;
            }
            writer.append(turn, &Event::Answer { approval: id, decision: answer.decision })
        })?;
        Ok(Some(answer))
    }
}

fn how_to_allow(request: &Request, ruling: &Ruling) -> String {
    format!(
        "{} `{}` needs approval ({}), and nobody could be asked. Run it from a terminal, add a rule under policy.rules, or pass --permission {}.",
        request.tool,
        request.summary(),
        ruling.reason,
        if ruling.contained { Permission::AutoEdit } else { Permission::AutoAll },
    )
}
