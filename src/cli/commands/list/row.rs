//! A session, with the subagents that are counted in it.

use jiff::Timestamp;

use crate::fleet::{CostTotal, Session, Tokens};
use crate::usage::find_top_level_indexes;

pub struct Row<'a> {
    pub session: &'a Session,
    pub subagents: Vec<&'a Session>,
}

/// Returns a row for each of `sessions`, or with `should_merge_subagents` for each top-level one.
pub fn build_rows<'a>(sessions: &[&'a Session], should_merge_subagents: bool) -> Vec<Row<'a>> {
    let mut rows: Vec<_> = sessions.iter().map(|&session| Row { session, subagents: Vec::new() }).collect();
    if should_merge_subagents {
        let top_level_indexes = find_top_level_indexes(sessions);
        for (index, &top_level_index) in top_level_indexes.iter().enumerate().filter(|(index, top)| index != *top) {
            rows[top_level_index].subagents.push(sessions[index]);
        }
        let mut is_top_level = top_level_indexes.iter().enumerate().map(|(index, top)| index == *top);
        rows.retain(|_| is_top_level.next() == Some(true));
    }
    rows
}

impl<'a> Row<'a> {
    pub fn iter_sessions(&self) -> impl Iterator<Item = &'a Session> {
        [self.session].into_iter().chain(self.subagents.iter().copied())
    }

    pub fn find_last_activity(&self) -> Option<Timestamp> {
        self.iter_sessions().filter_map(|session| session.summary.last_activity_at).max()
    }

    pub fn sum_tokens(&self) -> Tokens {
        self.iter_sessions().map(|session| session.tokens).sum()
    }

    pub fn sum_cost(&self) -> CostTotal {
        self.iter_sessions().map(|session| session.cost).sum()
    }

    pub fn count_messages(&self) -> u64 {
        self.iter_sessions().map(|session| session.summary.message_count).fold(0, u64::saturating_add)
    }
}
