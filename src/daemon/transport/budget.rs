//! A limit on the memory that stalled clients retain.
//!
//! A connection that has to wait stores its buffer in the budget and keeps only a [`Lease`]. An eviction therefore frees
//! the memory at once, on any thread, and does not depend on when that connection's task runs.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

/// Stores buffers of type `T`, and evicts the oldest while the [`Charge`]s exceed a limit.
pub struct Budget<T> {
    byte_limit: usize,
    charged_bytes: Arc<AtomicUsize>,
    entries: Mutex<Entries<T>>,
}

struct Entries<T> {
    next_key: u64,
    /// Dropping a sender wakes its lease.
    by_age: BTreeMap<u64, (T, watch::Sender<()>)>,
}

/// Bytes that count against a budget until this is dropped. The allocation owns it, so a shared one counts once.
pub struct Charge {
    byte_count: usize,
    charged_bytes: Arc<AtomicUsize>,
}

/// Access to a stored buffer, until it is evicted. Dropping this drops the buffer.
pub struct Lease<'a, T> {
    budget: &'a Budget<T>,
    key: u64,
    eviction: watch::Receiver<()>,
}

impl<T> Budget<T> {
    pub fn new(byte_limit: usize) -> Self {
        let entries = Mutex::new(Entries { next_key: 0, by_age: BTreeMap::new() });
        Self { byte_limit, charged_bytes: Arc::default(), entries }
    }

    pub fn charge_bytes(&self, byte_count: usize) -> Charge {
        self.charged_bytes.fetch_add(byte_count, Ordering::Relaxed);
        Charge { byte_count, charged_bytes: Arc::clone(&self.charged_bytes) }
    }

    pub fn store_buffer(&self, buffer: T) -> Lease<'_, T> {
        let (sender, eviction) = watch::channel(());
        let mut entries = self.lock_entries();
        let key = entries.next_key;
        entries.next_key += 1;
        entries.by_age.insert(key, (buffer, sender));
        drop(entries);
        self.enforce_limit();
        Lease { budget: self, key, eviction }
    }

    /// Evicts the oldest buffers until the charges are within the limit. The newest stays, whatever its size.
    pub fn enforce_limit(&self) {
        let mut entries = self.lock_entries();
        while self.charged_bytes.load(Ordering::Relaxed) > self.byte_limit && entries.by_age.len() > 1 {
            entries.by_age.pop_first();
        }
    }

    fn lock_entries(&self) -> MutexGuard<'_, Entries<T>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.charged_bytes.fetch_sub(self.byte_count, Ordering::Relaxed);
    }
}

impl<T> Lease<'_, T> {
    /// Calls `access` on the buffer. Returns `None` if it was evicted.
    pub fn access_buffer<R>(&self, access: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.budget.lock_entries().by_age.get_mut(&self.key).map(|(buffer, _)| access(buffer))
    }

    pub async fn wait_for_eviction(&mut self) {
        // Nothing is ever sent, so this completes when the sender is dropped.
        let _ = self.eviction.changed().await;
    }
}

impl<T> Drop for Lease<'_, T> {
    fn drop(&mut self) {
        self.budget.lock_entries().by_age.remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_stored<T>(lease: &Lease<'_, T>) -> bool {
        lease.access_buffer(|_| ()).is_some()
    }

    #[test]
    fn the_oldest_buffers_are_evicted_first() {
        let budget = Budget::new(10);
        let leases = [4, 4, 4, 5].map(|byte_count| budget.store_buffer(budget.charge_bytes(byte_count)));
        assert_eq!(leases.each_ref().map(is_stored), [false, false, true, true]);
    }

    #[test]
    fn a_shared_buffer_counts_once() {
        let budget = Budget::new(10);
        let charge = Arc::new(budget.charge_bytes(8));
        let leases = [(); 3].map(|()| budget.store_buffer(Arc::clone(&charge)));
        assert_eq!(leases.each_ref().map(is_stored), [true; 3]);
    }

    #[test]
    fn the_newest_buffer_may_exceed_the_limit() {
        let budget = Budget::new(10);
        let leases = [1, 99].map(|byte_count| budget.store_buffer(budget.charge_bytes(byte_count)));
        assert_eq!(leases.each_ref().map(is_stored), [false, true]);
    }
}
