//! Brings one transcript's state up to date, and builds its new checkpoint.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;

use super::plan::FoldTask;
use super::resume_point::{Decoding, ResumePoint, find_resume_point};
use super::settings::ScanSettings;
use crate::cache::calls::{CallChunks, CallReport, KeyScope};
use crate::cache::checkpoint::{Checkpoint, CheckpointBody, Row, VerificationState, describe_encoding_error};
use crate::cache::file::{FileStat, FileStatus, is_compressed, observe_file, open_file};
use crate::cache::fold::{Fold, Outline};
use crate::cache::reader::{BlockTable, LineFolder, ReadSummary, compute_range_checksum, read_compressed, read_plain};
use crate::cache::resume::{Decision, Reason, count_inner_blocks, extend_verification};

/// How often a file may be rewritten during a read before that is an error.
const MAX_READ_ATTEMPTS: usize = 20;

/// What the tasks of a plan share.
pub(super) struct TaskContext<'a> {
    pub settings: &'a ScanSettings,
    /// Receives the size of each read.
    pub report_progress: &'a (dyn Fn(u64) + Sync),
}

/// What is known about a transcript without its state. It includes an unterminated last line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileOutline {
    pub outline: Outline,
    /// The global keys of its calls.
    pub call_keys: Vec<u64>,
    /// The revision of its checkpoint, which changes whenever anything derived from the file may have.
    pub revision: u64,
    pub modified_at: Timestamp,
}

/// All that a fold derives from a transcript. It includes an unterminated last line.
pub struct FoldedFile<S> {
    pub file_outline: FileOutline,
    /// These two are complete only under [`Decoding::StateAndCalls`].
    pub state: S,
    pub reports: Vec<CallReport>,
}

/// What a task did.
pub(super) struct TaskOutcome {
    pub decision: Decision,
    /// The checkpoint to save, if it differs from the loaded one.
    pub checkpoint: Option<Checkpoint>,
    /// Whether `cache verify` found the loaded checkpoint wrong, although the resume rule accepted it.
    pub replaces_wrong_row: bool,
    /// Whether the unterminated last line of the loaded checkpoint was overwritten or truncated.
    pub is_last_line_modified: bool,
    pub bytes_read: u64,
    pub bytes_verified: u64,
    pub long_line_count: u64,
    pub decompression_error: Option<String>,
}

impl TaskOutcome {
    pub fn new(decision: Decision, bytes_verified: u64) -> Self {
        Self {
            decision,
            checkpoint: None,
            replaces_wrong_row: false,
            is_last_line_modified: false,
            bytes_read: 0,
            bytes_verified,
            long_line_count: 0,
            decompression_error: None,
        }
    }

    /// Returns the outcome of reusing `checkpoint`, whose warning is repeated.
    fn for_checkpoint(checkpoint: &Checkpoint, decision: Decision, bytes_verified: u64) -> Self {
        Self { decompression_error: checkpoint.decompression_error.clone(), ..Self::new(decision, bytes_verified) }
    }

    pub fn is_empty(&self) -> bool {
        self.decision == Decision::UpToDate
            && self.checkpoint.is_none()
            && self.bytes_read + self.bytes_verified == 0
            && self.decompression_error.is_none()
    }
}

type TaskOutput<S> = (FoldedFile<S>, TaskOutcome);

pub(super) fn run_task<F: Fold>(
    fold: &F,
    task: &FoldTask<'_>,
    context: &TaskContext<'_>,
    decoding: Decoding,
) -> io::Result<TaskOutput<F::State>> {
    let point = find_resume_point(fold, task, decoding)?;
    let check_last_line =
        |checkpoint: &Checkpoint| checkpoint.is_last_line_modified(task.file.get_path(), &task.observation.stat);
    let is_last_line_modified = point.checkpoint.map_or(Ok(false), check_last_line)?;
    let (mut folded, mut outcome) = match point.checkpoint {
        Some(checkpoint) if checkpoint.offset == task.observation.stat.size => {
            reuse_checkpoint(task, checkpoint, point)
        }
        _ => {
            let is_replaced = point.decision.is_content_replaced();
            match read_file(fold, task, context, point) {
                Ok(Some(output)) => output,
                Ok(None) => retry_full_read(fold, task, context)?,
                // This kind deletes the stored row, which only verification may have shown to be obsolete.
                Err(error) if is_replaced && error.kind() != io::ErrorKind::NotFound => {
                    return Err(io::Error::new(io::ErrorKind::InvalidData, error));
                }
                Err(error) => return Err(error),
            }
        }
    };
    outcome.is_last_line_modified = is_last_line_modified;
    if decoding == Decoding::StateAndCalls {
        fold.finish(&mut folded.state);
    }
    Ok((folded, outcome))
}

