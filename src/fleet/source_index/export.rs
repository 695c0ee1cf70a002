//! Keeps the output tables equal to the sessions, by rewriting the rows of the groups that have changed.

use std::sync::Arc;

use foldhash::HashMap;

use super::relations::FileId;
use super::state::{PendingWork, RefreshContext, SourceIndex};
use crate::cache::{
    OutputDigest, OutputSession, OutputTranscript, OutputUpdate, compute_transcript_id, hash_with_seed,
};
use crate::fleet::pricing::Pricer;
use crate::fleet::results::Changes;
use crate::fleet::session::Session;
use crate::parallel;

const SESSION_BATCH_SIZE: usize = 64;

impl SourceIndex {
    /// Stages the changes to the source's output rows. With `is_rebuild`, all of them are replaced.
    pub fn export_sessions(&mut self, context: &mut RefreshContext<'_>, is_rebuild: bool) {
        let source = self.config.source.get_name();
        let Some(stored_digest) = context.scan.get_output_digest(source) else { return };
        let price_revision = context.pricer.get_revision();
        let mut revisions = Vec::with_capacity(self.table.count_files());
        self.table.visit_groups(self.table.iter_ids(), |group| {
            revisions.extend(self.compute_output_revisions(group, price_revision));
            true
        });
        let revision_sum = revisions.iter().map(|(_, revision)| revision).sum();
        if !is_rebuild && stored_digest == (OutputDigest { transcript_count: revisions.len() as i64, revision_sum }) {
            return;
        }

        let Some(mut stored_revisions) = context.scan.load_output_revisions(source) else { return };
        let is_stale = |(file_id, revision): &(FileId, i64)| {
            let transcript_id = compute_transcript_id(source, &self.table[*file_id].listed.file.key);
            stored_revisions.remove(&transcript_id) != Some(*revision) || is_rebuild
        };
        let stale_ids = revisions.into_iter().filter(is_stale).map(|(file_id, _)| file_id).collect();

        let groups = self.load_groups(context, &mut PendingWork::default(), stale_ids);
        // Sessions that no query has asked for are built for this alone, and are no change to the caller.
        let (resident_groups, temporary_groups): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| group.iter().any(|file_id| self.table[*file_id].is_resident));
        self.assemble_groups(context.pricer, &resident_groups, &mut context.changes);
        self.assemble_groups(context.pricer, &temporary_groups, &mut Changes::default());
        let all_groups: Vec<_> = resident_groups.iter().chain(&temporary_groups).collect();
        let pricer = context.pricer;
        let sessions =
            parallel::map_items(all_groups, SESSION_BATCH_SIZE, |group| self.build_output_sessions(group, pricer));
        self.unload_files(temporary_groups.into_iter().flatten().rev());

        let removed_transcript_ids = stored_revisions.into_keys().collect();
        let sessions = sessions.into_iter().flatten().collect();
        context.scan.stage_output(OutputUpdate { source, is_rebuild, removed_transcript_ids, sessions });
    }

    /// Returns a revision for each transcript of `group` that changes with any of them, and with the prices.
    fn compute_output_revisions(&self, group: &[FileId], price_revision: u64) -> impl Iterator<Item = (FileId, i64)> {
        let group_hash = group.iter().map(|file_id| &self.table[*file_id]).fold(price_revision, |hash, entry| {
            // With no transcript, the time is the directory's, which changes when a metadata file is replaced.
            let revision = entry.revision.unwrap_or_else(|| entry.modified_at.as_nanosecond() as u64);
            hash_with_seed(entry.listed.file.path.as_encoded_bytes(), hash ^ revision)
        });
        group.iter().map(move |file_id| (*file_id, OutputDigest::truncate_hash(group_hash)))
    }

    fn build_output_sessions(&self, group: &[FileId], pricer: &dyn Pricer) -> Vec<OutputSession> {
        let revisions: HashMap<_, _> = self.compute_output_revisions(group, pricer.get_revision()).collect();
        let build_transcript = |file_id: FileId| OutputTranscript {
            key: Arc::clone(&self.table[file_id].listed.file.key),
            checkpoint_revision: self.table[file_id].revision,
            output_revision: revisions[&file_id],
        };
        let build_session = |file_id: &FileId| {
            let session: &Session = self.table[*file_id].session.as_deref()?;
            let other_ids = session.other_paths.iter().filter_map(|path| self.table.find_id(path.as_os_str()));
            Some(OutputSession {
                transcripts: [*file_id].into_iter().chain(other_ids).map(build_transcript).collect(),
                id: session.id.clone(),
                path: session.path.clone(),
                parent_id: session.parent_id.clone(),
                title: session.title.clone(),
                cwd: session.cwd.clone(),
                model: session.summary.model.clone(),
                message_count: session.summary.message_count,
                last_activity_at: session.summary.last_activity_at,
                tokens: session.tokens,
                calls: Arc::clone(&session.calls),
                costs: pricer.price_calls(&session.calls),
            })
        };
        group.iter().filter_map(build_session).collect()
    }
}
