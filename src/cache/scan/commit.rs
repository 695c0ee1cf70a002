//! The third stage: counts the results in the report, and stages the changes that one transaction then writes.

use std::path::PathBuf;

use super::execute::TaskResult;
use super::task::TaskOutcome;
use crate::cache::checkpoint::Row;
use crate::cache::file::TranscriptFile;
use crate::cache::report::{Report, Warning};
use crate::cache::resume::Decision;
use crate::cache::store::{Purge, StagedRow};

/// Adds the `result` for `file` to `report`.
pub(super) fn count_result<T>(report: &mut Report, file: &TranscriptFile, result: &TaskResult<T>) {
    let get_path = || PathBuf::from(file.get_path());
    let outcome = match result {
        TaskResult::Done(_, Some(outcome)) => outcome,
        TaskResult::Done(_, None) | TaskResult::Deleted(None) => return report.up_to_date += 1,
        TaskResult::Deleted(Some(_)) | TaskResult::Failed(_) => return report.failed += 1,
    };
    match outcome.decision {
        Decision::UpToDate => report.up_to_date += 1,
        Decision::Tail => report.tail += 1,
        Decision::Full(reason) => report.full.push((get_path(), reason)),
    }
    report.bytes_read += outcome.bytes_read;
    report.bytes_verified += outcome.bytes_verified;
    if outcome.long_line_count > 0 {
        report.warnings.push(Warning::LongLines { path: get_path(), count: outcome.long_line_count });
    }
    if let Some(cause) = outcome.decompression_error.clone() {
        report.warnings.push(Warning::PartialDecompression { path: get_path(), cause });
    }
}

/// Takes the change that `result` makes to `row`, if there is one.
pub(super) fn take_row_change<T>(row: Option<&Row>, result: &mut TaskResult<T>) -> Option<StagedRow> {
    match result {
        TaskResult::Done(_, Some(outcome)) => take_checkpoint(row, outcome),
        TaskResult::Deleted(_) => Some(StagedRow::for_deletion(row?.stored_checksum, Purge::AllKinds)),
        TaskResult::Done(_, None) | TaskResult::Failed(_) => None,
    }
}

fn take_checkpoint(row: Option<&Row>, outcome: &mut TaskOutcome) -> Option<StagedRow> {
    let checkpoint = outcome.checkpoint.take()?;
    let purge = match (outcome.decision, row) {
        _ if outcome.replaces_wrong_row => Purge::AllKinds,
        (decision, _) if decision.is_content_replaced() => Purge::AllKinds,
        _ if outcome.is_last_line_modified => Purge::OwnKind,
        // The old row's blocks were not verified, so the change may have been a rewrite.
        (Decision::Full(_), Some(row)) if row.checkpoint.stat != checkpoint.stat => Purge::OwnKind,
        (Decision::Full(_), _) => Purge::Nothing,
        (Decision::UpToDate | Decision::Tail, _) => return Some(StagedRow::for_update(row?, checkpoint)),
    };
    let expected_checksum = row.and_then(|row| row.stored_checksum);
    Some(StagedRow { checkpoint: Some(checkpoint), expected_checksum, stored_chunk_count: 0, purge })
}
