//! The threads that a file's `session_meta` lines describe, and which of its calls are copies.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::record::Payload;
use crate::cache::hash_id;
use crate::formats::Summary;

/// How many threads of one file are kept. A file has one for each ancestor whose lines it copied.
const MAX_THREAD_COUNT: usize = 1000;

/// Copied calls are written in one burst. A call that follows the previous one by this much was made live.
const MIN_LIVE_CALL_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

/// What the `session_meta` lines with one id say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    /// The thread's id.
    pub id: String,
    /// The threads that it was forked from or spawned by, its parent first.
    pub parent_ids: Vec<String>,
    /// Whether it ran as a subagent.
    pub is_subagent: bool,
    /// Its first working directory.
    pub cwd: Option<String>,
    /// Its last git branch.
    pub git_branch: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lineage {
    /// In the order of their first lines. The first is the file's own, unless `has_damaged_start`.
    pub threads: Vec<Thread>,
    /// Whether an unreadable line, which may have been the file's own `session_meta`, precedes the first readable one.
    pub has_damaged_start: bool,
    copy_run: Option<CopyRun>,
}

/// Consecutive calls that follow the `session_meta` of a thread that may be another file's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct CopyRun {
    thread_id_hash: u64,
    /// The time of its last call, or of the `session_meta`.
    last_at: Timestamp,
}

impl Lineage {
    /// Returns the file's own thread, if the content alone determines it.
    pub fn get_own_thread(&self) -> Option<&Thread> {
        self.threads.first().filter(|_| !self.has_damaged_start)
    }

    /// Whether a further unreadable line can no longer change `has_damaged_start`.
    pub fn is_start_known(&self) -> bool {
        self.has_damaged_start || !self.threads.is_empty()
    }

    pub fn record_unreadable_line(&mut self) {
        self.has_damaged_start |= self.threads.is_empty();
    }

    /// Returns every thread id that the file names.
    pub fn list_ids(&self) -> BTreeSet<&str> {
        self.threads
            .iter()
            .flat_map(|thread| thread.parent_ids.iter().chain([&thread.id]))
            .map(String::as_str)
            .collect()
    }

    /// Folds a `session_meta` written `at` that time, and counts its truncated values in `summary`.
    pub fn fold_session_meta(&mut self, meta: &Payload<'_>, at: Timestamp, summary: &mut Summary) {
        let Some(id) = meta.id.decode_nonblank_text() else {
            return self.record_unreadable_line();
        };
        let mut limit_value = |value: &str| summary.limit_value(value).to_owned();
        let id = limit_value(&id);
        let thread_id_hash = hash_id(&id);
        let index = self.threads.iter().position(|thread| thread.id == id).unwrap_or(self.threads.len());
        self.copy_run = (index > 0 || self.has_damaged_start).then_some(CopyRun { thread_id_hash, last_at: at });
        if index == MAX_THREAD_COUNT {
            summary.truncated_values += 1;
            return;
        }
        if index == self.threads.len() {
            self.threads.push(Thread {
                id,
                parent_ids: meta.iter_parent_ids().map(|id| limit_value(&id)).collect(),
                is_subagent: meta.is_subagent(),
                cwd: meta.cwd.decode_nonblank_text().map(|cwd| limit_value(&cwd)),
                git_branch: None,
            });
        }
        // An update of some other setting has no `git`.
        if let Some(git) = meta.git.as_option() {
            self.threads[index].git_branch = git.branch.decode_nonblank_text().map(|branch| limit_value(&branch));
        }
    }

    /// Whether a line written `at` that time continues a run of copies.
    pub fn is_copied_line(&self, at: Timestamp) -> bool {
        self.copy_run.is_some_and(|run| at.duration_since(run.last_at).abs() < MIN_LIVE_CALL_INTERVAL)
    }

    /// Records a call made `at` that time. If it continues a run of copies, returns the hash of their thread's id.
    pub fn record_call(&mut self, at: Timestamp) -> Option<u64> {
        self.copy_run = self.copy_run.filter(|_| self.is_copied_line(at)).map(|run| CopyRun { last_at: at, ..run });
        self.copy_run.map(|run| run.thread_id_hash)
    }
}

impl Thread {
    /// Returns its parent's id.
    pub fn get_parent_id(&self) -> Option<&str> {
        self.parent_ids.iter().map(String::as_str).find(|parent_id| *parent_id != self.id)
    }
}

/// Returns the creation time in `id`, if that is a version 7 UUID.
pub fn parse_uuid_time(id: &str) -> Option<Timestamp> {
    let [high_bits, low_bits, version_group, _, _] = *id.split('-').collect::<Vec<_>>() else { return None };
    if id.len() != 36 || high_bits.len() != 8 || low_bits.len() != 4 || !version_group.starts_with('7') {
        return None;
    }
    let milliseconds = u64::from_str_radix(&[high_bits, low_bits].concat(), 16).ok()?;
    Timestamp::from_millisecond(milliseconds.cast_signed()).ok()
}
