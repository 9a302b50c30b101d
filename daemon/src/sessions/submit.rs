//! Taking input: it joins the session's running turn or begins one, and is stored before anyone hears of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tomo_protocol::{Code, Fault, Keep, Mode, Permission};

use super::{Live, Sessions};
use crate::config::{Config, Snapshot};
use crate::gate::{Caller, Places};
use crate::ledger::{NewSession, SessionRow};
use crate::model::{Env, Event, Input, Secret, SessionId, TurnId, random_hex};
use crate::providers::{Choice, choose};
use crate::tools;
use crate::turn::Turn;

const MAX_RUNNING_TURNS: usize = 4096;
const MAX_NAME_BYTES: usize = 200;

pub struct Submission {
    /// A name or id.
    pub session: Option<String>,
    pub input: Input,
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub mode: Option<Mode>,
    pub permission: Permission,
    pub unattended: bool,
    pub keep: Keep,
    pub channel: String,
    pub env: Env,
}

pub struct Accepted {
    pub turn: TurnId,
    /// The input's sequence number, which is the turn's own unless it joined one.
    pub seq: u64,
    pub began_session: bool,
}

impl Sessions {
    pub async fn submit(self: &Arc<Self>, submission: Submission) -> Result<Accepted, Fault> {
        let (ledger, snapshot) = (&self.services.ledger, self.services.config.current());
        let mut choice = None;
        // Much can change across each wait, so the checks begin again after it.
        loop {
            let closing = {
                let mut state = self.state.lock();
                if state.is_stopping {
                    return Err(Code::Busy.because("the daemon is stopping; send the message again"));
                }
                let row = submission.session.as_deref().map(|name| self.lookup(name)).transpose()?.flatten();
                match (row.as_ref().and_then(|row| state.live.get(&row.id)), choice.take()) {
                    (Some(live), _) => {
                        let store = || ledger.write(|writer| writer.append_input(live.turn, submission.input.clone()));
                        if let Some(seq) = live.inbox.while_open(store) {
                            return Ok(Accepted { turn: live.turn, seq: seq?, began_session: false });
                        }
                        Some(live.clone())
                    }
                    (None, _) if state.live.len() >= MAX_RUNNING_TURNS => {
                        return Err(
                            Code::Limit.because(format!("{MAX_RUNNING_TURNS} turns are running; wait for some to end"))
                        );
                    }
                    (None, Some(choice)) => {
                        let turn = self.begin(row.as_ref(), submission, choice, &snapshot)?;
                        let id = turn.caller.turn;
                        state.live.insert(id.session, Live::spawn(self.clone(), turn));
                        return Ok(Accepted { turn: id, seq: id.seq, began_session: row.is_none() });
                    }
                    (None, None) => None,
                }
            };
            match closing {
                Some(live) => drop(live.ended().await),
                None => {
                    choice = Some(
                        choose(submission.model.as_deref(), &snapshot.config, &submission.env, &self.services.net)
                            .await?,
                    )
                }
            }
        }
    }

    fn begin(
        &self,
        row: Option<&SessionRow>,
        submission: Submission,
        choice: Choice,
        snapshot: &Snapshot,
    ) -> Result<Turn, Fault> {
        let Submission { session: name, input, env, .. } = submission;
        let new = match row {
            Some(_) => None,
            None => Some(NewSession {
                name: name.map(checked_name).transpose()?,
                channel: submission.channel,
                keep: submission.keep,
            }),
        };
        let cwd = match submission.cwd.or_else(|| row.map(|row| row.cwd.clone())) {
            Some(cwd) => checked_folder(&cwd)?,
            None => checked_folder(&default_folder(&snapshot.config, &env)?)?,
        };
        let mut notices = Vec::new();
        if let Some(error) = &snapshot.error {
            notices.push(format!("the config is broken, so the last good one is in effect: {error}"));
        }
        if choice.is_guess && row.is_none() {
            notices.push(format!(
                "using {}; choose another with -m or `tomo config set default_model`",
                choice.model.name
            ));
        }

        let session = row.map_or_else(SessionId::random, |row| row.id);
        let turn = self.services.ledger.begin_turn(
            session,
            new.as_ref(),
            &cwd,
            input,
            &notices.into_iter().map(Event::Notice).collect::<Vec<_>>(),
        )?;
        let homes = [env.home(), std::env::home_dir().unwrap_or_else(|| env.home())];
        let places =
            Arc::new(Places::survey(cwd, &homes, self.output.join(session.to_string()), self.own_paths.clone()));
        Ok(Turn {
            services: self.services.clone(),
            model: choice.model,
            caller: Caller {
                turn,
                places: places.clone(),
                mode: submission.mode.unwrap_or(snapshot.config.mode),
                permission: submission.permission,
                unattended: submission.unattended,
            },
            tools: tools::Context {
                places,
                env,
                credential: Secret::new(&random_hex::<16>()),
                jobs: Default::default(),
            },
            inbox: Arc::default(),
        })
    }
}

fn checked_name(name: String) -> Result<String, Fault> {
    if name.parse::<SessionId>().is_ok() {
        return Err(
            Code::NotFound.because(format!("there is no session with the id {name}; `tomo sessions --all` lists them"))
        );
    }
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(Code::Invalid.because(format!("a session's name is 1 to {MAX_NAME_BYTES} bytes on one line")));
    }
    Ok(name)
}

fn checked_folder(path: &Path) -> Result<PathBuf, Fault> {
    let cause = match path.canonicalize() {
        _ if path.is_relative() => "it is not an absolute path".into(),
        Ok(folder) if folder.to_str().is_none() => "its name is not UTF-8".into(),
        Ok(folder) if folder.is_dir() => return Ok(folder),
        Ok(_) => "it is not a folder".into(),
        Err(error) => error.to_string(),
    };
    Err(Code::Invalid.because(format!("cannot work in {}: {cause}; give another cwd", path.display())))
}

fn default_folder(config: &Config, env: &Env) -> Result<PathBuf, Fault> {
    let folder = config.workdir.path(env, "workdir")?;
    std::fs::create_dir_all(&folder)
        .map_err(|error| Code::Config.because(format!("cannot make the workdir {}: {error}", folder.display())))?;
    Ok(folder)
}
