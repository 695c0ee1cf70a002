//! The resume rule: pure decisions on how much of a transcript has to be read, and which blocks have to be verified.

use std::fmt;

use serde::Serialize;

use super::checkpoint::{Checkpoint, Row, VerificationState};
use super::file::{FileStat, Observation};
use super::fold::Fold;
use super::reader::BlockTable;

/// How many blocks of one transcript a scan verifies, unless the verification is exhaustive.
pub(super) const BLOCKS_PER_SCAN: u64 = 8;

/// Why a transcript is read from its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reason {
    /// It has no checkpoint.
    New,
    /// The checkpoint was saved by another version of the fold.
    Version,
    /// The file is shorter than the checkpoint's offset.
    Truncated,
    /// The checkpoint fails its checksum or does not decode.
    Damaged,
    /// The checkpoint has pruned something that is now requested.
    Window,
    /// The file was replaced, or changed other than by appending.
    Rewritten,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// How much of a transcript has to be folded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    /// Nothing but an unterminated last line, which no checkpoint covers.
    UpToDate,
    /// The bytes past the checkpoint's offset.
    Tail,
    /// All of it.
    Full(Reason),
}

impl Decision {
    /// Whether the file no longer has the bytes from which its row was derived.
    pub fn is_content_replaced(self) -> bool {
        matches!(self, Self::Full(Reason::Rewritten | Reason::Truncated))
    }
}

/// What is known about a transcript. The last two fields need I/O, and are evaluated only if the others allow a resume.
#[derive(Clone, Copy, Debug)]
pub(super) struct ResumeInputs {
    pub stat: FileStat,
    pub is_compressed: bool,
    pub has_decode_failure: bool,
    pub has_block_mismatch: bool,
}

/// Applies the rule. The first condition that holds decides; `.ci/mutate-rule` checks that a test covers each.
pub(super) fn decide_resume<F: Fold>(fold: &F, row: Option<&Row>, file: &ResumeInputs) -> Decision {
    let Some(Row { checkpoint, is_intact, .. }) = row else {
        return Decision::Full(Reason::New);
    };
    if checkpoint.version != i64::from(F::VERSION) {
        return Decision::Full(Reason::Version);
    }
    if checkpoint.offset > file.stat.size && !file.is_compressed {
        return Decision::Full(Reason::Truncated);
    }
    if !is_intact || file.has_decode_failure {
        return Decision::Full(Reason::Damaged);
    }
    if checkpoint.pruned.is_some_and(|mark| !fold.can_answer(mark)) {
        return Decision::Full(Reason::Window);
    }
    if file.stat.is_other_file(&checkpoint.stat) {
        return Decision::Full(Reason::Rewritten);
    }
    if file.is_compressed && file.stat.size != checkpoint.offset {
        return Decision::Full(Reason::Rewritten);
    }
    if file.has_block_mismatch {
        return Decision::Full(Reason::Rewritten);
    }
    if file.stat == checkpoint.stat || file.stat.size == checkpoint.offset {
        return Decision::UpToDate;
    }
    Decision::Tail
}

/// How many of a checkpoint's unverified blocks a scan verifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum VerificationMode {
    /// None, because an earlier pass of the same scan has.
    Skip,
    /// Up to [`BLOCKS_PER_SCAN`], from the stored cursor.
    Bounded,
    /// The same from this cursor, because the stored one cannot be advanced.
    BoundedFrom(u64),
    /// All of them.
    Exhaustive,
}

/// Returns the indexes of the `blocks` to verify, and the state to save if they match.
pub(super) fn select_blocks(
    checkpoint: &Checkpoint,
    blocks: &BlockTable,
    Observation { stat, is_racy }: Observation,
    mode: VerificationMode,
) -> (Vec<u64>, VerificationState) {
    let saved = checkpoint.verification;
    let has_changed = saved.stat_hash != Some(stat.compute_hash());
    let (restarts, cursor) = match mode {
        VerificationMode::Skip => return (Vec::new(), saved),
        VerificationMode::BoundedFrom(cursor) => (!saved.is_complete(&stat), cursor),
        VerificationMode::Bounded | VerificationMode::Exhaustive => (has_changed, saved.cursor),
    };
    // Only an append is frequent enough to need a bound. Any other change is verified at once.
    let is_exhaustive =
        mode == VerificationMode::Exhaustive || (has_changed && stat.is_modified_since(&checkpoint.stat));

    let mut indexes = if restarts { blocks.list_edge_blocks() } else { Vec::new() };
    let inner_count = count_inner_blocks(blocks);
    let remaining = if restarts { inner_count } else { saved.remaining_blocks.min(inner_count) };
    let count = if is_exhaustive { remaining } else { remaining.min(BLOCKS_PER_SCAN - indexes.len() as u64) };
    // The cursor moves toward the start, since it might never reach the end of a file that grows fast.
    let wrap_cursor = |cursor: u64| cursor.checked_rem(inner_count).unwrap_or(0);
    let end = wrap_cursor(cursor) + inner_count;
    indexes.extend((end - count..end).map(|position| 1 + wrap_cursor(position)));
    let state = VerificationState {
        stat_hash: (!is_racy).then(|| stat.compute_hash()),
        remaining_blocks: remaining - count,
        cursor: wrap_cursor(end - count),
    };
    (indexes, state)
}

/// Returns how many blocks are between the first and the last.
pub(super) fn count_inner_blocks(blocks: &BlockTable) -> u64 {
    blocks.get_block_count().saturating_sub(2)
}

/// Adjusts `state` to an append that raised the number of inner blocks from `old_count` to `new_count`.
pub(super) fn extend_verification(mut state: VerificationState, old_count: u64, new_count: u64) -> VerificationState {
    // A cursor that has yet to wrap will pass over the new blocks.
    if state.remaining_blocks > state.cursor {
        state.remaining_blocks += new_count.saturating_sub(old_count);
    }
    state
}
