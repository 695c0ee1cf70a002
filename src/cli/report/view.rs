//! The interface between a command and the refresh loop.

use std::io;

use jiff::Timestamp;

use crate::cli::context::Context;
use crate::cli::terminal::TerminalInfo;
use crate::cli::terminal::format::format_source_names;
use crate::commands::{Diagnostic, ExitStatus, Level};
use crate::fleet::{Query, Session, SessionIndex};
use crate::usage::{PriceTable, UNATTRIBUTED};

/// How many unpriced models a warning names.
const MAX_NAMED_MODELS: usize = 20;

/// A command that prints a [`View`] of the sessions.
pub trait ReportCommand {
    /// Returns the narrowest query that loads what the view needs.
    fn build_query(&self, context: &Context, now: Timestamp) -> anyhow::Result<Query>;

    fn build_view<'a>(&'a self, snapshot: &'a Snapshot<'a>) -> anyhow::Result<Box<dyn View + 'a>>;
}

/// A command's result, in each output format.
pub trait View {
    fn print_json(&self) -> io::Result<()>;

    fn print_csv(&self) -> io::Result<()>;

    /// Returns the text for a person, in pieces that end at line ends.
    fn render_text(&self, terminal: TerminalInfo) -> Vec<String>;

    /// Returns the messages about this result. Those of level [`Level::Note`] go only with the rendered text.
    fn list_diagnostics(&self) -> Vec<Diagnostic>;

    /// Whether the last lines matter most, so that `--watch` hides earlier ones in a short terminal.
    fn is_oldest_first(&self) -> bool {
        false
    }
}

/// The result of one refresh.
pub struct Snapshot<'a> {
    pub context: &'a Context,
    pub index: &'a SessionIndex,
    pub price_table: &'a PriceTable,
    /// The loaded sessions, which are a superset of those that the query selects.
    pub sessions: Vec<&'a Session>,
    pub now: Timestamp,
    pub exit_status: ExitStatus,
}

impl Snapshot<'_> {
    /// Names the sources that have sessions, such as `Claude Code and Codex`.
    pub fn format_source_names(&self) -> String {
        format_source_names(&self.index.list_active_sources())
    }
}

/// Names the `unpriced_models`. Calls with no model are only marked in the result, since no price file can price them.
pub fn build_unpriced_warning(unpriced_models: &[&str]) -> Option<Diagnostic> {
    let models: Vec<_> = unpriced_models.iter().copied().filter(|model| *model != UNATTRIBUTED).collect();
    let names = models[..models.len().min(MAX_NAMED_MODELS)].join(", ");
    let omitted = match models.len().saturating_sub(MAX_NAMED_MODELS) {
        0 => String::new(),
        omitted_count => format!(" and {omitted_count} more"),
    };
    let message = format!("no price for {names}{omitted}, so costs are too low; add prices with --prices FILE");
    (!models.is_empty()).then(|| Diagnostic::new(Level::Warning, message))
}
