//! The log: two files of bounded size, and stderr too in the foreground.

use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tomo_protocol::Home;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::{MakeWriterExt, OptionalWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const MAX_FILE_BYTES: usize = 4 << 20;

pub fn start(home: &Home, to_stderr: bool) -> std::io::Result<()> {
    tomo_protocol::create_private_dir(&home.logs())?;
    let mut options = std::fs::File::options();
    options.read(true).create(true).append(true).mode(0o600);
    let file = FileRotate::new(
        home.log(),
        AppendCount::new(1),
        ContentLimit::BytesSurpassed(MAX_FILE_BYTES),
        Compression::None,
        Some(options),
    );
    let stderr = move || OptionalWriter::from(to_stderr.then(std::io::stderr));
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(Mutex::new(file).and(stderr));
    // Only our own lines: a library's may quote a request.
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("tomod", Level::INFO)).init();
    // Not the panic's message, which may quote the text that it choked on.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("panicked at {}", panic.location().map_or_else(String::new, ToString::to_string))
    }));
    Ok(())
}