/// Like [`run_task`], for a caller that needs only the outline.
pub(super) fn refresh_task<F: Fold>(
    fold: &F,
    task: &FoldTask<'_>,
    context: &TaskContext<'_>,
) -> io::Result<(FileOutline, TaskOutcome)> {
    match task.row.filter(|_| !task.needs_file) {
        Some(row) => Ok((build_row_outline(row), TaskOutcome::for_checkpoint(&row.checkpoint, task.decision, 0))),
        None => {
            run_task(fold, task, context, Decoding::Outline).map(|(folded, outcome)| (folded.file_outline, outcome))
        }
    }
}

/// Returns the output for a file that has no bytes past `checkpoint`.
fn reuse_checkpoint<S>(task: &FoldTask<'_>, checkpoint: &Checkpoint, point: ResumePoint<'_, S>) -> TaskOutput<S> {
    let updated = update_verification(checkpoint, task.observation.stat, point.verification);
    let file_outline = build_file_outline(updated.as_ref().unwrap_or(checkpoint));
    let outcome = TaskOutcome {
        checkpoint: updated,
        ..TaskOutcome::for_checkpoint(checkpoint, point.decision, point.bytes_verified)
    };
    (FoldedFile { file_outline, state: point.state, reports: point.reports }, outcome)
}

/// Returns `checkpoint` with a new `stat` and `verification`, or `None` if it already has them.
pub(super) fn update_verification(
    checkpoint: &Checkpoint,
    stat: FileStat,
    verification: VerificationState,
) -> Option<Checkpoint> {
    (checkpoint.stat != stat || checkpoint.verification != verification).then(|| {
        let mut updated = Checkpoint { verification, ..checkpoint.clone() };
        updated.set_stat(stat);
        updated
    })
}

fn build_row_outline(row: &Row) -> FileOutline {
    let mut file_outline = build_file_outline(&row.checkpoint);
    file_outline.call_keys.extend(&row.call_keys);
    file_outline
}

fn build_file_outline(checkpoint: &Checkpoint) -> FileOutline {
    FileOutline {
        outline: checkpoint.outline.clone(),
        call_keys: checkpoint.body.as_ref().map(|body| body.calls.list_global_keys()).unwrap_or_default(),
        revision: checkpoint.revision,
        modified_at: checkpoint.stat.get_modified_time(),
    }
}

/// Reads a file again from its first byte, after it was rewritten during a read.
fn retry_full_read<F: Fold>(
    fold: &F,
    task: &FoldTask<'_>,
    context: &TaskContext<'_>,
) -> io::Result<TaskOutput<F::State>> {
    for _ in 1..MAX_READ_ATTEMPTS {
        let observation = match observe_file(task.file.get_path(), context.settings.clock_tick) {
            FileStatus::Regular(observation) => observation,
            FileStatus::Missing => return Err(io::ErrorKind::NotFound.into()),
            FileStatus::Irregular(error) | FileStatus::Unknown(error) => return Err(error),
        };
        let point = ResumePoint::from_start(Decision::Full(Reason::Rewritten));
        if let Some(output) = read_file(fold, &FoldTask { observation, ..*task }, context, point)? {
            return Ok(output);
        }
    }
    let message = format!("it was rewritten during each of {MAX_READ_ATTEMPTS} read attempts");
    Err(io::Error::new(io::ErrorKind::ResourceBusy, message))
}

