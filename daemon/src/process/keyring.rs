//! The system keyring, reached through a child that lives for one request: this same program under another name.
//!
//! So the daemon holds no bus connection and remembers no failure, and a keyring that never answers can be killed.

use std::io::{self, Write};
use std::process::{ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use keyring_core::{CredentialStore, Entry, Error};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tomo_protocol::text::one_line;

use crate::model::Env;

pub const KEYRING_NAME: &str = "tomo-keyring";
const SERVICE: &str = "tomo";
const BUS_VARIABLE: &str = "DBUS_SESSION_BUS_ADDRESS";

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// The keyring may be asking the person for its password.
const ANSWER_LIMIT: Duration = Duration::from_secs(45);
const MAX_ANSWER_BYTES: u64 = 32 << 20;

/// Each names accounts under the service `tomo`.
#[derive(Serialize, Deserialize)]
pub enum KeyringRequest {
    Read(Vec<String>),
    Write { account: String, value: String },
    Erase(String),
}

/// For a read, each account's value if it has one.
type Answer = Result<Vec<Option<String>>, KeyringError>;

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
pub enum KeyringError {
    #[error("no keyring can be reached ({0})")]
    Missing(String),
    #[error("the keyring is locked, or its prompt was dismissed")]
    Locked,
    #[error("the keyring did not answer in {0} s")]
    Silent(u64),
    #[error("the keyring failed ({0})")]
    Failed(String),
}

/// The caller's session bus, else the daemon's.
fn bus_address(caller: &Env) -> Option<String> {
    let both = [caller.clone(), Env::of_daemon()];
    let named = both.iter().find_map(|env| env.variable(BUS_VARIABLE)).map(str::to_owned);
    named.or_else(|| both.iter().find_map(|env| Some(format!("unix:path={}/bus", env.variable("XDG_RUNTIME_DIR")?))))
}

pub async fn ask_keyring(request: &KeyringRequest, caller: &Env) -> Answer {
    let bus = bus_address(caller);
    if bus.is_none() && !cfg!(target_os = "macos") {
        return Err(KeyringError::Missing("there is no session bus".into()));
    }
    exchange(request, caller, bus).await.unwrap_or_else(|error| Err(KeyringError::Failed(error.to_string())))
}

async fn exchange(request: &KeyringRequest, caller: &Env, bus: Option<String>) -> io::Result<Answer> {
    let mut child = tokio::process::Command::new(super::own_program()?)
        .arg0(KEYRING_NAME)
        .env_clear()
        .env("HOME", caller.home())
        .envs(bus.map(|address| (BUS_VARIABLE, address)))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut stdout, mut answer) = (stdout.take(MAX_ANSWER_BYTES), Vec::new());
    let connected = async {
        stdin.write_all((serde_json::to_string(request)? + "\n").as_bytes()).await?;
        stdout.read_u8().await
    };
    let Ok(connected) = timeout(CONNECT_LIMIT, connected).await else {
        return Ok(Err(KeyringError::Silent(CONNECT_LIMIT.as_secs())));
    };
    connected?;
    let Ok(read) = timeout(ANSWER_LIMIT, stdout.read_to_end(&mut answer)).await else {
        return Ok(Err(KeyringError::Silent(ANSWER_LIMIT.as_secs())));
    };
    read?;
    child.wait().await?;
    // The parser's own error could quote a value.
    serde_json::from_slice(&answer).map_err(|_| io::Error::other("the process that asks it gave no answer"))
}

/// The child: reads a request, writes a line feed once it has tried to connect, and then the answer.
pub fn serve_keyring() -> ExitCode {
    let serve = || {
        let request = serde_json::from_str(&io::stdin().lines().next().ok_or(io::ErrorKind::UnexpectedEof)??)?;
        // Stdin closes when the daemon dies, and then nobody else would end a wait.
        std::thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(1)
        });
        let (store, mut stdout) = (open_store(), io::stdout());
        writeln!(stdout)?;
        let answer: Answer = match store {
            Ok(store) => perform(&store, request).map_err(|error| match error {
                Error::NoStorageAccess(_) => KeyringError::Locked,
                error => KeyringError::Failed(cause(&error)),
            }),
            Err(error) => Err(KeyringError::Missing(cause(&error))),
        };
        writeln!(stdout, "{}", serde_json::to_string(&answer)?)
    };
    if serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn open_store() -> keyring_core::Result<Arc<CredentialStore>> {
    #[cfg(target_os = "macos")]
    use apple_native_keyring_store::keychain::Store;
    #[cfg(not(target_os = "macos"))]
    use zbus_secret_service_keyring_store::Store;
    Ok(Store::new()?)
}

fn perform(store: &Arc<CredentialStore>, request: KeyringRequest) -> keyring_core::Result<Vec<Option<String>>> {
    fn unless_absent<T>(outcome: keyring_core::Result<T>) -> keyring_core::Result<Option<T>> {
        if matches!(outcome, Err(Error::NoEntry)) { Ok(None) } else { outcome.map(Some) }
    }
    let entry = |account: &str| Entry::new_in_store(store, SERVICE, account);
    match request {
        KeyringRequest::Read(accounts) => {
            accounts.iter().map(|account| unless_absent(entry(account)?.get_password())).collect()
        }
        KeyringRequest::Write { account, value } => entry(&account)?.set_password(&value).map(|()| Vec::new()),
        KeyringRequest::Erase(account) => unless_absent(entry(&account)?.delete_credential()).map(|_| Vec::new()),
    }
}

fn cause(error: &Error) -> String {
    let said = std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    one_line(said.trim_start_matches("zbus error: "), 200)
}
