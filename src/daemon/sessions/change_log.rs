//! The changes that subscribers have yet to receive.
//!
//! All subscribers share one log, and each has only a cursor. The log keeps the latest event of each id, so a subscriber
//! that falls behind skips intermediate states, retains no memory, and still ends up with the current list.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::watch;

use crate::daemon::rpc::{RpcError, build_notification};
use crate::daemon::transport::{Body, Message, SharedJson};

/// How much memory the events of deleted sessions may take. Other events point to payloads that are resident anyway.
const MAX_DELETION_BYTES: usize = 16 << 20;

/// An estimate of what an event takes in the log's collections, apart from its id.
const EVENT_OVERHEAD_BYTES: usize = 160;

pub struct SessionEvent {
    pub id: Arc<str>,
    /// The session's payload, or `None` if it was deleted.
    pub json: Option<Arc<SharedJson>>,
}

#[derive(Default)]
struct ChangeLog {
    last_sequence: u64,
    events: BTreeMap<u64, SessionEvent>,
    sequences_by_id: HashMap<Arc<str>, u64>,
    /// The sequence number and size of each deletion, oldest first.
    deletions: VecDeque<(u64, usize)>,
    deletion_bytes: usize,
    /// The sequence number of the last deletion that was discarded.
    discarded_through: u64,
}

impl ChangeLog {
    fn append_event(&mut self, event: SessionEvent) {
        self.last_sequence += 1;
        if let Some(superseded) = self.sequences_by_id.insert(Arc::clone(&event.id), self.last_sequence) {
            self.events.remove(&superseded);
        }
        if event.json.is_none() {
            let byte_count = event.id.len() + EVENT_OVERHEAD_BYTES;
            self.deletions.push_back((self.last_sequence, byte_count));
            self.deletion_bytes += byte_count;
        }
        self.events.insert(self.last_sequence, event);
    }

    fn discard_old_deletions(&mut self) {
        while self.deletion_bytes > MAX_DELETION_BYTES
            && let Some((sequence, byte_count)) = self.deletions.pop_front()
        {
            self.deletion_bytes -= byte_count;
            if let Some(event) = self.events.remove(&sequence) {
                self.sequences_by_id.remove(&event.id);
                self.discarded_through = sequence;
            }
        }
    }
}

/// The writing side of the log.
#[derive(Default)]
pub struct Publisher(watch::Sender<ChangeLog>);

impl Publisher {
    pub fn has_subscribers(&self) -> bool {
        !self.0.is_closed()
    }

    /// Returns a subscription to the events that are published from now on.
    pub fn create_subscription(&self) -> Subscription {
        Subscription { log: self.0.subscribe(), cursor: self.0.borrow().last_sequence, session_id: None }
    }

    pub fn publish_events(&self, events: Vec<SessionEvent>) {
        if !self.has_subscribers() {
            self.0.send_modify(|log| *log = ChangeLog::default());
        } else if !events.is_empty() {
            self.0.send_modify(|log| {
                // Discarding first lets a subscriber that is up to date receive a batch of any size.
                log.discard_old_deletions();
                events.into_iter().for_each(|event| log.append_event(event));
            });
        }
    }
}

/// One client's position in the log.
pub struct Subscription {
    log: watch::Receiver<ChangeLog>,
    /// The sequence number through which events have been taken.
    cursor: u64,
    /// If set, the events of other sessions are skipped.
    pub session_id: Option<String>,
}

impl Subscription {
    pub fn get_last_sequence(&self) -> u64 {
        self.log.borrow().last_sequence
    }

    /// Waits until the log is ahead of the cursor, and returns its last sequence number. `None` means shutdown.
    pub async fn wait_for_events(&mut self) -> Option<u64> {
        let cursor = self.cursor;
        self.log.wait_for(|log| log.last_sequence > cursor).await.ok().map(|log| log.last_sequence)
    }

    /// Returns the next notification whose sequence number is at most `last_sequence`.
    pub fn take_notification(&mut self, last_sequence: u64) -> Result<Option<Message>, RpcError> {
        let log = self.log.borrow();
        if self.cursor < log.discarded_through {
            let limit_mib = MAX_DELETION_BYTES >> 20;
            return Err(RpcError::Unavailable(format!("unread deletions exceed {limit_mib} MiB; subscribe again")));
        }
        let last_sequence = last_sequence.max(self.cursor);
        let mut unread_events = log.events.range((Bound::Excluded(self.cursor), Bound::Included(last_sequence)));
        let next = unread_events.find(|(_, event)| self.session_id.as_deref().is_none_or(|id| *id == *event.id));
        self.cursor = next.map_or(last_sequence, |(sequence, _)| *sequence);
        Ok(next.map(|(_, event)| event.build_notification()))
    }
}

impl SessionEvent {
    fn build_notification(&self) -> Message {
        match &self.json {
            Some(json) => {
                let body = Body::Slice { json: Arc::clone(json), start: 0 };
                build_notification("session/state", "session", Message::new("", body, ""))
            }
            None => {
                build_notification("session/deleted", "session_id", Message::from_text(serde_json::json!(*self.id)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_event(id: &str, json: Option<&str>) -> SessionEvent {
        SessionEvent { id: id.into(), json: json.map(|json| SharedJson::new(json.into())) }
    }

    fn count_notifications(subscription: &mut Subscription) -> Result<usize, RpcError> {
        let last_sequence = subscription.get_last_sequence();
        let notifications = std::iter::from_fn(|| subscription.take_notification(last_sequence).transpose());
        notifications.collect::<Result<Vec<_>, _>>().map(|notifications| notifications.len())
    }

    #[test]
    fn a_subscriber_that_is_behind_receives_one_event_for_each_id() {
        let publisher = Publisher::default();
        let mut subscription = publisher.create_subscription();
        for json in [Some("1"), None, Some("2")] {
            publisher.publish_events(vec![create_event("a", json), create_event("b", json)]);
        }
        assert_eq!(count_notifications(&mut subscription).unwrap(), 2);
    }

    #[test]
    fn only_a_subscriber_that_missed_a_discarded_deletion_fails() {
        let publisher = Publisher::default();
        let mut stalled = publisher.create_subscription();
        let mut active = publisher.create_subscription();
        for name in ["a", "b"] {
            publisher.publish_events(vec![create_event(&name.repeat(MAX_DELETION_BYTES), None)]);
            assert_eq!(count_notifications(&mut active).unwrap(), 1);
        }
        assert!(count_notifications(&mut stalled).is_err());
    }
}
