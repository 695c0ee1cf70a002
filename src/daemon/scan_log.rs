//! Logs scans and their problems.

use foldhash::HashSet;
use tracing::{info, warn};

use crate::cache::{Reason, Report};
use crate::fleet::ScanOutcome;

/// How many of one scan's full reads are logged with their paths.
const MAX_LOGGED_PATHS: usize = 50;

/// Omits routine scans, and problems that were already logged, so that an idle daemon writes nothing.
#[derive(Default)]
pub struct ScanLog {
    has_logged_scan: bool,
    /// The problems of the last save, and those logged since.
    known_problems: HashSet<String>,
}

impl ScanLog {
    /// Logs `outcome`. A scan that `is_save` repeats every problem that persists, so the others are forgotten.
    pub fn record_outcome(&mut self, outcome: &ScanOutcome, is_save: bool) {
        let problems: Vec<_> = (outcome.errors.iter().map(ToString::to_string))
            .chain(outcome.report.warnings.iter().map(ToString::to_string))
            .chain(outcome.warnings.iter().map(ToString::to_string))
            .collect();
        for problem in problems.iter().filter(|problem| !self.known_problems.contains(*problem)) {
            warn!("{problem}");
        }
        if is_save {
            self.known_problems.clear();
        }
        self.known_problems.extend(problems);

        let is_first_scan = !std::mem::replace(&mut self.has_logged_scan, true);
        if is_first_scan || !outcome.report.full.is_empty() {
            log_report(&outcome.report, is_first_scan);
        }
    }
}

fn log_report(report: &Report, is_first_scan: bool) {
    let full_reads = report.full.iter().filter(|(_, reason)| !is_first_scan || *reason != Reason::New);
    for (path, reason) in full_reads.take(MAX_LOGGED_PATHS) {
        info!(%reason, ?path, "read from the start");
    }
    for (reason, transcripts) in report.full_reasons() {
        info!(%reason, transcripts, "full scans");
    }
    info!(
        sessions = report.transcripts(),
        up_to_date = report.up_to_date,
        tail = report.tail,
        full = report.full.len(),
        mib_read = report.bytes_read >> 20,
        elapsed_ms = report.elapsed.as_millis(),
        "transcript scan complete"
    );
}
