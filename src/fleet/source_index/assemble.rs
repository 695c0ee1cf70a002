//! Builds the sessions of a group of related transcripts.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::metadata::MetadataCache;
use super::relations::FileId;
use super::table::{FileEntry, FileTable};
use crate::cache::Call;
use crate::fleet::dedup::{GroupMember, assign_calls, find_families, find_superseded_prefixes};
use crate::fleet::pricing::{CostTotal, Pricer};
use crate::fleet::session::Session;
use crate::formats::AnySource;

/// The inputs that all groups of a source share.
pub struct Assembler<'a> {
    pub source: &'a AnySource,
    pub table: &'a FileTable,
    pub metadata: &'a MetadataCache,
    pub pricer: &'a dyn Pricer,
}

impl Assembler<'_> {
    /// Returns for each transcript of `group` the session that is stored with it. All of them must be loaded.
    pub fn assemble_group(&self, group: &[FileId]) -> Vec<Option<Arc<Session>>> {
        let info = self.source.get_info();
        let mut members = Vec::with_capacity(group.len());
        let mut sources = Vec::with_capacity(group.len());
        for entry in group.iter().map(|file_id| &self.table[*file_id]) {
            let content = entry.content.as_deref().expect("a group is loaded before it is assembled");
            let mut summary = content.summary.clone();
            let metadata_revision = self.metadata.apply_metadata(self.source, entry, &mut summary);
            members.push(GroupMember {
                session_id: &entry.session_id,
                summary,
                reported_calls: &content.reported_calls,
            });
            sources.push((entry, &content.state_calls, info.description_file.map_or(0, |_| metadata_revision)));
        }
        let families = find_families(&members);
        let is_superseded = find_superseded_prefixes(&members, &families);
        let reported_calls = assign_calls(&members, &families);

        let mut sessions = Vec::with_capacity(group.len());
        for (index, (member, reported_calls)) in members.into_iter().zip(reported_calls).enumerate() {
            let (entry, state_calls, description_revision) = sources[index];
            let mut session = self.build_session(entry, member, description_revision);
            session.tokens += reported_calls.iter().map(|call| call.tokens).sum();
            session.calls =
                if is_superseded[index] { reported_calls } else { concatenate_calls(state_calls, &reported_calls) };
            let costs = self.pricer.price_calls(&session.calls);
            session.cost = session.calls.iter().zip(costs).map(|(call, cost)| CostTotal::from_call(call, cost)).sum();
            sessions.push(Some(session));
        }
        if info.merges_transcripts && group.len() > 1 {
            merge_sessions(&mut sessions);
        }
        sessions.into_iter().map(|session| session.map(Arc::new)).collect()
    }

    /// Returns the session of one transcript, without its calls.
    fn build_session(&self, entry: &FileEntry, member: GroupMember<'_>, description_revision: u64) -> Session {
        let mut summary = member.summary;
        summary.summary.truncated_values += u64::from(member.reported_calls.has_too_many_models);
        Session {
            id: entry.session_id.clone(),
            path: entry.listed.file.get_path().to_owned(),
            other_paths: Vec::new(),
            source: self.source.clone(),
            parent_id: summary.parent_id,
            is_subagent: summary.is_subagent,
            cwd: summary.cwd,
            git_branch: summary.git_branch,
            title: summary.title,
            summary: summary.summary,
            tokens: summary.tokens,
            cost: CostTotal::default(),
            calls: Arc::default(),
            rate_limits: summary.rate_limits,
            modified_at: entry.modified_at,
            description_revision,
        }
    }
}

/// Merges the sessions that have the same id into the one with the latest activity, or on a tie the last path.
fn merge_sessions(sessions: &mut [Option<Session>]) {
    let mut indexes_by_id = BTreeMap::<String, Vec<usize>>::new();
    for (index, session) in sessions.iter().flatten().enumerate() {
        indexes_by_id.entry(session.id.clone()).or_default().push(index);
    }
    for indexes in indexes_by_id.into_values().filter(|indexes| indexes.len() > 1) {
        let mut parts: Vec<_> =
            indexes.into_iter().filter_map(|index| Some((index, sessions[index].take()?))).collect();
        // In path order, so that a change of the latest transcript does not reorder the calls.
        let calls = parts.iter().flat_map(|(_, part)| part.calls.iter().cloned()).collect();
        let Some(latest) = (0..parts.len()).max_by_key(|part| parts[*part].1.summary.last_activity_at) else {
            continue;
        };
        let (index, mut session) = parts.remove(latest);
        session.calls = calls;
        for (_, part) in parts {
            session.tokens += part.tokens;
            session.cost += part.cost;
            session.rate_limits.extend(part.rate_limits);
            session.other_paths.push(part.path);
        }
        sessions[index] = Some(session);
    }
}

fn concatenate_calls(first: &Arc<[Call]>, second: &Arc<[Call]>) -> Arc<[Call]> {
    match (first.is_empty(), second.is_empty()) {
        (_, true) => Arc::clone(first),
        (true, false) => Arc::clone(second),
        (false, false) => first.iter().chain(&**second).cloned().collect(),
    }
}
