//! The second stage: runs the tasks of a plan in parallel.

use std::cmp::Reverse;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use super::plan::{FoldTask, PlanEntry};
use super::settings::ScanSettings;
use super::task::{TaskContext, TaskOutcome};
use crate::cache::report::Progress;
use crate::parallel;

/// The work on one task, given the index of its entry.
type Job<'a, T> = dyn Fn(usize, &FoldTask<'_>, &TaskContext<'_>) -> io::Result<(T, TaskOutcome)> + Sync + 'a;

/// The result of one entry of a plan.
pub(super) enum TaskResult<T> {
    /// There is no outcome if the task read nothing and has nothing to report.
    Done(T, Option<Box<TaskOutcome>>),
    /// The checkpoint's content is no longer in the file. There is an error unless the file is missing.
    Deleted(Option<io::Error>),
    Failed(io::Error),
}

/// Runs `job` on each task of `plan`, and returns the results in order.
///
/// Tasks that do not open their file are shared out `batch_size` at a time.
pub(super) fn execute_plan<T: Send>(
    plan: Vec<PlanEntry<'_>>,
    settings: &ScanSettings,
    batch_size: usize,
    job: &Job<'_, T>,
) -> Vec<TaskResult<T>> {
    let mut reading_tasks = Vec::new();
    for (index, entry) in plan.iter().enumerate() {
        if let PlanEntry::Task(task) = entry
            && task.needs_file
        {
            reading_tasks.push((index, *task));
        }
    }
    // Longest first, so that no thread is left alone with a large file at the end.
    reading_tasks.sort_by_key(|(_, task)| Reverse(task.count_bytes_to_read(task.decision)));

    let total = reading_tasks.iter().map(|(_, task)| task.count_bytes_to_read(task.decision)).sum::<u64>();
    let bytes_done = AtomicU64::new(0);
    let report_progress = |byte_count| {
        if let Some(listener) = &settings.progress_listener {
            let done = bytes_done.fetch_add(byte_count, Ordering::Relaxed) + byte_count;
            listener.0(Progress { done, total: total.max(done) });
        }
    };
    report_progress(0);
    let context = TaskContext { settings, report_progress: &report_progress };
    let run_task = |index, task: &FoldTask<'_>| match job(index, task, &context) {
        Ok((value, outcome)) => TaskResult::Done(value, (!outcome.is_empty()).then(|| Box::new(outcome))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => TaskResult::Deleted(None),
        Err(error) if is_content_replaced(task, &error) => TaskResult::Deleted(Some(error)),
        Err(error) => TaskResult::Failed(error),
    };

    let mut reading_results = parallel::map_items(&reading_tasks, 1, |(index, task)| (*index, run_task(*index, task)));
    reading_results.sort_unstable_by_key(|(index, _)| *index);
    let mut reading_results = reading_results.into_iter().peekable();
    let mut take_result = move |index| Some(reading_results.next_if(|(next, _)| *next == index)?.1);
    let entries = plan.into_iter().enumerate().map(move |(index, entry)| (index, entry, take_result(index)));
    parallel::map_items(entries, batch_size, |(index, entry, result)| match (entry, result) {
        (_, Some(result)) => result,
        (PlanEntry::Task(task), None) => run_task(index, &task),
        (PlanEntry::Deleted(error), None) => TaskResult::Deleted(error),
        (PlanEntry::Failed(error), None) => TaskResult::Failed(error),
    })
}

/// Whether the file was overwritten by something that cannot be read. Its old text must not stay in the store.
fn is_content_replaced(task: &FoldTask<'_>, error: &io::Error) -> bool {
    task.decision.is_content_replaced() || error.kind() == io::ErrorKind::InvalidData
}
