//! Writes to stdout and stderr.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::AnsiColor;

use crate::commands::{Diagnostic, Level};
use crate::sanitize::sanitize_text;

/// Writes `text`, which must be sanitized already, to stdout.
pub fn print_text(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_ref())?;
    stdout.flush()
}

/// Sanitizes `line` and writes it to stdout.
pub fn print_line(line: impl Display) -> io::Result<()> {
    print_text(sanitize_text(line) + "\n")
}

/// Writes `diagnostic` to stderr, with a colored label.
pub fn print_diagnostic(Diagnostic { level, message }: &Diagnostic) {
    let color = match level {
        Level::Warning => AnsiColor::Yellow,
        Level::Error => AnsiColor::Red,
        Level::Note => AnsiColor::Cyan,
    };
    let style = color.on_default().bold();
    let line = format!("{style}{level}:{style:#} {message}\n");
    // A failure to write to stderr cannot be reported.
    let _ = anstream::stderr().write_all(line.as_bytes());
}
