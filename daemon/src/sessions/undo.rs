//! Choosing the turn to undo, at a moment when nothing is running in its project.

use std::path::Path;

use tomo_protocol::{Code, Fault, TurnUndo, Undone};

use super::Sessions;
use super::scope::checked_folder;
use crate::gate::project_of;
use crate::model::SessionId;

impl Sessions {
    pub async fn undo(&self, request: TurnUndo) -> Result<Undone, Fault> {
        let (session, project, nothing) = match (&request.session, &request.cwd) {
            (Some(name), _) => (Some(self.find(name)?.id), None, "in this session".into()),
            (None, Some(cwd)) => {
                let project = project_of(&checked_folder(cwd)?).to_owned();
                (None, Some(project.clone()), format!("in {}", project.display()))
            }
            (None, None) => return Err(Code::Invalid.because("give a session or a cwd")),
        };
        let nothing = || Code::NotFound.because(format!("there is nothing to undo {nothing}"));
        self.refuse_if_running(session, project.as_deref())?;
        let checkpoint = self.services.ledger.newest_checkpoint(session, project.as_deref())?.ok_or_else(nothing)?;
        self.refuse_if_running(Some(checkpoint.turn.session), Some(&checkpoint.project))?;
        if request.turn.is_some_and(|turn| turn != checkpoint.turn.to_string()) {
            return Err(Code::Invalid.because("that turn is no longer the newest to have changed files; ask again"));
        }
        self.services.undo.undo(checkpoint, request.preview).await?.ok_or_else(nothing)
    }

    /// A turn that begins after this waits with its first change until the undo is over.
    fn refuse_if_running(&self, session: Option<SessionId>, project: Option<&Path>) -> Result<(), Fault> {
        let state = self.state.lock();
        let mut running = state.live.values();
        match running.find(|live| Some(live.turn.session) == session || Some(&*live.project) == project) {
            Some(live) => Err(Code::Busy.because(format!(
                "turn {} is running in {}; wait for it or stop it, then undo",
                live.turn,
                live.project.display()
            ))),
            None => Ok(()),
        }
    }
}
