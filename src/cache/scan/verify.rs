//! Checks of the cache itself: which checkpoints are stale, and whether any is wrong.

use std::collections::BTreeSet;
use std::io;

use serde::Serialize;
use serde_json::Value;

use super::plan::FoldTask;
use super::resume_point::{Decoding, find_resume_point};
use super::task::{TaskContext, TaskOutcome, run_task, update_verification};
use crate::cache::checkpoint::Checkpoint;
use crate::cache::fold::Fold;
use crate::cache::resume::{Decision, Reason};

/// What the next scan will have to read of one transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StaleCheckpoint {
    /// Why it will be read from the first byte, or `None` if the checkpoint can be resumed.
    pub full_scan_reason: Option<Reason>,
    /// How many bytes on disk that is.
    pub bytes: u64,
}

/// A value in which a resumed scan differs from a full scan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// Its path in the state's JSON, such as `tokens.input`, or `calls[N]` for a call report.
    pub field: String,
    /// The value from the checkpoint.
    pub cached: Value,
    /// The value from a full scan.
    pub actual: Value,
}

/// Applies the resume rule, and folds nothing.
pub(super) fn inspect_task<F: Fold>(
    fold: &F,
    task: &FoldTask<'_>,
) -> io::Result<(Option<StaleCheckpoint>, TaskOutcome)> {
    let point = find_resume_point(fold, task, Decoding::Outline)?;
    let bytes = task.count_bytes_to_read(point.decision);
    let stale_checkpoint = match point.decision {
        Decision::UpToDate => None,
        Decision::Tail => Some(StaleCheckpoint { full_scan_reason: None, bytes }),
        Decision::Full(reason) => Some(StaleCheckpoint { full_scan_reason: Some(reason), bytes }),
    };
    Ok((stale_checkpoint, TaskOutcome::new(point.decision, point.bytes_verified)))
}

/// Folds the transcript both from its checkpoint and from its first byte, and returns how the results differ.
pub(super) fn verify_task<F: Fold>(
    fold: &F,
    task: &FoldTask<'_>,
    context: &TaskContext<'_>,
) -> io::Result<(Vec<Difference>, TaskOutcome)> {
    let (cached, mut outcome) = run_task(fold, task, context, Decoding::StateAndCalls)?;
    let (Some(row), Decision::UpToDate | Decision::Tail) = (task.row, outcome.decision) else {
        return Ok((Vec::new(), outcome));
    };
    let full_task = FoldTask { row: None, decision: Decision::Full(Reason::Damaged), ..*task };
    let (actual, full_outcome) = run_task(fold, &full_task, context, Decoding::StateAndCalls)?;
    let Some(full_checkpoint) = full_outcome.checkpoint.filter(|checkpoint| checkpoint.stat == task.observation.stat)
    else {
        // It was rewritten between the two reads, so they cannot be compared. The next scan finds that.
        return Ok((Vec::new(), outcome));
    };
    outcome.bytes_read += full_outcome.bytes_read;

    let mut differences = Vec::new();
    compare_as_json("", &cached.state, &actual.state, &mut differences)?;
    if cached.reports != actual.reports {
        compare_as_json("calls", &cached.reports, &actual.reports, &mut differences)?;
    }
    let checkpoint = outcome.checkpoint.take().unwrap_or_else(|| row.checkpoint.clone());
    let has_same_bytes = checkpoint.get_encoded_blocks() == full_checkpoint.get_encoded_blocks();
    if has_same_bytes && differences.is_empty() {
        let verified = update_verification(&checkpoint, checkpoint.stat, full_checkpoint.verification);
        outcome.checkpoint = Some(verified.unwrap_or(checkpoint)).filter(|new| !is_same_row(new, &row.checkpoint));
    } else {
        outcome.checkpoint = Some(full_checkpoint);
        outcome.replaces_wrong_row = true;
    }
    Ok((differences, outcome))
}

fn is_same_row(left: &Checkpoint, right: &Checkpoint) -> bool {
    left.revision == right.revision && left.verification == right.verification
}

fn compare_as_json<T: Serialize>(
    field: &str,
    cached: &T,
    actual: &T,
    differences: &mut Vec<Difference>,
) -> io::Result<()> {
    // Text is far cheaper to build than a tree, and nearly always equal.
    let cached = serde_json::to_vec(cached)?;
    let actual = serde_json::to_vec(actual)?;
    if cached != actual {
        compare_values(field, &serde_json::from_slice(&cached)?, &serde_json::from_slice(&actual)?, differences);
    }
    Ok(())
}

/// Records every differing member of an object, and the first differing element of an array.
fn compare_values(field: &str, cached: &Value, actual: &Value, differences: &mut Vec<Difference>) {
    match (cached, actual) {
        _ if cached == actual => {}
        (Value::Object(left), Value::Object(right)) => {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                let member = if field.is_empty() { key.clone() } else { format!("{field}.{key}") };
                compare_values(&member, &cached[key], &actual[key], differences);
            }
        }
        (Value::Array(left), Value::Array(right)) => {
            let index = left.iter().zip(right).take_while(|(left, right)| left == right).count();
            let field = format!("{field}[{index}]");
            differences.push(Difference { field, cached: cached[index].clone(), actual: actual[index].clone() });
        }
        _ => differences.push(Difference { field: field.to_owned(), cached: cached.clone(), actual: actual.clone() }),
    }
}
