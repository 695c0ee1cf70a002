//! What each record does to the state.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::calls::{CallTracker, KeyedCall};
use super::lineage::{Lineage, Thread};
use super::rate_limits::{RateLimits, Snapshot};
use super::record::{Payload, Record, RecordType, TokenInfo, get_item_role};
use crate::cache::{Call, CallIdentity, CallReport, CallSink, PriceTier, hash_with_seed};
use crate::formats::json::{LazyValue, Object};
use crate::formats::{Role, Summary, build_snippet};

/// What [`Codex`](super::Codex) derives from one transcript.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// The counters, the last message and error, and the context gauge.
    #[serde(flatten)]
    pub summary: Summary,
    /// The start of the first user message.
    pub first_prompt: Option<String>,
    pub(super) lineage: Lineage,
    pub(super) rate_limits: RateLimits,
    /// The time of the last line that had a valid one.
    pub(super) line_at: Option<Timestamp>,
    pub(super) shortcut_hashes: ShortcutHashes,
    tier: PriceTier,
    calls: CallTracker,
    /// The hash of the last message, and whether it was an item, unless it has already been stored both ways.
    unpaired_message: Option<(u64, bool)>,
}

/// The hashes of the parts of a `token_count` that were folded last, if the shortcut folded them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ShortcutHashes {
    pub info: Option<u64>,
    pub rate_limits: Option<u64>,
}

impl State {
    /// Returns the file's own thread, or `None` if its first `session_meta` is missing or may have been damaged.
    pub fn get_thread(&self) -> Option<&Thread> {
        self.lineage.get_own_thread()
    }

    /// Folds `record`. Returns false, with no effect, if a member that it requires is invalid.
    pub(super) fn fold_record(&mut self, record: &Record<'_>, calls: &mut CallSink) -> bool {
        let record_type = record.get_type();
        let payload = match &record.payload {
            Object::Present(payload) => payload,
            // The oldest files have no envelope.
            Object::Absent => return true,
            Object::UnexpectedType => return record_type == RecordType::Ignored,
        };
        match record_type {
            RecordType::TokenCount if matches!(payload.info, Object::UnexpectedType) => return false,
            RecordType::UsageRecord if matches!(payload.usage, Object::UnexpectedType) => return false,
            _ => {}
        }
        self.line_at = record.timestamp.decode_time().or(self.line_at);
        self.fold_payload(record_type, payload, calls);
        true
    }

    fn fold_payload(&mut self, record_type: RecordType, payload: &Payload<'_>, calls: &mut CallSink) {
        match record_type {
            RecordType::SessionMeta => self.lineage.fold_session_meta(payload, self.get_time(), &mut self.summary),
            RecordType::TurnContext => self.fold_model(payload.model),
            RecordType::ThreadSettings if let Some(settings) = payload.thread_settings.as_option() => {
                self.fold_model(settings.model);
                self.tier = PriceTier::from_name(&settings.service_tier.decode_text().unwrap_or_default());
            }
            RecordType::TokenCount => {
                if let Some(info) = payload.info.as_option() {
                    self.fold_token_info(info, None, calls);
                }
                if let Some(Object::Present(snapshot)) = payload.rate_limits.decode_as() {
                    self.fold_rate_limits(&snapshot, None);
                }
            }
            RecordType::UsageRecord => {
                if let Some(usage) = payload.usage.as_option()
                    && let Some(response_id) = payload.response_id.decode_nonblank_text()
                {
                    let call = self.calls.fold_usage_record(&response_id, usage);
                    self.emit_call(call, calls);
                }
            }
            RecordType::Compacted => {
                self.summary.context_used = None;
                let call = self.calls.fold_compaction(payload.compaction_response_id.decode_text().as_deref());
                self.emit_call(call, calls);
            }
            RecordType::UserMessage if let Some(text) = payload.message.decode_text() => {
                self.fold_message(Role::User, &text, false);
            }
            RecordType::AgentMessage if let Some(text) = payload.message.decode_text() => {
                self.fold_message(Role::Assistant, &text, false);
            }
            RecordType::ItemCompleted => {
                if let Some(item) = payload.item.as_option()
                    && let Some(role) = item.r#type.decode_text().and_then(|name| get_item_role(name.as_bytes()))
                {
                    self.fold_message(role, &item.content.0.0, true);
                }
            }
            RecordType::TurnStarted | RecordType::TurnComplete | RecordType::TurnAborted => {
                self.fold_turn_event(record_type, payload);
            }
            // This may be a `session_meta` whose type is damaged.
            RecordType::Ignored if payload.id.is_present() => self.lineage.record_unreadable_line(),
            _ => {}
        }
    }

