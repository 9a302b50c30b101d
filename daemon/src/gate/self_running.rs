//! Finding a project's files that run by themselves, since the kernel guards paths and not names.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::Places;
use super::git_config;
use crate::model::files::{self, children};

/// In a git folder: what git runs or takes config from. The rest is data, which a commit must write.
const IN_GIT: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// Folders in a git folder that never hold another.
const GIT_DATA: [&str; 5] = ["objects", "refs", "logs", "hooks", "info"];
/// Folders that builds fill and delete.
const GENERATED: [&str; 6] = ["node_modules", "target", "venv", "build", "dist", "__pycache__"];
/// The search below the project's top ends at whichever comes first, so that a huge project costs no more.
const MAX_FOLDERS: usize = 64;
const MAX_ENTRIES: usize = 1000;
const MAX_GIT_FOLDERS: usize = 1000;
const MAX_CONFIGS: usize = 32;

/// Paths that would run by themselves, whether or not they exist.
pub struct SelfRunning<'a> {
    places: &'a Places,
    pub paths: BTreeSet<PathBuf>,
}

impl<'a> SelfRunning<'a> {
    /// Those in the project's top folder, in each folder down to the working one, and in their git data.
    pub fn at_the_top(places: &'a Places) -> Self {
        let mut found = Self { places, paths: BTreeSet::new() };
        for folder in places.cwd.ancestors().take_while(|folder| folder.starts_with(&places.project)) {
            Places::self_running_names().for_each(|name| found.add(folder.join(name)));
        }
        let users = [".gitconfig", ".config/git/config"].map(|name| places.home.join(name));
        found.follow_configs(users.into_iter().chain(["/etc/gitconfig".into()]).collect(), &places.project);
        found
    }

    /// Adds those that exist further down, nearest first.
    pub fn and_below(mut self) -> Self {
        let (mut unvisited, mut entries_left) = (VecDeque::from([self.places.project.clone()]), MAX_ENTRIES);
        for _ in 0..MAX_FOLDERS {
            let Some(folder) = unvisited.pop_front().filter(|_| entries_left > 0) else { break };
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(entries_left) {
                entries_left -= 1;
                let (name, path) = (entry.file_name(), entry.path());
                let is_plain = !name.as_encoded_bytes().starts_with(b".");
                if !is_plain && !self.paths.contains(&path) && self.places.runs_by_itself(&path) {
                    self.add(path);
                } else if is_plain
                    && entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !GENERATED.iter().any(|generated| name == *generated)
                {
                    unvisited.push_back(path);
                }
            }
        }
        self
    }

    fn add(&mut self, path: PathBuf) {
        let Some(tree) = path.parent().filter(|_| path.ends_with(".git")).map(Path::to_owned) else {
            self.paths.insert(path);
            return;
        };
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return self.add_git_folder(&path, &tree);
        }
        linked_git_folders(&tree).iter().for_each(|folder| self.add_git_folder(folder, &tree));
        self.paths.insert(path);
    }

    /// The folder itself, and those of its submodules and worktrees.
    fn add_git_folder(&mut self, top: &Path, tree: &Path) {
        let mut unvisited = VecDeque::from([top.to_owned()]);
        for _ in 0..MAX_GIT_FOLDERS {
            let Some(folder) = unvisited.pop_front() else { break };
            if folder.is_symlink() {
                self.paths.insert(folder);
                continue;
            }
            if folder == top || ["HEAD", "config", "commondir"].iter().any(|name| folder.join(name).exists()) {
                self.paths.extend(IN_GIT.map(|name| folder.join(name)));
                let own_tree = work_tree(&folder).filter(|_| folder != top);
                self.paths.extend(own_tree.iter().map(|tree| tree.join(".git")).filter(|link| link.is_file()));
                let configs = ["config", "config.worktree"].map(|name| folder.join(name));
                self.follow_configs(configs.into(), own_tree.as_deref().unwrap_or(tree));
            }
            let may_hold_more = |path: &PathBuf| match folder == top {
                true => path.ends_with("modules") || path.ends_with("worktrees"),
                false => !GIT_DATA.iter().any(|data| path.ends_with(data) && folder.join("HEAD").exists()),
            };
            unvisited.extend(children(&folder).filter(may_hold_more).filter(|path| path.is_dir()));
        }
    }

    /// Adds the hook folders and further configs that these configs name.
    fn follow_configs(&mut self, mut configs: Vec<PathBuf>, tree: &Path) {
        for _ in 0..MAX_CONFIGS {
            let Some(config) = configs.pop() else { break };
            for (key, value) in git_config::settings(&git_config::read(&config).unwrap_or_default()) {
                let from = |base: &Path| -> PathBuf {
                    let path =
                        value.strip_prefix("~/").map_or_else(|| base.join(&value), |it| self.places.home.join(it));
                    path.components().collect()
                };
                match key.as_str() {
                    "core.hookspath" if !value.is_empty() => _ = self.paths.insert(from(tree)),
                    "include.path" | "includeif.path" => {
                        let included = from(config.parent().unwrap_or(tree));
                        configs.push(included.clone());
                        self.paths.insert(included);
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Where a worktree or submodule at `tree` keeps its git data. That folder must point back at `tree`, or a command could
/// write a `.git` file that opens someone else's repository to the next one.
pub fn linked_git_folders(tree: &Path) -> Vec<PathBuf> {
    let pointer = |folder: &Path, name: &str| {
        let text = git_config::read(&folder.join(name))?;
        files::resolve(&folder.join(text.trim_start_matches("gitdir:").trim())).ok()
    };
    let Some(own) = pointer(tree, ".git") else { return Vec::new() };
    let common = pointer(&own, "commondir").filter(|common| own.parent() == Some(&common.join("worktrees")));
    match common {
        Some(common) if pointer(&own, "gitdir") == Some(tree.join(".git")) => vec![common],
        None if work_tree(&own).is_some_and(|named| named == tree) => vec![own],
        _ => Vec::new(),
    }
}

fn work_tree(git_folder: &Path) -> Option<PathBuf> {
    let settings = git_config::settings(&git_config::read(&git_folder.join("config"))?);
    files::resolve(&git_folder.join(&settings.iter().find(|(key, _)| key == "core.worktree")?.1)).ok()
}
