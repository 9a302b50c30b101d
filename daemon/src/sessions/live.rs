//! The task that runs one turn, and sees it ended whatever happens.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::SetOnce;
use tomo_protocol::{TurnOutcome, TurnStatus};

use super::Sessions;
use crate::model::{TurnId, digest};
use crate::turn::{Inbox, Turn};

const PANICKED: &str = "an internal error ended this turn; `tomo daemon logs` has the details";
const STOPPED: &str = "the daemon was stopped during this turn; send a message to carry on";

pub struct Live {
    pub turn: TurnId,
    pub project: PathBuf,
    pub inbox: Arc<Inbox>,
    pub credential_digest: String,
    stop: SetOnce<TurnStatus>,
    outcome: SetOnce<TurnOutcome>,
}

impl Live {
    pub fn spawn(sessions: Arc<Sessions>, turn: Turn) -> Arc<Self> {
        let live = Arc::new(Self {
            turn: turn.caller.turn,
            project: turn.caller.places.project.clone(),
            inbox: turn.inbox.clone(),
            credential_digest: digest(&[turn.tools.credential.reveal().as_bytes()]),
            stop: SetOnce::new(),
            outcome: SetOnce::new(),
        });
        tokio::spawn(live.clone().drive(sessions, Box::new(turn)));
        live
    }

    /// The first reason given stands.
    pub fn stop(&self, status: TurnStatus) {
        self.inbox.close();
        let _ = self.stop.set(status);
    }

    pub async fn ended(&self) -> TurnOutcome {
        self.outcome.wait().await.clone()
    }

    async fn drive(self: Arc<Self>, sessions: Arc<Sessions>, turn: Box<Turn>) {
        let (status, error) = tokio::select! {
            biased;
            status = self.stop.wait() => (*status, (*status == TurnStatus::Interrupted).then(|| STOPPED.to_owned())),
            result = AssertUnwindSafe(turn.run()).catch_unwind() => match result {
                Ok(Ok(())) => (TurnStatus::Completed, None),
                Ok(Err(failure)) => (TurnStatus::Failed, Some(failure.to_string())),
                Err(_) => (TurnStatus::Failed, Some(PANICKED.to_owned())),
            },
        };
        self.inbox.close();
        turn.tools.jobs.end().await;
        turn.tools.jobs.set_aside().into_iter().for_each(|note| _ = turn.notice(note));
        turn.changes.end().await;
        if let Some(error) = &error {
            tracing::warn!("turn {} {status}: {error}", self.turn);
        }
        let mut state = sessions.state.lock();
        let outcome = sessions.services.ledger.end_turn(self.turn, status, error);
        state.live.remove(&self.turn.session);
        let _ = self.outcome.set(outcome);
    }
}