    fn get_time(&self) -> Timestamp {
        self.line_at.unwrap_or_default()
    }

    fn fold_model(&mut self, model: LazyValue<'_>) {
        if let Some(model) = model.decode_nonblank_text() {
            self.summary.set_model(&model);
        }
    }

    fn fold_turn_event(&mut self, record_type: RecordType, event: &Payload<'_>) {
        self.summary.record_activity(self.line_at);
        match record_type {
            RecordType::TurnStarted => self.summary.last_error = None,
            RecordType::TurnAborted => match event.reason.decode_text() {
                Some(reason) => self.summary.set_error(&format!("turn aborted: {reason}")),
                None => self.summary.set_error("turn aborted"),
            },
            _ if event.error.is_present() => {
                self.summary.set_error(event.get_error_text().as_deref().unwrap_or("the turn failed"));
            }
            _ => {}
        }
    }

    /// Counts a message once, also if it is stored both as an event and as an item.
    fn fold_message(&mut self, role: Role, text: &str, is_item: bool) {
        self.summary.record_activity(self.line_at);
        let hash = hash_with_seed(text.as_bytes(), role as u64);
        if self.unpaired_message.take() == Some((hash, !is_item)) {
            return;
        }
        self.unpaired_message = Some((hash, is_item));
        self.summary.message_count += 1;
        self.summary.record_message(role, text, self.line_at);
        if role == Role::User && self.first_prompt.is_none() {
            self.first_prompt = Some(build_snippet(text)).filter(|prompt| !prompt.is_empty());
        }
    }

    /// Folds the `info` of a `token_count`. The shortcut passes the `hash` by which it will recognize a repeat.
    pub(super) fn fold_token_info(&mut self, info: &TokenInfo<'_>, hash: Option<u64>, calls: &mut CallSink) {
        // Without a total, a repeat is another call.
        self.shortcut_hashes.info = hash.filter(|_| info.total_token_usage.is_some());
        self.summary.context_window = info.model_context_window.decode_as().or(self.summary.context_window);
        let call = self.calls.fold_token_count(info);
        if let Some((_, tokens)) = call {
            self.summary.context_used = Some(tokens.input);
        }
        self.emit_call(call, calls);
    }

    /// Folds the `rate_limits` of a `token_count`, with a `hash` as in [`fold_token_info`](Self::fold_token_info).
    pub(super) fn fold_rate_limits(&mut self, snapshot: &Snapshot<'_>, hash: Option<u64>) {
        if let Some(at) = self.get_snapshot_time() {
            self.shortcut_hashes.rate_limits = hash;
            self.rate_limits.fold_snapshot(snapshot, at, &mut self.summary);
        }
    }

    /// Returns the time of the current line, unless it is a copy, which has an old snapshot under a new time.
    pub(super) fn get_snapshot_time(&self) -> Option<Timestamp> {
        self.line_at.filter(|at| !self.lineage.is_copied_line(*at))
    }

    fn emit_call(&mut self, call: Option<KeyedCall>, calls: &mut CallSink) {
        let Some((identity, tokens)) = call else { return };
        self.summary.record_activity(self.line_at);
        let at = self.get_time();
        let origin = self.lineage.record_call(at);
        let is_sidechain = self.get_thread().is_some_and(|thread| thread.is_subagent);
        let model = self.summary.model.as_deref().map(|model| calls.intern_model(model));
        calls.push_report(CallReport {
            identity: CallIdentity { origin, is_sidechain, ..identity },
            call: Call { at, model, tokens, tier: self.tier, ..Call::default() },
        });
    }
}
