//! The state that is derived from a Gemini CLI transcript.

use serde::{Deserialize, Serialize};

use super::record::{self, Record, TokenCounts, build_prompt_snippet};
use crate::cache::{Call, CallIdentity, CallReport, CallSink, Fold, KeyScope, Outline, Skip, hash_id};
use crate::formats::json::{self, LazyValue, Object};
use crate::formats::{Role, Summary};

/// The fold over a Gemini CLI transcript.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gemini;

/// What [`Gemini`] derives from one transcript. Its tokens and its message count are in its call reports.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The last message and error, the model, and the context gauge.
    #[serde(flatten)]
    pub summary: Summary,
    /// The last `sessionId`.
    pub session_id: Option<String>,
    /// Whether the header's `kind` is `subagent`.
    pub is_subagent: bool,
    /// The last `summary`, unless it is blank.
    pub title: Option<String>,
    /// The first user message that is neither a command nor injected context.
    pub first_prompt: Option<String>,
}

impl State {
    fn apply_record(&mut self, record: &Record<'_>, calls: &mut CallSink) {
        match (record.id.decode_text(), &record.update) {
            (Some(id), Object::Absent) => self.apply_message(&id, record, calls),
            (None, Object::Present(update)) => {
                self.apply_metadata(update.session_id, update.summary);
                // These messages are never counted: each has a line of its own, or was not a call.
                if self.first_prompt.is_none() {
                    self.first_prompt = update.find_first_prompt();
                }
            }
            (None, Object::Absent) if record.session_id.is_present() => {
                self.apply_metadata(record.session_id, record.summary);
                self.is_subagent |= record.kind.decode_text().is_some_and(|kind| kind == "subagent");
                self.summary.record_activity(record.start_time.decode_time());
            }
            // This includes `$rewindTo`: the messages that it removes were paid for.
            _ => {}
        }
    }

    fn apply_metadata(&mut self, session_id: LazyValue<'_>, title: LazyValue<'_>) {
        if let Some(id) = session_id.decode_nonblank_text() {
            self.summary.store_value(&mut self.session_id, &id);
        }
        if let Some(title) = title.decode_text() {
            self.title = Some(self.summary.limit_value(title.trim()).to_owned()).filter(|title| !title.is_empty());
        }
    }

    fn apply_message(&mut self, id: &str, record: &Record<'_>, calls: &mut CallSink) {
        let at = record.timestamp.decode_time().or(self.summary.last_activity_at);
        let text = record.decode_text();
        let mut identity = CallIdentity { key: hash_id(id), is_message: text.is_some(), ..CallIdentity::default() };
        let mut call = Call { at: at.unwrap_or_default(), ..Call::default() };
        match (record.r#type.decode_text().as_deref(), &text) {
            (Some("user"), Some(text)) => {
                self.summary.record_message(Role::User, text, at);
                if self.first_prompt.is_none() {
                    self.first_prompt = build_prompt_snippet(text);
                }
                identity.scope = KeyScope::File;
                calls.push_report(CallReport { identity, call });
            }
            // Its key is global even if it has no tokens, since a later copy may have them.
            (Some("gemini"), _) => {
                if let Some(text) = &text {
                    self.summary.record_message(Role::Assistant, text, at);
                }
                if let Some(model) = record.model.decode_nonblank_text() {
                    self.summary.set_model(&model);
                    call.model = Some(calls.intern_model(&model));
                }
                call.tokens = record.tokens.as_ref().map(TokenCounts::get_tokens).unwrap_or_default();
                if !call.tokens.is_zero() {
                    self.summary.context_used = record.tokens.as_ref().and_then(|counts| counts.input);
                }
                self.summary.last_error = None;
                if identity.is_message || !call.tokens.is_zero() {
                    calls.push_report(CallReport { identity, call });
                }
            }
            (Some("error"), Some(text)) => self.summary.set_error(text),
            _ => return,
        }
        self.summary.record_activity(at);
    }
}

impl Fold for Gemini {
    const NAME: &'static str = "gemini";
    const VERSION: u32 = 1;
    type State = State;

    fn step(&self, state: &mut State, line: &[u8]) {
        self.step_with_calls(state, line, &mut CallSink::default());
    }

    fn step_with_calls(&self, state: &mut State, line: &[u8], calls: &mut CallSink) {
        if record::is_tool_result(line) || state.first_prompt.is_some() && record::is_unused_update(line) {
            return state.summary.count_skipped_line(Skip::Ignored);
        }
        let record = json::parse_record(line);
        state.summary.count_line(record.is_some());
        if let Some(record) = &record {
            state.apply_record(record, calls);
        }
    }

    fn skip(&self, state: &mut State, reason: Skip) {
        state.summary.count_skipped_line(reason);
    }

    fn model<'a>(&self, state: &'a State) -> Option<&'a str> {
        state.summary.model.as_deref()
    }

    fn build_outline(&self, state: &State) -> Outline {
        Outline { session_id: state.session_id.clone(), ..state.summary.build_outline() }
    }
}
