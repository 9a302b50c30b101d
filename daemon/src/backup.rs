//! One archive of everything stored: a `.tar.gz` with `config.yaml`, and the data folder under `data/`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use ignore::WalkBuilder;
use tempfile::TempDir;
use tomo_protocol::create_private_dir;

use crate::ledger;
use crate::model::files;

const CONFIG: &str = "config.yaml";
const DATA: &str = "data";

/// What is kept besides the ledger. It is a list of names, since `data_dir` may be a folder with other things in it.
const KEPT: &[&str] = &["user.md", "agents", "people", "brains", "skills", "skill-drafts", "catalogs", "adapters"];

/// Writes the archive around a `snapshot` of the ledger, and returns its size. It blocks.
pub fn create(snapshot: File, data: &Path, config: &Path, target: &Path) -> Result<u64> {
    let draft = tempfile::Builder::new().prefix(".tomo-").tempfile_in(target.parent().context("it has no folder")?)?;
    let mut archive = tar::Builder::new(GzEncoder::new(BufWriter::new(draft.as_file()), Compression::fast()));
    add_file(&mut archive, snapshot, &Path::new(DATA).join(ledger::FILE_NAME))?;
    if config.exists() {
        add(&mut archive, config, Path::new(CONFIG))?;
    }
    for kept in KEPT.iter().map(|name| data.join(name)).filter(|path| path.symlink_metadata().is_ok()) {
        for entry in WalkBuilder::new(kept).standard_filters(false).follow_links(true).build() {
            let path = entry.map_err(|error| anyhow!("{error}; mend it or move it away"))?.into_path();
            add(&mut archive, &path, &Path::new(DATA).join(path.strip_prefix(data)?))?;
        }
    }
    archive.into_inner()?.finish()?.into_inner().map_err(|error| error.into_error())?.sync_all()?;
    Ok(draft.persist(target)?.metadata()?.len())
}

/// Adds a folder or a regular file. A restore takes nothing else, so anything else is an error now.
fn add(archive: &mut tar::Builder<impl Write>, path: &Path, name: &Path) -> Result<()> {
    let added = if path.is_dir() {
        archive.append_dir(name, path).map_err(Into::into)
    } else {
        let file = files::open_regular(path).map_err(|error| anyhow!("{error}; mend it or move it away"));
        file.and_then(|file| add_file(archive, file, name))
    };
    added.with_context(|| format!("cannot add {}", path.display()))
}

/// The header states a size, and a byte more or less after it would spoil the rest of the archive.
fn add_file(archive: &mut tar::Builder<impl Write>, file: File, name: &Path) -> Result<()> {
    let (metadata, mut header) = (file.metadata()?, tar::Header::new_gnu());
    header.set_metadata(&metadata);
    let mut content = file.take(metadata.len());
    archive.append_data(&mut header, name, &mut content)?;
    ensure!(content.limit() == 0, "it changed while it was read; try again");
    Ok(())
}

/// An archive that has been unpacked and found whole.
pub struct Unpacked {
    folder: TempDir,
    pub sessions: u64,
}

impl Unpacked {
    /// Unpacks into a new folder under `near`. Nothing else is touched.
    pub fn open(archive: &Path, near: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(".restore-").tempdir_in(near)?;
        let mut archive = tar::Archive::new(GzDecoder::new(BufReader::new(File::open(archive)?)));
        for entry in archive.entries()? {
            let mut entry = entry.context("it is not a tomo backup, or it is damaged")?;
            let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
            ensure!(is_expected(&name), "it holds `{}`, which no tomo backup does", name.display());
            let path = folder.path().join(&name);
            if kind.is_dir() {
                create_private_dir(&path)?;
                continue;
            }
            ensure!(
                kind.is_file() || kind.is_gnu_sparse(),
                "`{}` in it is a link or a device, which no tomo backup holds",
                name.display()
            );
            let free = nix::sys::statvfs::statvfs(near)
                .map(|disk| u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()))?;
            ensure!(u128::from(entry.size()) < free, "`{}` in it is larger than the free disk space", name.display());
            path.parent().map_or(Ok(()), create_private_dir)?;
            let mut file = tomo_protocol::private_file().truncate(true).open(&path)?;
            std::io::copy(&mut entry, &mut file).context("it is cut short or damaged")?;
            file.set_permissions(fs::Permissions::from_mode(0o600 | entry.header().mode()? & 0o100))?;
            file.sync_all()?;
        }
        // The checksum comes last.
        std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).context("it is cut short or damaged")?;
        let ledger = folder.path().join(DATA).join(ledger::FILE_NAME);
        ensure!(ledger.is_file(), "it is not a tomo backup: it holds no ledger");
        Ok(Self { sessions: ledger::inspect(&ledger)?, folder })
    }

    pub fn config(&self) -> Option<PathBuf> {
        Some(self.folder.path().join(CONFIG)).filter(|path| path.exists())
    }

    /// Moves the archive's files into place, and what was there into `aside`. Returns whether anything was there.
    pub fn install(self, data: &Path, config: &Path, aside: &Path) -> Result<bool> {
        // A log left beside another ledger would corrupt it.
        let ledger_files = ["", "-wal", "-shm"].map(|suffix| format!("{}{suffix}", ledger::FILE_NAME));
        let names = ledger_files.iter().map(String::as_str).chain(KEPT.iter().copied());
        let mut moves: Vec<_> =
            names.map(|name| (self.folder.path().join(DATA).join(name), data.join(name), name)).collect();
        moves.extend(self.config().map(|restored| (restored, config.to_owned(), CONFIG)));
        for (_, place, name) in moves.iter().filter(|(_, place, _)| place.symlink_metadata().is_ok()) {
            create_private_dir(aside)?;
            relocate(place, &aside.join(name))?;
        }
        for (restored, place, _) in moves.iter().filter(|(restored, ..)| restored.exists()) {
            relocate(restored, place).with_context(|| format!("the earlier files are in {}", aside.display()))?;
        }
        Ok(aside.exists())
    }
}

fn is_expected(name: &Path) -> bool {
    let parts: Option<Vec<&OsStr>> =
        name.components().map(|part| if let Component::Normal(part) = part { Some(part) } else { None }).collect();
    match parts.as_deref() {
        Some([only]) => *only == CONFIG || *only == DATA,
        Some([first, second, ..]) => {
            *first == DATA && (*second == ledger::FILE_NAME || KEPT.iter().any(|kept| second == kept))
        }
        _ => false,
    }
}

/// Renames, or across file systems copies and then removes.
fn relocate(from: &Path, to: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices && from.is_dir() => {
            create_private_dir(to)?;
            fs::read_dir(from)?
                .try_for_each(|entry| entry.map(|entry| relocate(&entry.path(), &to.join(entry.file_name())))?)?;
            Ok(fs::remove_dir(from)?)
        }
        Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => {
            Ok(fs::copy(from, to).and_then(|_| fs::remove_file(from))?)
        }
        Err(error) => bail!("cannot move {} to {}: {error}", from.display(), to.display()),
        Ok(()) => Ok(()),
    }
}
