//! Everything that is printed. Results go to stdout and the rest to stderr, never with a transcript's control characters.

mod cell;
mod chart;
mod csv;
pub mod format;
mod info;
mod json;
mod keyboard;
mod print;
mod progress;
mod shell;
mod table;

pub use self::cell::Cell;
pub use self::chart::Chart;
pub use self::csv::{CsvField, print_csv};
pub use self::info::TerminalInfo;
pub use self::json::{print_json, print_json_array};
pub use self::keyboard::{Keyboard, WaitOutcome};
pub use self::print::{print_diagnostic, print_line, print_text};
pub use self::progress::Progress;
pub use self::shell::format_resume_command;
pub use self::table::{Column, Table, render_fields};
