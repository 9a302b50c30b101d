//! What a decision needs to know about the disk. It is looked up first, so that deciding stays a pure function.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tomo_protocol::Verdict;

use super::places::{Places, is_within};
use super::rules;
use super::self_running::SelfRunning;
use crate::config::Policy;
use crate::model::files;

#[derive(Debug, Default)]
pub struct Surroundings {
    /// Where the files that run by themselves really are: git's config may name any, and dotfile managers link them.
    self_running: Vec<PathBuf>,
    /// Where the paths that `ask` and `deny` rules spell out really lead.
    pub rule_targets: BTreeMap<PathBuf, PathBuf>,
}

impl Surroundings {
    pub fn survey(policy: &Policy, places: &Places, may_write: bool) -> Self {
        let holding_back = policy.rules.iter().filter(|(_, verdict)| **verdict != Verdict::Allow);
        let spelled = holding_back.filter_map(|(rule, _)| rules::spelled_path(rule, places));
        let rule_targets = spelled.filter_map(|path| files::resolve(&path).ok().map(|real| (path, real))).collect();
        Self { self_running: if may_write { self_running(places) } else { Vec::new() }, rule_targets }
    }

    pub fn runs_by_itself(&self, path: &Path) -> bool {
        self.self_running.iter().any(|target| is_within(path, target))
    }
}

fn self_running(places: &Places) -> Vec<PathBuf> {
    let mut known = Vec::from_iter(SelfRunning::at_the_top(places).paths);
    let hooks: Vec<_> =
        known.iter().filter(|path| path.ends_with("hooks")).flat_map(|folder| files::children(folder)).collect();
    known.extend(hooks);
    known.push(crate::config::ProjectConfig::path_in(&places.project));
    known.extend(Places::self_running_names().map(|name| places.home.join(name)));
    // A project may itself live under such a folder.
    known
        .iter()
        .filter_map(|path| files::resolve(path).ok())
        .filter(|target| !is_within(&places.project, target))
        .collect()
}
