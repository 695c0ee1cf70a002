//! Assigns each subagent to the session at the top of its chain of parents.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::fleet::Session;

/// Returns, for each of `sessions`, the index of the top-level session in which it is counted.
///
/// That is its own index, unless it is an agent's subagent whose parent is in `sessions`. Forks and construct's
/// subagents are top-level. In a cycle of parents, the member with the lowest index is top-level.
pub fn find_top_level_indexes(sessions: &[&Session]) -> Vec<usize> {
    let parent_indexes = find_parent_indexes(sessions);
    let mut states = vec![VisitState::Unvisited; sessions.len()];
    let mut chain = Vec::new();
    let find_top_level_index = |mut index: usize| {
        let top_level_index = loop {
            match states[index] {
                VisitState::Resolved { top_level_index } => break top_level_index,
                VisitState::InChain { position } => break chain[position..].iter().copied().fold(index, usize::min),
                VisitState::Unvisited => {
                    states[index] = VisitState::InChain { position: chain.len() };
                    chain.push(index);
                    index = parent_indexes[index];
                }
            }
        };
        chain.drain(..).for_each(|index| states[index] = VisitState::Resolved { top_level_index });
        top_level_index
    };
    (0..sessions.len()).map(find_top_level_index).collect()
}

#[derive(Clone, Copy)]
enum VisitState {
    Unvisited,
    InChain { position: usize },
    Resolved { top_level_index: usize },
}

/// Returns the index of each session's parent. A top-level session is its own parent, so every chain ends in a cycle.
fn find_parent_indexes(sessions: &[&Session]) -> Vec<usize> {
    let mut candidates: HashMap<_, Vec<usize>> =
        sessions.iter().filter_map(|session| Some((get_parent_key(session)?, Vec::new()))).collect();
    for (index, session) in sessions.iter().enumerate() {
        if let Some(indexes) = candidates.get_mut(&(session.source.get_name(), session.id.as_str())) {
            indexes.push(index);
        }
    }
    let find_parent_index = |session: &Session| match candidates[&get_parent_key(session)?].as_slice() {
        [index] => Some(*index),
        // A copied project directory repeats ids. The parent is the copy nearest to the subagent.
        indexes => indexes.iter().copied().min_by_key(|&index| {
            Reverse(sessions[index].path.iter().zip(&session.path).take_while(|(left, right)| left == right).count())
        }),
    };
    sessions.iter().enumerate().map(|(index, session)| find_parent_index(session).unwrap_or(index)).collect()
}

/// Returns the source and id of the parent of `session`, if it is an agent's subagent.
fn get_parent_key(session: &Session) -> Option<(&'static str, &str)> {
    let is_counted_in_parent = session.is_subagent && session.source.get_info().is_agent;
    let parent_id = session.parent_id.as_deref().filter(|_| is_counted_in_parent)?;
    Some((session.source.get_name(), parent_id))
}
