//! `doctor`.

use anyhow::Result;
use tomo_protocol::{Check, DoctorRun, Health};

use crate::Exit;
use crate::link::tomod::{self, CannotStart};
use crate::link::{Target, environment};
use crate::terminal::output::{self, Style, patiently};

pub async fn run(target: &Target, json: bool) -> Result<Exit> {
    let checks = match target.connect().await {
        Ok(daemon) => patiently("checking", daemon.call(DoctorRun { env: Some(environment()) })).await?,
        Err(error) => without_daemon(target, error).await,
    };
    if json {
        output::json(&checks)?;
    } else {
        draw(&checks)?;
    }
    Ok(if checks.iter().any(tomod::failed) { Exit::Failed } else { Exit::Done })
}

async fn without_daemon(target: &Target, why: anyhow::Error) -> Vec<Check> {
    let mut checks = as_checks(why);
    for check in tomod::check_all(target, None).await.unwrap_or_else(as_checks) {
        if !checks.iter().any(|known| known.detail == check.detail) {
            checks.push(check);
        }
    }
    checks
}

fn as_checks(error: anyhow::Error) -> Vec<Check> {
    match error.downcast() {
        Ok(CannotStart(checks)) => checks,
        Err(error) => {
            vec![Check { name: "daemon".into(), health: Health::Fail, detail: format!("{error:#}"), fix: None }]
        }
    }
}

fn draw(checks: &[Check]) -> Result<()> {
    let width = checks.iter().map(|check| check.name.chars().count()).max().unwrap_or(0);
    let next_line = format!("\n{:6}{:width$}  ", "", "");
    for Check { name, health, detail, fix } in checks {
        let style = match health {
            Health::Ok => Style::Green,
            Health::Warn => Style::Yellow,
            Health::Fail => Style::Red,
        };
        let fix = fix.as_ref().map(|fix| format!("\nfix: {fix}")).unwrap_or_default();
        output::print_styled(style, &format!("{health:6}"))?;
        output::line(&format!("{name:width$}  {}", format!("{}{fix}", detail.trim_end()).replace('\n', &next_line)))?;
    }
    Ok(())
}
