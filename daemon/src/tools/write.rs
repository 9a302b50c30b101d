//! Writing a whole file.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use tomo_protocol::Class;

use super::{Context, Definition, Output, Tool, blocking, parse};
use crate::gate::{Permit, Places};
use crate::model::{Effect, files};

/// The largest file that is read whole to be edited or compared.
pub const MAX_FILE_BYTES: usize = 16 << 20;

pub const WRITE: Definition = Definition {
    name: "write",
    class: Class::Write,
    description: "Create or replace a file, making its folders.",
    parameters: r#"{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}"#,
    parse: parse::<Write>,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    path: String,
    content: String,
}

impl Tool for Write {
    fn input(&self) -> String {
        self.path.clone()
    }

    fn effects(&self, Context { places, .. }: &Context) -> io::Result<Vec<Effect>> {
        Ok(vec![Effect::Write(places.resolve(&self.path)?)])
    }

    fn detail(&self, effects: &[Effect], places: &Places) -> String {
        preview(effects, places, |_| Ok(self.content.clone().into_bytes()))
    }

    fn run(self: Arc<Self>, permit: Permit, _: &Context) -> BoxFuture<'_, io::Result<Output>> {
        blocking(move |_| {
            save(permit.writable()?, self.content.as_bytes())?;
            Ok(Output::success(format!("Wrote {} bytes to {}", self.content.len(), self.path)))
        })
    }
}

pub fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Replacing a file needs only its folder's permission, which would override the owner's "do not change this".
    if path.exists() {
        nix::unistd::access(path, nix::unistd::AccessFlags::W_OK)?;
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    files::write_atomically(path, bytes, 0o666)
}

/// The unified diff that `change` would make to the file that `effects` write.
pub fn preview(effects: &[Effect], places: &Places, change: impl FnOnce(&[u8]) -> io::Result<Vec<u8>>) -> String {
    let Some(Effect::Write(path)) = effects.last() else { return String::new() };
    let name = places.show(path);
    let (old_name, old) = match files::read_bounded(path, MAX_FILE_BYTES) {
        Ok(old) => (name.clone(), old),
        Err(error) if error.kind() == io::ErrorKind::NotFound => ("/dev/null".into(), Vec::new()),
        Err(error) => (format!("{name} (not shown: {error})"), Vec::new()),
    };
    match change(&old) {
        Ok(new) => {
            let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
            let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*old, &*new);
            let diff = diff.unified_diff().header(&old_name, &name).to_string();
            if diff.is_empty() { format!("{name}: no line would change") } else { diff }
        }
        Err(error) => format!("{name}: as the file stands, this would fail: {error}"),
    }
}
