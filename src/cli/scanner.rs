//! Refreshes a command's index, with a progress bar, and collects the problems.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::{Context, SourceSelection};
use super::terminal::Progress;
use crate::cache::{Cache, Report};
use crate::commands::{CommandError, Diagnostic, ExitStatus, collect_diagnostics};
use crate::fleet::{Query, SessionIndex};
use crate::usage::PriceTable;

pub struct Scanner {
    /// It is leaked: freeing a large fleet before exit would take a tenth of the run time.
    pub index: &'static mut SessionIndex,
    pub price_table: Arc<PriceTable>,
    progress: Progress,
}

pub struct RefreshResult {
    pub report: Report,
    pub diagnostics: BTreeSet<Diagnostic>,
    /// A failure if a transcript or directory could not be read.
    pub exit_status: ExitStatus,
}

impl Scanner {
    pub fn new(sources: SourceSelection, cache: Cache, price_table: Arc<PriceTable>) -> Self {
        let progress = Progress::default();
        let index = sources.build_index(progress.attach_to(cache), Arc::clone(&price_table));
        Self { index: Box::leak(Box::new(index)), price_table, progress }
    }

    /// Creates a scanner of `sources` with the cache and prices that `context` selects.
    pub fn from_context(context: &Context, sources: SourceSelection) -> Result<Self, CommandError> {
        Ok(Self::new(sources, context.create_cache()?, context.load_price_table()?))
    }

    pub fn refresh_index(&mut self, query: &Query) -> RefreshResult {
        let outcome = self.index.refresh_all(query).outcome;
        self.progress.clear_bar();
        RefreshResult {
            diagnostics: collect_diagnostics(self.index, &outcome),
            exit_status: ExitStatus::from_success(outcome.errors.is_empty()),
            report: outcome.report,
        }
    }
}
