//! The result of `session.list`, kept current at a cost that follows the change.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use jiff::Timestamp;
use tracing::warn;

use super::change_log::SessionEvent;
use super::description::{MAX_KEPT_BYTES, MAX_MEMBERS};
use super::ids::IdTable;
use super::payload::SessionPayload;
use crate::daemon::transport::{Body, Message, ReplyBudget, SharedJson, SharedJsonList};
use crate::fleet::Session;
use crate::parallel::map_items;

const SESSIONS_PER_BATCH: usize = 64;

#[derive(Default)]
pub struct Catalog {
    ids: IdTable,
    entries: HashMap<Arc<str>, Entry>,
    payloads: BTreeMap<SortKey, Arc<SharedJson>>,
    /// The last list, while it is current and a client is still reading it.
    last_list: Weak<SharedJsonList>,
}

struct Entry {
    session: Arc<Session>,
    sort_key: SortKey,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    position: i64,
    created_at: Reverse<Timestamp>,
    id: Arc<str>,
}

impl Catalog {
    /// Applies the changes of a refresh, and returns an event for each id whose payload differs.
    ///
    /// A replaced payload that a client has yet to read is charged to `budget`.
    pub fn apply_changes(
        &mut self,
        removed: &[Arc<Session>],
        updated: &[Arc<Session>],
        budget: &ReplyBudget,
    ) -> Vec<SessionEvent> {
        let mut assignments = self.ids.apply_changes(removed, updated);
        assignments.retain(|id, session| {
            session.as_ref().map(Arc::as_ptr) != self.entries.get(id).map(|entry| Arc::as_ptr(&entry.session))
        });
        let serialized_sessions = map_items(assignments, SESSIONS_PER_BATCH, |(id, session)| {
            let serialized = session.map(|session| (SessionPayload::from_session(&id, &session), session));
            (id, serialized)
        });

        let mut events = Vec::new();
        for (id, serialized) in serialized_sessions {
            let previous_entry = self.entries.remove(&id);
            let previous_json = previous_entry.as_ref().and_then(|entry| self.payloads.remove(&entry.sort_key));
            let json = serialized.map(|(payload, session)| {
                if previous_entry.is_none_or(|entry| entry.session.description_revision != session.description_revision)
                {
                    log_dropped_members(&session, payload.dropped_member_count);
                }
                self.insert_entry(&id, session, payload, previous_json.as_ref())
            });
            if json.as_ref().map(Arc::as_ptr) != previous_json.as_ref().map(Arc::as_ptr) {
                previous_json.inspect(|json| json.charge_to(budget));
                self.last_list = Weak::new();
                events.push(SessionEvent { id, json });
            }
        }
        events
    }

    /// Returns the sessions by `position`, then latest `created_at`, then id.
    pub fn build_list(&mut self, budget: &ReplyBudget) -> Message {
        let collect_payloads = || SharedJsonList::new(self.payloads.values().cloned().collect(), budget);
        let list = self.last_list.upgrade().unwrap_or_else(collect_payloads);
        self.last_list = Arc::downgrade(&list);
        Message::new("[", Body::List(list), "]")
    }

    /// Returns the stored JSON, which is `previous_json` if `payload` equals it.
    fn insert_entry(
        &mut self,
        id: &Arc<str>,
        session: Arc<Session>,
        payload: SessionPayload,
        previous_json: Option<&Arc<SharedJson>>,
    ) -> Arc<SharedJson> {
        let sort_key =
            SortKey { position: payload.position, created_at: Reverse(payload.created_at), id: Arc::clone(id) };
        let json = match previous_json {
            Some(json) if json.as_bytes() == payload.json => Arc::clone(json),
            _ => SharedJson::new(payload.json),
        };
        self.payloads.insert(sort_key.clone(), Arc::clone(&json));
        self.entries.insert(Arc::clone(id), Entry { session, sort_key });
        json
    }
}

fn log_dropped_members(session: &Session, dropped_count: usize) {
    if dropped_count > 0
        && let Some(file_name) = session.source.get_info().description_file
    {
        warn!(
            "{}: {dropped_count} member(s) exceed the limit of {MAX_MEMBERS} members and {} MiB, and are not sent",
            session.path.with_file_name(file_name).display(),
            MAX_KEPT_BYTES >> 20,
        );
    }
}
