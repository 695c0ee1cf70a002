//! Gives each session an id that is unique on the socket.
//!
//! The index identifies a session by source and path, and clients by id alone. Of the sessions that share an id, the
//! first by source name and path keeps it, and the others get a suffix. The result depends only on the current sessions.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use crate::cache::hash_bytes;
use crate::fleet::Session;

const SUFFIX_SEPARATOR: char = '~';
const SUFFIX_DIGITS: usize = 16;

/// For each unique id that may have changed, the session that now has it, if any.
pub type Assignments = BTreeMap<Arc<str>, Option<Arc<Session>>>;

#[derive(Default)]
pub struct IdTable {
    by_location: HashMap<(&'static str, PathBuf), Arc<Session>>,
    by_id: BTreeSet<OrderedSession>,
}

impl IdTable {
    /// Removes the `removed` sessions, and then adds or replaces the `updated` ones.
    pub fn apply_changes(&mut self, removed: &[Arc<Session>], updated: &[Arc<Session>]) -> Assignments {
        let mut assignments = Assignments::new();
        for session in removed {
            self.remove_session(session, &mut assignments);
        }
        for session in updated {
            // The previous value at this location may have had another id.
            self.remove_session(session, &mut assignments);
            self.insert_session(session, &mut assignments);
        }
        assignments
    }

    fn remove_session(&mut self, session: &Session, assignments: &mut Assignments) {
        let Some(previous) = self.by_location.remove(&get_location(session)).map(OrderedSession) else { return };
        self.by_id.remove(&previous);
        let is_first = self.is_first(&previous);
        assignments.insert(format_id(&previous.0, is_first), None);
        if is_first && let Some(successor) = self.find_successor(&previous) {
            assignments.insert(format_id(successor, false), None);
            assignments.insert(format_id(successor, true), Some(Arc::clone(successor)));
        }
    }

    fn insert_session(&mut self, session: &Arc<Session>, assignments: &mut Assignments) {
        let ordered = OrderedSession(Arc::clone(session));
        let is_first = self.is_first(&ordered);
        if is_first && let Some(successor) = self.find_successor(&ordered) {
            assignments.insert(format_id(successor, false), Some(Arc::clone(successor)));
        }
        assignments.insert(format_id(session, is_first), Some(Arc::clone(session)));
        self.by_id.insert(ordered);
        self.by_location.insert(get_location(session), Arc::clone(session));
    }

    /// Whether no session with the same id precedes `session`.
    fn is_first(&self, session: &OrderedSession) -> bool {
        self.by_id.range(..session).next_back().is_none_or(|previous| previous.0.id != session.0.id)
    }

    /// Returns the next session with the same id.
    fn find_successor(&self, session: &OrderedSession) -> Option<&Arc<Session>> {
        let next = self.by_id.range((Bound::Excluded(session), Bound::Unbounded)).next()?;
        (next.0.id == session.0.id).then_some(&next.0)
    }
}

fn get_location(session: &Session) -> (&'static str, PathBuf) {
    (session.source.get_name(), session.path.clone())
}

/// An id that already ends like a suffix always gets one, so that it cannot equal the suffixed id of another session.
fn format_id(session: &Session, is_first: bool) -> Arc<str> {
    let is_suffix = |text: &str| text.len() == SUFFIX_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_first && !session.id.rsplit_once(SUFFIX_SEPARATOR).is_some_and(|(_, ending)| is_suffix(ending)) {
        return session.id.as_str().into();
    }
    let hash =
        hash_bytes(&[session.source.get_name().as_bytes(), session.path.as_os_str().as_encoded_bytes()].concat());
    format!("{}{SUFFIX_SEPARATOR}{hash:0SUFFIX_DIGITS$x}", session.id).into()
}

/// A session that is ordered by id, source name and path.
struct OrderedSession(Arc<Session>);

impl OrderedSession {
    fn get_key(&self) -> (&str, &str, &OsStr) {
        (&self.0.id, self.0.source.get_name(), self.0.path.as_os_str())
    }
}

impl Ord for OrderedSession {
    fn cmp(&self, other: &Self) -> Ordering {
        self.get_key().cmp(&other.get_key())
    }
}

impl PartialOrd for OrderedSession {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderedSession {
    fn eq(&self, other: &Self) -> bool {
        self.get_key() == other.get_key()
    }
}

impl Eq for OrderedSession {}
