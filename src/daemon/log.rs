//! The daemon's log: a file of bounded size and, in the foreground, stderr.

use std::fmt::{self, Debug};
use std::fs::OpenOptions;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::field::Field;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::fmt::writer::{MakeWriterExt, OptionalWriter};

use super::instance::create_parent_directory;
use crate::sanitize::sanitize_text;

/// Past this size the log is renamed to `<name>.1`, replacing the previous one.
const MAX_LOG_BYTES: usize = 1 << 20;

pub fn init_logging(path: &Path, use_stderr: bool) -> Result<()> {
    // `FileRotate` would ignore this error.
    create_parent_directory(path).and_then(|()| OpenOptions::new().append(true).create(true).open(path)).with_context(
        || format!("cannot write the log {}; set CONSTRUCT_STATE_DIR to another directory", path.display()),
    )?;
    let content_limit = ContentLimit::BytesSurpassed(MAX_LOG_BYTES);
    let file = FileRotate::new(path, AppendCount::new(1), content_limit, Compression::None, None);
    let stderr = move || OptionalWriter::from(use_stderr.then(io::stderr));
    tracing_subscriber::fmt()
        .with_target(false)
        .log_internal_errors(false)
        .fmt_fields(debug_fn(format_field).delimited(" "))
        .with_writer(Mutex::new(file).and(stderr))
        .init();

    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        default_hook(panic);
        // On this thread, a panic inside the logger would deadlock on the logger's mutex.
        let message = panic.to_string();
        let _ = std::thread::Builder::new().spawn(move || tracing::error!("{message}"));
    }));
    Ok(())
}

/// Sanitizes every field, since any of them may hold a file name or a transcript's text.
fn format_field(writer: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> fmt::Result {
    let text = sanitize_text(format_args!("{value:?}"));
    match field.name() {
        "message" => writer.write_str(&text),
        name => write!(writer, "{name}={text}"),
    }
}
