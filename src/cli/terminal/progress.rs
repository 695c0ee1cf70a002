//! A progress bar for slow scans.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::Cache;

/// How long a scan runs before its progress is shown.
const DISPLAY_DELAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Progress(Arc<Mutex<ProgressState>>);

#[derive(Default)]
struct ProgressState {
    started_at: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Progress {
    /// Shows the progress of the scans of `cache` on stderr, if that is a terminal.
    pub fn attach_to(&self, cache: Cache) -> Cache {
        if !io::stderr().is_terminal() {
            return cache;
        }
        let state = Arc::clone(&self.0);
        cache.with_progress(move |progress| {
            // A reader never blocks on the terminal: the next read reports again.
            if let Ok(mut state) = state.try_lock()
                && let Some(bar) = state.get_bar("Reading transcripts {wide_bar} {bytes}/{total_bytes}")
            {
                bar.set_length(progress.total);
                bar.set_position(progress.done);
            }
        })
    }

    /// Shows that the daemon is reading, if stderr is a terminal.
    pub fn tick_spinner(&self) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.get_bar("The daemon is reading transcripts {spinner} {elapsed}").inspect(|bar| bar.tick());
    }

    pub fn clear_bar(&self) {
        let state = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        state.bar.inspect(|bar| bar.finish_and_clear());
    }
}

impl ProgressState {
    /// Returns `None` until [`DISPLAY_DELAY`] after the first call.
    fn get_bar(&mut self, template: &str) -> Option<&ProgressBar> {
        let create_bar =
            || ProgressBar::no_length().with_style(ProgressStyle::with_template(template).expect("a valid template"));
        let is_visible = self.started_at.get_or_insert_with(Instant::now).elapsed() >= DISPLAY_DELAY;
        is_visible.then(|| &*self.bar.get_or_insert_with(create_bar))
    }
}
