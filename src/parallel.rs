//! Data parallelism on scoped threads.
//!
//! A warm scan takes about a millisecond, which is too short to start a thread pool. Here the calling thread does its
//! share, a thread is spawned only if there is a batch for it, and a failure to spawn one is not an error.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{Barrier, LazyLock, Mutex, PoisonError};
use std::thread;

static CORE_COUNT: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// Maps `items` in parallel and keeps their order. Threads take `batch_size` items at a time, from the front.
pub fn map_items<T: Send, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    batch_size: usize,
    map_item: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    map_items_during(items, batch_size, map_item, || ()).0
}

/// Like [`map_items`], but the calling thread runs `job` before it takes its first batch.
pub fn map_items_during<T: Send, R: Send, J>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    batch_size: usize,
    map_item: impl Fn(T) -> R + Sync,
    job: impl FnOnce() -> J,
) -> (Vec<R>, J) {
    let items = items.into_iter();
    let batch_count = items.len().div_ceil(batch_size);
    if batch_count <= 1 || *CORE_COUNT == 1 {
        let job_result = job();
        return (items.map(map_item).collect(), job_result);
    }

    let mut slots: Vec<Option<R>> = std::iter::repeat_with(|| None).take(items.len()).collect();
    let queue = Mutex::new(items.zip(&mut slots));
    let drain_queue = || {
        let mut batch = Vec::with_capacity(batch_size);
        loop {
            batch.extend(queue.lock().unwrap_or_else(PoisonError::into_inner).by_ref().take(batch_size));
            if batch.is_empty() {
                return;
            }
            batch.drain(..).for_each(|(item, slot)| *slot = Some(map_item(item)));
        }
    };
    let job_result = run_with_workers(batch_count.min(*CORE_COUNT) - 1, &drain_queue, || {
        let job_result = job();
        drain_queue();
        job_result
    });
    drop(queue);
    (slots.into_iter().map(|slot| slot.expect("the queue was drained")).collect(), job_result)
}

/// Runs `job` on this thread, and `work` on up to `worker_count` others.
fn run_with_workers<J>(worker_count: usize, work: &(dyn Fn() + Sync), job: impl FnOnce() -> J) -> J {
    // Linux may queue a new thread behind its parent, but it migrates a thread that wakes up to an idle core.
    let first_worker_started = &Barrier::new(2);
    thread::scope(|scope| {
        let spawn_worker = |index| {
            let run_worker = move || {
                if index == 0 {
                    first_worker_started.wait();
                }
                work();
            };
            thread::Builder::new().spawn_scoped(scope, run_worker).ok()
        };
        let workers: Vec<_> = (0..worker_count).map_while(spawn_worker).collect();
        if !workers.is_empty() {
            first_worker_started.wait();
        }
        let job_result = job();
        workers.into_iter().for_each(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
        job_result
    })
}
