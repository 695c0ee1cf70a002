//! The first stage, which is pure: statuses and rows in, tasks out.

use std::io;

use crate::cache::checkpoint::Row;
use crate::cache::file::{FileStatus, Observation, TranscriptFile, is_compressed};
use crate::cache::fold::Fold;
use crate::cache::resume::{Decision, ResumeInputs, VerificationMode, decide_resume};

/// The work for one transcript that exists.
#[derive(Clone, Copy)]
pub(super) struct FoldTask<'a> {
    pub file: &'a TranscriptFile,
    /// Its `stat` bounds the read, and is what the new checkpoint records.
    pub observation: Observation,
    pub row: Option<&'a Row>,
    /// What the rule decides without reading the file or decoding the state.
    pub decision: Decision,
    pub verification_mode: VerificationMode,
    /// Whether the file has to be opened.
    pub needs_file: bool,
}

/// What to do about one transcript.
pub(super) enum PlanEntry<'a> {
    Task(FoldTask<'a>),
    /// It does not exist, so its rows are deleted. There is an error if something else is at its path.
    Deleted(Option<io::Error>),
    /// It cannot be checked, so its row stays.
    Failed(io::Error),
}

/// Returns one entry for each of `files`.
pub(super) fn plan_tasks<'a, F: Fold>(
    fold: &F,
    files: &'a [TranscriptFile],
    statuses: Vec<FileStatus>,
    rows: &'a [Option<Row>],
    verification_modes: &[VerificationMode],
) -> Vec<PlanEntry<'a>> {
    let plan_entry = |(index, status): (usize, FileStatus)| match status {
        FileStatus::Regular(observation) => {
            let file: &TranscriptFile = &files[index];
            let row = rows[index].as_ref();
            let decision = decide_resume(fold, row, &build_resume_inputs(file, observation));
            let is_current = row.is_some_and(|row| row.checkpoint.is_current(&observation.stat));
            let needs_file = decision != Decision::UpToDate || !is_current;
            let verification_mode = verification_modes[index];
            PlanEntry::Task(FoldTask { file, observation, row, decision, verification_mode, needs_file })
        }
        FileStatus::Missing => PlanEntry::Deleted(None),
        FileStatus::Irregular(error) => PlanEntry::Deleted(Some(error)),
        FileStatus::Unknown(error) => PlanEntry::Failed(error),
    };
    statuses.into_iter().enumerate().map(plan_entry).collect()
}

/// Returns the inputs of the rule that need no I/O.
pub(super) fn build_resume_inputs(file: &TranscriptFile, observation: Observation) -> ResumeInputs {
    ResumeInputs {
        stat: observation.stat,
        is_compressed: is_compressed(file.get_path()),
        has_decode_failure: false,
        has_block_mismatch: false,
    }
}

impl FoldTask<'_> {
    /// Returns how many bytes on disk have to be folded under `decision`.
    pub fn count_bytes_to_read(&self, decision: Decision) -> u64 {
        match (decision, self.row) {
            (Decision::UpToDate | Decision::Tail, Some(row)) => {
                self.observation.stat.size.saturating_sub(row.checkpoint.offset)
            }
            _ => self.observation.stat.size,
        }
    }
}
