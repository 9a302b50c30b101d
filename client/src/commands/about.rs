//! `version` and `completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use tomo_protocol::VERSION;

use crate::args::Cli;
use crate::terminal::output;
use crate::terminal::table::table;

pub const VERSION_LINE: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    concat!(" (commit ", env!("TOMO_COMMIT"), ", built ", env!("TOMO_BUILT"), ", "),
    concat!(env!("TOMO_COMPILER"), ", ", env!("TOMO_TARGET"), ")"),
);

pub fn version(json: bool) -> Result<()> {
    let facts = [
        ["version", VERSION],
        ["commit", env!("TOMO_COMMIT")],
        ["built", env!("TOMO_BUILT")],
        ["compiler", env!("TOMO_COMPILER")],
        ["target", env!("TOMO_TARGET")],
    ];
    let object = std::collections::BTreeMap::from(facts.map(|[name, value]| (name, value)));
    output::result(json, &object, &table(facts))
}

pub fn completions(shell: Shell) -> Result<()> {
    // Into memory first, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tomo", &mut script);
    output::print(&String::from_utf8(script)?)
}
