//! Completes the resume rule for one task, by verifying blocks and decoding the state.

use std::fs::File;
use std::io;

use super::plan::{FoldTask, build_resume_inputs};
use crate::cache::calls::CallReport;
use crate::cache::checkpoint::{Checkpoint, VerificationState};
use crate::cache::file::open_file;
use crate::cache::fold::Fold;
use crate::cache::reader::BlockTable;
use crate::cache::resume::{Decision, decide_resume, select_blocks};

/// How much of a checkpoint the caller needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decoding {
    /// The state is decoded only if there are bytes to fold.
    Outline,
    StateAndCalls,
}

/// The final `Decision`, with the state and offset to resume from.
pub(super) struct ResumePoint<'a, S> {
    pub decision: Decision,
    /// `None` for a full scan.
    pub checkpoint: Option<&'a Checkpoint>,
    pub state: S,
    pub reports: Vec<CallReport>,
    /// The checkpoint's blocks, and the open file, unless the checkpoint is current.
    pub blocks: Option<BlockTable>,
    pub file: Option<File>,
    pub verification: VerificationState,
    pub bytes_verified: u64,
}

impl<S: Default> ResumePoint<'_, S> {
    /// Returns the start of the file.
    pub fn from_start(decision: Decision) -> Self {
        Self {
            decision,
            checkpoint: None,
            state: S::default(),
            reports: Vec::new(),
            blocks: None,
            file: None,
            verification: VerificationState::default(),
            bytes_verified: 0,
        }
    }
}

pub(super) fn find_resume_point<'a, F: Fold>(
    fold: &F,
    task: &FoldTask<'a>,
    decoding: Decoding,
) -> io::Result<ResumePoint<'a, F::State>> {
    let mut point = ResumePoint::from_start(task.decision);
    let (Some(row), Decision::UpToDate | Decision::Tail) = (task.row, task.decision) else {
        return Ok(point);
    };
    let checkpoint = &row.checkpoint;
    let mut inputs = build_resume_inputs(task.file, task.observation);
    point.checkpoint = Some(checkpoint);
    point.verification = checkpoint.verification;

    if task.needs_file {
        point.blocks = checkpoint.decode_blocks();
        inputs.has_decode_failure = point.blocks.is_none();
    }
    if let Some(blocks) = &mut point.blocks {
        let mut block_indexes;
        (block_indexes, point.verification) =
            select_blocks(checkpoint, blocks, task.observation, task.verification_mode);
        // New bytes continue the last block's checksum. If a sweep has verified the file, that block is not selected.
        let last_index = blocks.get_block_count().checked_sub(1);
        block_indexes
            .extend(last_index.filter(|index| task.decision == Decision::Tail && !block_indexes.contains(index)));
        if !block_indexes.is_empty() {
            let file = point.file.insert(open_file(task.file.get_path())?);
            inputs.has_block_mismatch = !blocks.matches_file(file, &block_indexes, &mut point.bytes_verified)?;
        }
    }
    if decoding == Decoding::StateAndCalls || task.count_bytes_to_read(task.decision) > 0 {
        match decode_body::<F>(checkpoint, decoding) {
            Some(decoded) => (point.state, point.reports) = decoded,
            None => inputs.has_decode_failure = true,
        }
    }

    point.decision = decide_resume(fold, task.row, &inputs);
    Ok(match point.decision {
        Decision::Full(_) => {
            ResumePoint { bytes_verified: point.bytes_verified, ..ResumePoint::from_start(point.decision) }
        }
        Decision::UpToDate | Decision::Tail => point,
    })
}

fn decode_body<F: Fold>(checkpoint: &Checkpoint, decoding: Decoding) -> Option<(F::State, Vec<CallReport>)> {
    let body = checkpoint.body.as_ref()?;
    let state = serde_json::from_str(simdutf8::basic::from_utf8(&body.fold).ok()?).ok()?;
    let reports = match decoding {
        Decoding::Outline => Vec::new(),
        Decoding::StateAndCalls => body.calls.unpack_reports()?,
    };
    Some((state, reports))
}
