//! Collects the reports that a fold emits.

use std::sync::Arc;

use jiff::Timestamp;

use super::call::CallReport;

/// The longest model name that is kept, in bytes. The rest is truncated.
pub const MAX_MODEL_BYTES: usize = 4096;

/// Receives call reports from [`Fold::step_with_calls`](crate::Fold::step_with_calls).
#[derive(Debug, Default)]
pub struct CallSink {
    reports: Vec<CallReport>,
    last_model: Option<Arc<str>>,
}

impl CallSink {
    /// Adds `report`, with its time truncated to the millisecond, as it is stored.
    pub fn push_report(&mut self, mut report: CallReport) {
        report.call.at = Timestamp::from_millisecond(report.call.at.as_millisecond()).unwrap_or(report.call.at);
        self.reports.push(report);
    }

    /// Returns `name` as a shared string of at most [`MAX_MODEL_BYTES`]. A repeated name costs no allocation.
    pub fn intern_model(&mut self, name: &str) -> Arc<str> {
        let name = &name[..name.floor_char_boundary(MAX_MODEL_BYTES)];
        self.last_model.take_if(|model| **model != *name);
        Arc::clone(self.last_model.get_or_insert_with(|| name.into()))
    }

    /// Removes and returns the reports, in the order in which they were added.
    pub fn take_reports(&mut self) -> Vec<CallReport> {
        std::mem::take(&mut self.reports)
    }
}
