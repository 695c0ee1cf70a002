//! What each record does to the state.

use std::mem;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::record::{Message, Record, RecordType};
use super::replies::ReplyTracker;
use super::shortcut::{UnusedLine, find_first_timestamp};
use super::usage::Iterations;
use crate::cache::{Call, CallIdentity, CallReport, CallSink, PriceTier, hash_bytes, hash_id, hash_with_seed};
use crate::formats::json::{LazyValue, Object};
use crate::formats::{Role, Summary, build_snippet};

/// The model of the replies that Claude Code generates itself.
const SYNTHETIC_MODEL: &str = "<synthetic>";

/// What [`Claude`](super::Claude) derives from one transcript.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// The counters, the last message and error, and the context gauge. `message_count` leaves out the replies.
    #[serde(flatten)]
    pub summary: Summary,
    /// The first working directory recorded, or the last that the session was relocated to.
    pub cwd: Option<String>,
    /// The last git branch on a message.
    pub git_branch: Option<String>,
    /// The first `sessionId`, which in a subagent's file is its parent's.
    pub(super) session_id: Option<String>,
    /// The first `forkedFrom.sessionId`.
    pub(super) forked_from_id: Option<String>,
    custom_title: Option<String>,
    ai_title: Option<String>,
    first_prompt: Option<String>,
    /// The time of the last line that had a valid one.
    line_at: Option<Timestamp>,
    /// Once the main conversation has a reply, subagents in the same file no longer set the model or the error.
    has_main_reply: bool,
    replies: ReplyTracker,
}

impl State {
    /// Returns the title that the user set, or else the generated one, or else the first prompt.
    pub fn get_title(&self) -> Option<&str> {
        self.custom_title.as_deref().or(self.ai_title.as_deref()).or(self.first_prompt.as_deref())
    }

    pub(super) fn fold_unused_line(&mut self, kind: UnusedLine, at: Option<Timestamp>) {
        self.line_at = at.or(self.line_at);
        if kind == UnusedLine::Untyped {
            self.replies.record_untyped_line();
        }
    }

