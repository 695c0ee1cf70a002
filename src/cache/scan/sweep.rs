//! Checks the rows that a scan did not list, so that the text of a deleted or edited file does not stay in the store.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::settings::ScanSettings;
use super::transaction::{Access, ScanTransaction};
use crate::cache::checkpoint::{Checkpoint, Row};
use crate::cache::file::{FileStatus, SharedPath, observe_file, open_file, resolve_files};
use crate::cache::resume::{VerificationMode, select_blocks};
use crate::cache::store::{EmptySession, OutputUpdate, Purge, RowDetail, Snapshot, StagedRow};
use crate::parallel;

/// How many unlisted rows outside its roots a scan checks, unless it checks all.
const SAMPLE_ROW_COUNT: usize = 64;
const STAT_BATCH_SIZE: usize = 128;

/// Which unlisted rows a scan checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SweepScope {
    Nothing,
    /// Those below its roots, and a sample of the others.
    #[default]
    Sample,
    Everything,
}

/// The parameters of a sweep.
#[derive(Debug, Default)]
pub struct Sweep {
    pub scope: SweepScope,
    /// Canonical directories, below which every row is checked.
    pub roots: Vec<PathBuf>,
    /// Those of `roots` for which a fold was given the complete list of files. Its other rows there are deleted.
    pub complete_roots: Vec<(&'static str, PathBuf)>,
}

/// Stages the deletion of each row that `sweep` finds obsolete. Returns how many bytes it verified.
pub(super) fn sweep_unlisted_rows(
    transaction: &mut ScanTransaction<'_>,
    settings: &ScanSettings,
    sweep: &Sweep,
) -> u64 {
    let limit = match sweep.scope {
        SweepScope::Nothing => return 0,
        SweepScope::Sample => SAMPLE_ROW_COUNT,
        SweepScope::Everything => usize::MAX,
    };
    let listed_rowids = std::mem::take(&mut transaction.listed_rowids);
    let list_rows = |snapshot: &Snapshot<'_>| {
        Ok((snapshot.list_unlisted_rows(&listed_rowids, &sweep.roots, limit)?, snapshot.list_empty_sessions()?))
    };
    let (rows, empty_sessions) = transaction.read_store(Access::Repair, list_rows).unwrap_or_default();
    transaction.outputs.extend(find_deleted_sessions(empty_sessions));
    let paths: Vec<_> = rows.iter().map(|row| Path::new(&row.key)).collect();
    let files = resolve_files(&paths);
    let statuses = parallel::map_items(paths, STAT_BATCH_SIZE, |path| observe_file(path, settings.clock_tick));

    let mut changed_keys = BTreeMap::<String, Vec<SharedPath>>::new();
    for ((row, file), status) in rows.into_iter().zip(files).zip(statuses) {
        let is_excluded =
            sweep.complete_roots.iter().any(|(kind, root)| *kind == row.kind && Path::new(&row.key).starts_with(root));
        let purge = match status {
            FileStatus::Missing | FileStatus::Irregular(_) => Purge::AllKinds,
            FileStatus::Unknown(_) => continue,
            // A directory on its path has become a link, so the file has another key now.
            FileStatus::Regular(_) if file.key != row.key || is_excluded => Purge::OwnKind,
            FileStatus::Regular(observation) => {
                if !row.verification.is_complete(&observation.stat) {
                    changed_keys.entry(row.kind).or_default().push(row.key);
                }
                continue;
            }
        };
        transaction.cache.stage_row(&row.kind, row.key, StagedRow::for_deletion(Some(row.stored_checksum), purge));
    }
    changed_keys.iter().map(|(kind, keys)| verify_rows(transaction, settings, kind, keys)).sum()
}

/// Returns the update that deletes each of `sessions` whose directory no longer exists, if there is one.
fn find_deleted_sessions(sessions: Vec<EmptySession>) -> Option<OutputUpdate> {
    let deleted_ids = parallel::map_items(sessions, STAT_BATCH_SIZE, |session| {
        matches!(observe_file(&session.directory, None), FileStatus::Missing).then_some(session.transcript_id)
    });
    let removed_transcript_ids: Vec<_> = deleted_ids.into_iter().flatten().collect();
    (!removed_transcript_ids.is_empty()).then(|| OutputUpdate { removed_transcript_ids, ..OutputUpdate::default() })
}

/// Verifies the blocks of the rows of `kind` for `keys`, which needs no fold. Returns how many bytes that read.
fn verify_rows(transaction: &mut ScanTransaction<'_>, settings: &ScanSettings, kind: &str, keys: &[SharedPath]) -> u64 {
    let key_refs: Vec<&OsStr> = keys.iter().map(|key| &**key).collect();
    let rows = transaction.load_rows(kind, &key_refs, RowDetail::Body, Access::Repair);
    let results = parallel::map_items(key_refs.into_iter().zip(&rows), 1, |(key, row)| {
        let mut bytes_verified = 0;
        // A file that cannot be read keeps its row.
        let change = row.as_ref().and_then(|row| verify_row(key.as_ref(), row, settings, &mut bytes_verified).ok()?);
        (change, bytes_verified)
    });
    let mut total_bytes = 0;
    for (key, (change, bytes_verified)) in keys.iter().zip(results) {
        total_bytes += bytes_verified;
        if let Some(change) = change {
            transaction.cache.stage_row(kind, key.clone(), change);
        }
    }
    total_bytes
}

fn verify_row(
    path: &Path,
    row: &Row,
    settings: &ScanSettings,
    bytes_verified: &mut u64,
) -> io::Result<Option<StagedRow>> {
    let checkpoint = &row.checkpoint;
    let FileStatus::Regular(observation) = observe_file(path, settings.clock_tick) else {
        return Ok(None);
    };
    let Some(mut blocks) = checkpoint.decode_blocks().filter(|_| row.is_intact) else {
        return Ok(Some(StagedRow::for_deletion(row.stored_checksum, Purge::OwnKind)));
    };
    let (block_indexes, verification) = select_blocks(checkpoint, &blocks, observation, VerificationMode::Bounded);
    if observation.stat.is_other_file(&checkpoint.stat)
        || !blocks.matches_file(&open_file(path)?, &block_indexes, bytes_verified)?
    {
        return Ok(Some(StagedRow::for_deletion(row.stored_checksum, Purge::AllKinds)));
    }
    if checkpoint.is_last_line_modified(path, &observation.stat)? {
        return Ok(Some(StagedRow::for_deletion(row.stored_checksum, Purge::OwnKind)));
    }
    // The row keeps its `stat`, since no new bytes were folded.
    let build_change = || StagedRow::for_update(row, Checkpoint { verification, ..checkpoint.clone() });
    Ok((verification != checkpoint.verification).then(build_change))
}
