//! What `/proc` says about a process.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::{sys, wait_until};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process(pub i32);

impl Process {
    fn all() -> impl Iterator<Item = Self> {
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Self)
    }

    /// The live processes whose directory is `folder` or lies under it.
    pub fn working_in(folder: &Path) -> Vec<Self> {
        Self::all().filter(|it| fs::read_link(it.path("cwd")).is_ok_and(|cwd| cwd.starts_with(folder))).collect()
    }

    pub fn name(self) -> String {
        field(&self.path("status"), "Name").unwrap_or_default()
    }

    /// A zombie counts as gone, since an orphan's reaper is outside the test's control.
    pub fn is_alive(self) -> bool {
        // The first thread becomes a zombie while the others may still hold the process's files open.
        let status = self.path("status");
        field(&status, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
            || field(&status, "Threads").is_some_and(|threads| threads.parse::<u32>().unwrap() > 1)
    }

    #[track_caller]
    pub fn wait_until_gone(self) {
        wait_until("the process to end", || !self.is_alive());
    }

    /// Does nothing if the process has already ended.
    pub fn signal(self, signal: Signal) {
        kill(Pid::from_raw(self.0), signal).ok();
    }

    /// Makes writes past this offset in any file fail, as on a full disk. `None` makes room again.
    pub fn limit_file_size(self, bytes: Option<u64>) {
        sys::limit_file_size(self.0, bytes).unwrap();
    }

    /// A size from `/proc/PID/status`, such as `VmRSS`, `RssAnon` or `VmHWM`, in bytes.
    pub fn memory(self, name: &str) -> u64 {
        field(&self.path("status"), name).unwrap().trim_end_matches(" kB").parse::<u64>().unwrap() * 1024
    }

    /// All the processor time of its threads, past and present, to the nanosecond.
    pub fn cpu(self) -> Duration {
        clock_getcpuclockid(Pid::from_raw(self.0)).unwrap().now().unwrap().into()
    }

    /// How often each live thread has left the processor.
    pub fn switches(self) -> Vec<(PathBuf, u64)> {
        let count = |task: &Path, name| field(&task.join("status"), name)?.parse::<u64>().ok();
        let both = |task: PathBuf| {
            let total = count(&task, "voluntary_ctxt_switches")? + count(&task, "nonvoluntary_ctxt_switches")?;
            Some((task, total))
        };
        self.tasks().into_iter().filter_map(both).collect()
    }

    pub fn threads(self) -> usize {
        self.tasks().len()
    }

    pub fn descriptors(self) -> usize {
        fs::read_dir(self.path("fd")).unwrap().count()
    }

    /// Includes the ones that have ended and were not reaped.
    pub fn children(self) -> Vec<Self> {
        let parent = Some(self.0.to_string());
        Self::all().filter(|it| field(&it.path("status"), "PPid") == parent).collect()
    }

    fn tasks(self) -> Vec<PathBuf> {
        fs::read_dir(self.path("task")).into_iter().flatten().flatten().map(|task| task.path()).collect()
    }

    fn path(self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.0).into()
    }
}

fn field(status: &Path, name: &str) -> Option<String> {
    let status = fs::read_to_string(status).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}