    /// Folds `record`, which was parsed from `line`. Returns false, with no effect, if it lacks a required member.
    pub(super) fn fold_record<'a, C>(&mut self, record: &mut Record<'a, C>, line: &[u8], calls: &mut CallSink) -> bool
    where
        C: Into<Content<'a>>,
    {
        let Some(record_type) = record.r#type else { return false };
        match (record_type, mem::take(&mut record.message)) {
            (RecordType::Assistant, Object::Present(message)) => self.fold_reply(record, message, line, calls),
            (RecordType::User, Object::Present(message)) => {
                let is_flagged = record.is_meta.is_true() || record.is_compact_summary.is_true();
                match message.content.into().into_prompt().filter(|_| !is_flagged) {
                    Some(prompt) => self.fold_prompt(record, &prompt),
                    None => self.fold_unused_record(record, UnusedLine::Untyped, line),
                }
            }
            (RecordType::Assistant | RecordType::User, _) => return false,
            (RecordType::Attachment, _) => {
                if let Object::Present(attachment) = mem::take(&mut record.attachment)
                    && attachment.is_queued_prompt()
                    && let Some(prompt) = attachment.prompt.into().into_prompt()
                {
                    self.fold_prompt(record, &prompt);
                } else {
                    self.fold_common_members(record);
                }
            }
            (RecordType::System, _) => self.fold_system_record(record),
            (RecordType::CustomTitle, _) => store_title(&mut self.summary, &mut self.custom_title, record.custom_title),
            (RecordType::AiTitle, _) => store_title(&mut self.summary, &mut self.ai_title, record.ai_title),
            (RecordType::Relocated, _) => {
                if let Some(cwd) = record.relocated_cwd.decode_nonblank_text() {
                    self.summary.store_value(&mut self.cwd, &cwd);
                }
            }
            (RecordType::Ignored, _) => self.fold_unused_record(record, UnusedLine::Ignored, line),
        }
        true
    }

    /// Does what the shortcut does, which is taken only once `cwd` is known.
    fn fold_unused_record<C>(&mut self, record: &Record<'_, C>, kind: UnusedLine, line: &[u8]) {
        if self.cwd.is_none() {
            self.fold_common_members(record);
        }
        self.fold_unused_line(kind, find_first_timestamp(line).or_else(|| record.timestamp.decode_time()));
    }

    fn fold_common_members<C>(&mut self, record: &Record<'_, C>) {
        self.line_at = record.timestamp.decode_time().or(self.line_at);
        for (field, member) in [(&mut self.cwd, record.cwd), (&mut self.session_id, record.session_id)] {
            if field.is_none()
                && let Some(value) = member.decode_nonblank_text()
            {
                self.summary.store_value(field, &value);
            }
        }
        if self.forked_from_id.is_none()
            && let Some(id) = record.get_fork_origin()
        {
            self.summary.store_value(&mut self.forked_from_id, &id);
        }
    }

    fn fold_message<C>(&mut self, record: &Record<'_, C>, role: Role, content: &Content<'_>) {
        self.summary.record_message(role, content.get_last_text(), self.line_at);
        if let Some(branch) = record.git_branch.decode_nonblank_text() {
            self.summary.store_value(&mut self.git_branch, &branch);
        }
    }

    fn fold_prompt<C>(&mut self, record: &Record<'_, C>, prompt: &Content<'_>) {
        self.fold_common_members(record);
        self.fold_message(record, Role::User, prompt);
        self.summary.message_count += 1;
        self.replies.record_prompt();
        if self.first_prompt.is_none() {
            self.first_prompt = prompt.find_title().map(build_snippet);
        }
    }

    fn fold_system_record<C>(&mut self, record: &Record<'_, C>) {
        self.fold_common_members(record);
        match record.subtype.decode_text().as_deref() {
            Some("compact_boundary") if !record.is_sidechain.is_true() => {
                self.summary.context_used = None;
                self.replies.record_compaction();
            }
            Some("api_error") => self.fold_error(record, record.get_error_message().as_deref().unwrap_or("API error")),
            _ => {}
        }
    }

    fn fold_error<C>(&mut self, record: &Record<'_, C>, message: &str) {
        if self.is_own_conversation(record) {
            self.summary.set_error(message);
            self.summary.record_activity(self.line_at);
        }
    }

    /// Whether `record` is in the main conversation, or the file has only a subagent's so far.
    fn is_own_conversation<C>(&self, record: &Record<'_, C>) -> bool {
        !record.is_sidechain.is_true() || !self.has_main_reply
    }

    fn fold_reply<'a, C>(&mut self, record: &Record<'a, C>, message: Message<'a, C>, line: &[u8], calls: &mut CallSink)
    where
        C: Into<Content<'a>>,
    {
        self.fold_common_members(record);
        let content = message.content.into();
        let model = message.model.decode_nonblank_text();
        let model = model.as_deref().map(|model| self.summary.limit_value(model));
        if model == Some(SYNTHETIC_MODEL) {
            if record.is_api_error_message.is_true() {
                self.fold_error(record, content.get_last_text());
            }
            return;
        }
        self.fold_message(record, Role::Assistant, &content);

        let usage = message.usage.unwrap_or_default();
        let call = Call {
            at: self.line_at.unwrap_or_default(),
            model: model.map(|model| calls.intern_model(model)),
            tokens: usage.get_tokens(),
            cache_write_1h: usage.get_cache_write_1h(),
            tier: usage.get_tier(),
            ..Call::default()
        };
        let key = match message.id.decode_text() {
            Some(id) => self.replies.assign_key(&id, call.at, call.tokens.input),
            None => record.uuid.decode_text().map_or_else(|| hash_bytes(line.trim_ascii()), |uuid| hash_id(&uuid)),
        };
        let identity = CallIdentity {
            key,
            origin: record.get_origin().map(|id| hash_id(&id)),
            is_sidechain: record.is_sidechain.is_true(),
            is_message: true,
            ..CallIdentity::default()
        };
        let report = CallReport { identity, call };
        if self.is_own_conversation(record) {
            self.update_status(&report, &usage.iterations.0);
        }
        self.emit_extra_calls(&report, &usage.iterations.0, calls);
        self.replies.emit_report(report, calls);
    }

    /// Updates the error, the model and the gauge from the `report` of a reply in the session's own conversation.
    fn update_status(&mut self, CallReport { identity, call }: &CallReport, iterations: &Iterations<'_>) {
        self.has_main_reply |= !identity.is_sidechain;
        self.summary.last_error = None;
        if !self.replies.rank_report(identity.key, call.tokens) {
            return;
        }
        if let Some(model) = &call.model {
            self.summary.set_model(model);
        }
        if !identity.is_sidechain && !call.tokens.is_zero() {
            self.summary.context_used = Some(iterations.last_message_input.unwrap_or(call.tokens.input));
        }
    }

    fn emit_extra_calls(&mut self, reply: &CallReport, iterations: &Iterations<'_>, calls: &mut CallSink) {
        self.summary.truncated_values += u64::from(iterations.is_truncated);
        for (extra_call, call_number) in iterations.extra_calls.iter().zip(1..) {
            let key = hash_with_seed(&reply.identity.key.to_le_bytes(), call_number);
            let model = extra_call.model.as_deref().map(|model| calls.intern_model(self.summary.limit_value(model)));
            let call = Call {
                model: model.or_else(|| reply.call.model.clone()),
                tokens: extra_call.tokens,
                cache_write_1h: extra_call.cache_write_1h,
                tier: if extra_call.is_sum { PriceTier::Base } else { reply.call.tier },
                ..reply.call
            };
            let identity = CallIdentity { key, is_message: false, ..reply.identity };
            self.replies.emit_report(CallReport { identity, call }, calls);
        }
    }
}

/// Sets `field` to `title`, if that is a string. A blank one clears it.
fn store_title(summary: &mut Summary, field: &mut Option<String>, title: LazyValue<'_>) {
    match title.decode_text().as_deref().map(str::trim) {
        Some("") => *field = None,
        Some(title) => summary.store_value(field, title),
        None => {}
    }
}