/// Folds the bytes after `point`. Returns `None` if they may be a mixture of two versions of the file.
fn read_file<F: Fold>(
    fold: &F,
    task: &FoldTask<'_>,
    context: &TaskContext<'_>,
    point: ResumePoint<'_, F::State>,
) -> io::Result<Option<TaskOutput<F::State>>> {
    let stat = task.observation.stat;
    let mut outcome = TaskOutcome::new(point.decision, point.bytes_verified);
    let file = point.file.map_or_else(|| open_file(task.file.get_path()), Ok)?;
    let blocks = point.blocks.unwrap_or_else(|| BlockTable::new(context.settings.block_size));
    // It is not, if the file is unchanged and only its unterminated last line is read again.
    let is_extendable = blocks.is_extendable();
    let old_inner_count = count_inner_blocks(&blocks);
    let mut line_folder = LineFolder::new(fold, point.state, blocks.line_count, blocks.get_length() == 0);
    let read_range = if is_compressed(task.file.get_path()) { read_compressed } else { read_plain };
    let summary: io::Result<ReadSummary> =
        read_range(&file, blocks, stat.size, &mut line_folder, context.report_progress);

    let final_stat = FileStat::from_metadata(&file.metadata()?);
    if final_stat.is_other_file(&stat) || final_stat.size < stat.size {
        return Ok(None);
    }
    let mut summary = summary?;
    // An append changes the times before the size, so new times alone prove nothing. The checkpoint records the
    // earlier `stat`, so the next scan verifies the other blocks.
    let edge_blocks = summary.blocks.list_edge_blocks();
    if final_stat != stat
        && is_extendable
        && !summary.blocks.matches_file(&file, &edge_blocks, &mut outcome.bytes_verified)?
    {
        return Ok(None);
    }
    outcome.bytes_read = summary.bytes_read;
    outcome.decompression_error = summary.decompression_error.take();

    let blocks = summary.into_folded_blocks();
    let new_reports = line_folder.calls.take_reports();
    let verification = match point.checkpoint {
        Some(_) => extend_verification(point.verification, old_inner_count, count_inner_blocks(&blocks)),
        None => VerificationState::from_full_read(task.observation),
    };
    let mut file_outline;
    if let Some(previous) = point.checkpoint.filter(|previous| previous.offset == blocks.get_length()) {
        // Only an unterminated line was read.
        outcome.checkpoint = update_verification(previous, stat, verification);
        file_outline = build_file_outline(outcome.checkpoint.as_ref().unwrap_or(previous));
    } else if !is_extendable {
        return Ok(None);
    } else {
        let mut checkpoint =
            build_checkpoint(fold, &mut line_folder.state, &blocks, &new_reports, point.checkpoint, point.decision)?;
        checkpoint.verification = verification;
        checkpoint.decompression_error.clone_from(&outcome.decompression_error);
        checkpoint.set_stat(stat);
        file_outline = build_file_outline(&checkpoint);
        outcome.checkpoint = Some(checkpoint);
    }

    let mut reports = if point.reports.is_empty() {
        new_reports
    } else {
        [point.reports, new_reports].into_iter().flatten().collect()
    };
    if blocks.get_length() < stat.size {
        if let Some(checkpoint) = &mut outcome.checkpoint {
            checkpoint.last_line_checksum = compute_range_checksum(&file, checkpoint.offset..stat.size)?;
        }
        line_folder.finish_line();
        let last_reports = line_folder.calls.take_reports();
        file_outline.outline = build_outline(fold, &line_folder.state, Some(&file_outline.outline), &last_reports);
        let global_reports = last_reports.iter().filter(|report| report.identity.scope == KeyScope::Global);
        file_outline.call_keys.extend(global_reports.map(|report| report.identity.key));
        reports.extend(last_reports);
    }
    outcome.long_line_count = line_folder.long_line_count;
    Ok(Some((FoldedFile { file_outline, state: line_folder.state, reports }, outcome)))
}

/// Prunes `state`, and builds the checkpoint that follows `previous`, apart from its `stat` and verification state.
fn build_checkpoint<F: Fold>(
    fold: &F,
    state: &mut F::State,
    blocks: &BlockTable,
    new_reports: &[CallReport],
    previous: Option<&Checkpoint>,
    decision: Decision,
) -> io::Result<Checkpoint> {
    let pruned = fold.prune(state);
    let mut state_json = serde_json::to_vec(state).map_err(|cause| describe_encoding_error(F::NAME, cause))?;
    state_json.shrink_to_fit();
    let previous_body = previous.and_then(|checkpoint| checkpoint.body.as_deref());
    let (full_scan_reason, full_scan_at) = match (decision, previous_body) {
        (Decision::Full(reason), _) => (reason.to_string(), format!("{:.3}", Timestamp::now())),
        (_, body) => body.map(|body| (body.full_scan_reason.clone(), body.full_scan_at.clone())).unwrap_or_default(),
    };
    let calls = previous_body.map_or(&CallChunks::default(), |body| &body.calls).append_reports(new_reports);
    let body = CheckpointBody {
        model: fold.model(state).map(str::to_owned),
        fold: state_json,
        blocks: postcard::to_vec(blocks).map_err(|cause| describe_encoding_error(F::NAME, cause))?,
        calls: calls.ok_or_else(|| describe_encoding_error(F::NAME, "its last chunk of call reports is malformed"))?,
        full_scan_reason,
        full_scan_at,
    };
    Ok(Checkpoint {
        offset: blocks.get_length(),
        version: F::VERSION.into(),
        pruned,
        outline: build_outline(fold, state, previous.map(|checkpoint| &checkpoint.outline), new_reports),
        body: Some(Arc::new(body)),
        ..Checkpoint::default()
    })
}

/// Returns the outline of `state`, with a `last_call_at` that also covers `previous` and `new_reports`.
fn build_outline<F: Fold>(
    fold: &F,
    state: &F::State,
    previous: Option<&Outline>,
    new_reports: &[CallReport],
) -> Outline {
    let mut outline = fold.build_outline(state);
    let last_reported_at = new_reports.iter().map(|report| report.call.at).max();
    outline.last_call_at =
        outline.last_call_at.max(previous.and_then(|outline| outline.last_call_at)).max(last_reported_at);
    outline
}
