//! Gathers the inputs of a plan: each transcript's status and its row.

use std::ffi::OsStr;

use super::settings::ScanSettings;
use super::transaction::{Access, ScanTransaction};
use crate::cache::checkpoint::Row;
use crate::cache::file::{CommonDirectory, FileStatus, TranscriptFile};
use crate::cache::resume::{BLOCKS_PER_SCAN, VerificationMode};
use crate::cache::store::RowDetail;
use crate::parallel;

/// From this many transcripts on, a second thread that calls `stat` while the rows load saves more than it costs.
const STAT_BATCH_SIZE: usize = 64;

/// Whether a scan has already covered the same transcripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    First,
    /// Unchanged transcripts are not verified again, and nothing is counted in the report.
    Repeat,
}

/// The inputs of a plan, with one element for each transcript.
pub(super) struct PlanInputs {
    pub statuses: Vec<FileStatus>,
    pub rows: Vec<Option<Row>>,
    pub verification_modes: Vec<VerificationMode>,
}

/// Loads the rows of the fold `kind` while it calls `stat`. A row that is not current always has its body.
pub(super) fn load_inputs(
    transaction: &mut ScanTransaction<'_>,
    settings: &mut ScanSettings,
    (kind, files): (&str, &[TranscriptFile]),
    (detail, access, pass): (RowDetail, Access, Pass),
) -> PlanInputs {
    let clock_tick = settings.clock_tick;
    let directory = CommonDirectory::from_paths(files.iter().map(|file| &*file.path));
    let observe = |file: &TranscriptFile| directory.observe_file(file.get_path(), clock_tick);
    let keys: Vec<&OsStr> = files.iter().map(|file| &*file.key).collect();
    let (mut statuses, mut rows) = parallel::map_items_during(files, STAT_BATCH_SIZE, observe, || {
        transaction.load_rows(kind, &keys, detail, access)
    });

    let is_stale = |index: &usize| match (&rows[*index], &statuses[*index]) {
        (None, _) => false,
        (Some(row), FileStatus::Regular(observation)) => !row.checkpoint.is_current(&observation.stat),
        (Some(_), _) => true,
    };
    let stale_indexes: Vec<_> = (0..files.len()).filter(is_stale).collect();
    if detail == RowDetail::Outline {
        let stale_keys: Vec<_> = stale_indexes.iter().map(|index| keys[*index]).collect();
        let full_rows = transaction.load_rows(kind, &stale_keys, RowDetail::Body, access);
        stale_indexes.iter().zip(full_rows).for_each(|(index, row)| rows[*index] = row);
    }
    // Another process may have committed since the first `stat`, which would make the file look truncated.
    let new_statuses = parallel::map_items(&stale_indexes, STAT_BATCH_SIZE, |index| observe(&files[*index]));

    let mut verification_modes = vec![VerificationMode::Bounded; files.len()];
    let mut can_save_cursor = None;
    for (index, status) in stale_indexes.into_iter().zip(new_statuses) {
        if let (Some(Row { checkpoint, .. }), FileStatus::Regular(observation)) = (&rows[index], &status) {
            let stat = &observation.stat;
            let is_in_progress = checkpoint.stat == *stat && checkpoint.verification.remaining_blocks > 0;
            let needs_cursor = checkpoint.offset > BLOCKS_PER_SCAN * settings.block_size
                && !checkpoint.verification.is_complete(stat)
                && access != Access::ReadOnly;
            verification_modes[index] = if pass == Pass::Repeat && checkpoint.stat == *stat {
                VerificationMode::Skip
            } else if is_in_progress
                && let Some(schedule) = &mut settings.idle_schedule
                && schedule.claim_verification(&files[index].key, stat)
            {
                VerificationMode::Exhaustive
            } else if needs_cursor && !*can_save_cursor.get_or_insert_with(|| transaction.can_save()) {
                VerificationMode::BoundedFrom(fastrand::u64(..))
            } else {
                VerificationMode::Bounded
            };
        }
        statuses[index] = status;
    }
    PlanInputs { statuses, rows, verification_modes }
}
