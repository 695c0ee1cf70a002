//! The state that is derived from a pi transcript.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{self, Entry, Header, Record, Usage};
use crate::cache::{
    Call, CallIdentity, CallReport, CallSink, Cost, Fold, KeyScope, Outline, Skip, hash_id, hash_with_seed,
};
use crate::formats::json::{self, Tagged};
use crate::formats::{Role, Summary, build_snippet};

/// The fold over a pi transcript.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pi;

/// What [`Pi`] derives from one transcript. Its tokens and its message count are in its call reports.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The last message and error, the model, and the context gauge.
    #[serde(flatten)]
    pub summary: Summary,
    /// The header's `id`.
    pub session_id: Option<String>,
    /// The session that this one was forked from.
    pub parent_id: Option<String>,
    /// The working directory.
    pub cwd: Option<String>,
    /// The header's time. An older entry was copied from the parent.
    pub created_at: Option<Timestamp>,
    /// The name that the user gave to the session.
    pub name: Option<String>,
    /// The first user message.
    pub first_prompt: Option<String>,
    /// The time of the last entry, which is the default for the next one's.
    last_entry_at: Option<Timestamp>,
    /// How many entries with that time directly precede the last entry.
    same_time_count: u64,
}

/// Returns the session id in a transcript's `path`: what follows the first `_` of its file stem.
pub(super) fn parse_session_id(path: &str) -> &str {
    let file_name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let stem = file_name.strip_suffix(".jsonl").unwrap_or(file_name);
    stem.split_once('_').map_or(stem, |(_, id)| id)
}

impl State {
    fn apply_header(&mut self, header: &Header<'_>) {
        if self.session_id.is_some() {
            return;
        }
        let summary = &mut self.summary;
        let mut keep_value = |value: &str| (!value.is_empty()).then(|| summary.limit_value(value).to_owned());
        self.session_id = header.id.decode_text().and_then(|id| keep_value(&id));
        self.cwd = header.cwd.decode_text().and_then(|cwd| keep_value(&cwd));
        self.parent_id = header.parent_session.decode_text().and_then(|path| keep_value(parse_session_id(&path)));
        self.created_at = header.timestamp.decode_time();
        self.advance_time(self.created_at);
    }

    fn apply_message(&mut self, entry: &Entry<'_>, calls: &mut CallSink) {
        let Some(message) = entry.message.as_option() else { return };
        let role = match message.role.decode_text().as_deref() {
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            Some("toolResult") if message.usage.is_some() => {
                return self.apply_side_usage(entry, message.usage.as_ref(), calls);
            }
            _ => return,
        };
        self.advance_time(entry.timestamp.decode_time());
        let text = message.decode_text();
        if let Some(text) = &text {
            self.summary.record_message(role, text, self.last_entry_at);
            if role == Role::User {
                self.first_prompt.get_or_insert_with(|| build_snippet(text));
            }
        }
        let mut call = Call::default();
        if role == Role::Assistant {
            call = message.usage.as_ref().map_or(call, Usage::build_call);
            if let Some(model) = message.decode_model() {
                self.summary.set_model(&model);
                call.model = Some(calls.intern_model(&model));
            }
            if let Some(error) = message.decode_error() {
                self.summary.set_error(&error);
            } else {
                let context_size = message.usage.as_ref().and_then(Usage::get_context_size);
                self.summary.context_used = context_size.or(self.summary.context_used);
                self.summary.last_error = None;
            }
        }
        self.report_call(entry, call, text.is_some(), calls);
    }

    /// Applies an entry whose `usage` is not part of the conversation, and so sets neither the model nor the gauge.
    fn apply_side_usage(&mut self, entry: &Entry<'_>, usage: Option<&Usage<'_>>, calls: &mut CallSink) {
        self.advance_time(entry.timestamp.decode_time());
        if let Some(usage) = usage {
            let model = entry.model.decode_nonblank_text().map(|name| calls.intern_model(&name));
            self.report_call(entry, Call { model, ..usage.build_call() }, false, calls);
        }
    }

    fn advance_time(&mut self, at: Option<Timestamp>) {
        let at = at.or(self.last_entry_at);
        self.same_time_count = if at == self.last_entry_at { self.same_time_count + 1 } else { 0 };
        self.last_entry_at = at;
        self.summary.record_activity(at);
    }

    /// Reports the last entry, unless it is neither a message nor a call.
    fn report_call(&self, entry: &Entry<'_>, call: Call, is_message: bool, calls: &mut CallSink) {
        let is_call = !call.tokens.is_zero() || call.recorded_cost > Cost::ZERO;
        if !is_call && !is_message {
            return;
        }
        let at = self.last_entry_at.unwrap_or_default();
        // A version 1 entry has no id. These values stand for one, since a copy of the entry has them too.
        let id = entry
            .id
            .decode_text()
            .unwrap_or_else(|| format!("{} {} {}", self.same_time_count, call.tokens.input, call.tokens.output).into());
        let is_copy = self.created_at.is_some_and(|created_at| at < created_at);
        let identity = CallIdentity {
            key: hash_with_seed(id.as_bytes(), at.as_millisecond().cast_unsigned()),
            scope: if is_call { KeyScope::Global } else { KeyScope::File },
            origin: is_copy.then(|| hash_id(self.parent_id.as_deref().unwrap_or_default())),
            is_message,
            ..CallIdentity::default()
        };
        calls.push_report(CallReport { identity, call: Call { at, ..call } });
    }
}

impl Fold for Pi {
    const NAME: &'static str = "pi";
    const VERSION: u32 = 1;
    type State = State;

    fn step(&self, state: &mut State, line: &[u8]) {
        self.step_with_calls(state, line, &mut CallSink::default());
    }

    fn step_with_calls(&self, state: &mut State, line: &[u8], calls: &mut CallSink) {
        if record::is_ignored_line(line) {
            return state.summary.count_skipped_line(Skip::Ignored);
        }
        let record = json::parse_record(line).map(|Tagged(record)| record);
        state.summary.count_line(record.is_some());
        match &record {
            None | Some(Record::Ignored) => {}
            Some(Record::Session(header)) => state.apply_header(header),
            Some(Record::Message(entry)) => state.apply_message(entry, calls),
            Some(Record::Usage(entry) | Record::BranchSummary(entry)) => {
                state.apply_side_usage(entry, entry.usage.as_ref(), calls);
            }
            Some(Record::Compaction(entry)) => {
                state.summary.context_used = None;
                state.apply_side_usage(entry, entry.usage.as_ref(), calls);
            }
            Some(Record::SessionInfo(entry)) => {
                let name = entry.name.decode_nonblank_text();
                state.name = name.map(|name| state.summary.limit_value(name.trim()).to_owned());
            }
        }
    }

    fn skip(&self, state: &mut State, reason: Skip) {
        state.summary.count_skipped_line(reason);
    }

    fn model<'a>(&self, state: &'a State) -> Option<&'a str> {
        state.summary.model.as_deref()
    }

    fn build_outline(&self, state: &State) -> Outline {
        Outline {
            session_id: state.session_id.clone(),
            relation_keys: state.parent_id.as_deref().map(hash_id).into_iter().collect(),
            ..state.summary.build_outline()
        }
    }
}
