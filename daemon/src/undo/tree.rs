//! A project as one scan saw it, its form on disk, and the difference between two.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::model::content::{Hash, Kind, Nanos, Stat, State, is_before};

const FORMAT: &[u8; 8] = b"tomoidx1";
const KINDS: [Kind; 6] = [Kind::File, Kind::Link, Kind::Folder, Kind::Unkept, Kind::Ignored, Kind::Closed];

/// What a file keeps when it is renamed: its inode, which is used again, and its birth time.
type Identity = (i64, Nanos);

#[derive(Debug, Default, PartialEq)]
pub struct Tree {
    /// What each folder that was read holds, in order of name. The paths are relative to the project.
    pub folders: HashMap<PathBuf, Vec<Entry>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub name: OsString,
    pub state: State,
    pub stat: Stat,
    /// Whether it was last changed so long before it was read that any later change must show in `stat`.
    pub is_settled: bool,
}

#[derive(Debug)]
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<State>,
    pub after: Option<State>,
    /// When it happened, unless it is a removal.
    pub time: Option<Nanos>,
    /// Whether this is an older file from where no copies are made, so that removing it would lose it.
    pub is_moved_in: bool,
}

pub fn find<'a>(entries: &'a [Entry], name: &OsStr) -> Option<&'a Entry> {
    entries.binary_search_by(|entry| entry.name.as_os_str().cmp(name)).ok().map(|index| &entries[index])
}

impl Entry {
    fn is_copied(&self) -> bool {
        matches!(self.state.kind, Kind::File | Kind::Link)
    }

    fn identity(&self) -> Identity {
        (self.stat.inode, self.stat.born)
    }

    /// Gaining or losing a copy is no change to a file.
    fn is_same(&self, other: &Self) -> bool {
        self.state == other.state
            || self.state.kind != other.state.kind && self.stat == other.stat && self.stat != Stat::default()
    }
}

impl Tree {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.folders.values().flatten()
    }

    /// Whether the scan could not tell what `folder` held, as opposed to finding no such folder.
    fn is_blind_to(&self, folder: &Path) -> bool {
        let nearest =
            folder.ancestors().find_map(|inner| Some((self.folders.get(inner.parent()?)?, inner.file_name()?)));
        !self.folders.contains_key(folder)
            && nearest.is_none_or(|(entries, name)| {
                find(entries, name).is_some_and(|entry| matches!(entry.state.kind, Kind::Folder | Kind::Closed))
            })
    }

    /// What happened between `self` and `new`, all of it after `since`.
    pub fn differences(&self, new: &Self, since: Nanos) -> Vec<Difference> {
        let mut found = Vec::new();
        for (folder, entries) in &self.folders {
            let present = new.folders.get(folder).map_or(&[][..], Vec::as_slice);
            if present != entries && !new.is_blind_to(folder) {
                let gone = entries.iter().filter(|entry| find(present, &entry.name).is_none());
                found.extend(gone.map(|entry| Difference {
                    path: folder.join(&entry.name),
                    before: Some(entry.state),
                    after: None,
                    time: None,
                    is_moved_in: false,
                }));
            }
        }
        let mut identities = None;
        for (folder, entries) in
            new.folders.iter().filter(|(folder, entries)| self.folders.get(*folder) != Some(entries))
        {
            let (known, is_blind) = (self.folders.get(folder).map_or(&[][..], Vec::as_slice), self.is_blind_to(folder));
            for entry in entries {
                let old = find(known, &entry.name);
                let is_unseen = is_blind || old.is_some_and(|old| old.state.kind == Kind::Closed);
                let is_old = entry.state.kind == Kind::Folder || is_before(entry.stat.changed, since);
                if old.is_some_and(|old| old.is_same(entry)) || is_unseen && is_old {
                    continue;
                }
                let is_moved_in = entry.stat.born != 0 && old.is_none_or(|old| old.identity() != entry.identity()) && {
                    let (copied, uncopied) = identities.get_or_insert_with(|| self.identities());
                    !copied.contains(&entry.identity())
                        && (uncopied.contains(&entry.identity()) || is_before(entry.stat.born, since))
                };
                let unknown = State { kind: Kind::Ignored, mode: 0, hash: Hash::default() };
                found.push(Difference {
                    path: folder.join(&entry.name),
                    before: if is_blind { Some(unknown) } else { old.map(|old| old.state) },
                    after: Some(entry.state),
                    time: Some(entry.stat.changed),
                    is_moved_in,
                });
            }
        }
        found
    }

    /// Of the files that have a copy, and of those that have none.
    fn identities(&self) -> (HashSet<Identity>, HashSet<Identity>) {
        let those =
            |is_copied| self.entries().filter(|entry| entry.is_copied() == is_copied).map(Entry::identity).collect();
        (those(true), those(false))
    }

    pub fn encode(&self, out: &mut impl Write) -> io::Result<()> {
        let count = |count: usize| (count as u32).to_le_bytes();
        out.write_all(FORMAT)?;
        out.write_all(&count(self.folders.len()))?;
        for (folder, entries) in &self.folders {
            let folder = folder.as_os_str().as_bytes();
            [&count(folder.len()), folder, &count(entries.len())].iter().try_for_each(|part| out.write_all(part))?;
            for Entry { name, state, stat, is_settled } in entries {
                let kind = KINDS.iter().position(|kind| *kind == state.kind).unwrap_or_default() as u8;
                let stat = [stat.inode, stat.size, stat.modified, stat.changed, stat.born].map(i64::to_le_bytes);
                let (flags, mode) = ([kind, u8::from(*is_settled)], state.mode.to_le_bytes());
                let parts = [&count(name.len()), name.as_bytes(), &flags, &mode, &state.hash.0, stat.as_flattened()];
                parts.iter().try_for_each(|part| out.write_all(part))?;
            }
        }
        Ok(())
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes.strip_prefix(FORMAT)?);
        let mut tree = Self::default();
        for _ in 0..input.count()? {
            let folder = input.name()?.into();
            let entries = (0..input.count()?).map(|_| input.entry()).collect::<Option<_>>()?;
            tree.folders.insert(folder, entries);
        }
        input.0.is_empty().then_some(tree)
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take<const BYTES: usize>(&mut self) -> Option<[u8; BYTES]> {
        self.0.split_off(..BYTES)?.try_into().ok()
    }

    fn count(&mut self) -> Option<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn name(&mut self) -> Option<&'a OsStr> {
        let length = self.count()? as usize;
        self.0.split_off(..length).map(OsStr::from_bytes)
    }

    fn entry(&mut self) -> Option<Entry> {
        let (name, [kind, is_settled]) = (self.name()?.to_owned(), self.take()?);
        let state = State { kind: *KINDS.get(usize::from(kind))?, mode: self.count()?, hash: Hash(self.take()?) };
        let mut next = || self.take().map(i64::from_le_bytes);
        let stat = Stat { inode: next()?, size: next()?, modified: next()?, changed: next()?, born: next()? };
        Some(Entry { name, state, stat, is_settled: is_settled == 1 })
    }
}
