//! Finds the subagents and the top-level session of one session.

use std::ptr;

use crate::fleet::Session;
use crate::usage::find_top_level_indexes;

/// Returns `session`, and then those of `sessions` that are counted in it. A subagent has none of its own.
pub fn list_with_subagents<'a>(session: &'a Session, sessions: &[&'a Session]) -> Vec<&'a Session> {
    let subagents = pair_with_top_level(sessions)
        .filter(|&(member, top_level)| ptr::eq(top_level, session) && !ptr::eq(member, session));
    [session].into_iter().chain(subagents.map(|(member, _)| member)).collect()
}

/// Returns the one of `sessions` in which `session` is counted, which is itself unless it is a subagent.
pub fn find_top_level_session<'a>(session: &'a Session, sessions: &[&'a Session]) -> &'a Session {
    pair_with_top_level(sessions).find(|&(member, _)| ptr::eq(member, session)).map_or(session, |(_, top)| top)
}

fn pair_with_top_level<'a>(sessions: &[&'a Session]) -> impl Iterator<Item = (&'a Session, &'a Session)> {
    sessions.iter().copied().zip(find_top_level_indexes(sessions).into_iter().map(|index| sessions[index]))
}
