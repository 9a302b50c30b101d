//! `tomod restore`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tomo_protocol::Restored;

use super::{Setup, ownership};
use crate::backup::Unpacked;

pub fn run(setup: &Setup, archive: &Path) -> Result<ExitCode> {
    let _home_lock = ownership::lock(&setup.home)?;
    let unpacked = Unpacked::open(archive, setup.home.path()).with_context(|| {
        format!(
            "cannot restore {}, so nothing was changed (`tomo backup FILE` makes the right kind of file)",
            archive.display()
        )
    })?;
    // The data goes where the config that will then be in effect looks for it.
    let config = unpacked.config().unwrap_or_else(|| setup.config.clone());
    let data_dir =
        Setup { home: setup.home.clone(), config, is_config_named: false }.load().map(|(_, data_dir)| data_dir);
    // A backup made while its config was broken is still worth having.
    let data_dir = data_dir.unwrap_or_else(|_| setup.home.path().to_owned());
    let _data_lock = ownership::lock_data(&setup.home, &data_dir)?;
    let aside = data_dir.join(chrono::Local::now().format("replaced-%Y%m%d-%H%M%S%.3f").to_string());
    let sessions = unpacked.sessions;
    let replaced = unpacked.install(&data_dir, &setup.config, &aside)?.then_some(aside);
    super::print(&Restored { data_dir, sessions, replaced })?;
    Ok(ExitCode::SUCCESS)
}
