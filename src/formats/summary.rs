//! The facts that every format derives about a conversation.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cache::{MAX_MODEL_BYTES, Outline, Skip};

/// How many characters of a message or an error are kept.
pub const SNIPPET_CHARS: usize = 240;
const ELLIPSIS: char = '…';

/// The longest id, path, branch name or label that is kept, in bytes. The rest is truncated.
pub const MAX_VALUE_BYTES: usize = 4096;

/// The current state of a conversation. Texts keep their first 240 characters, and then end in `…`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// How many lines are not blank, whether or not they parse.
    pub seq: u64,
    /// How many messages there are. In construct, each streamed piece is one.
    pub message_count: u64,
    /// When the last of them was written.
    pub last_message_at: Option<Timestamp>,
    /// Who wrote `last_message`.
    pub last_message_role: Option<Role>,
    /// The last message that is not blank.
    pub last_message: Option<String>,
    /// The last error, unless the session has carried on since.
    pub last_error: Option<String>,
    /// The model in effect.
    pub model: Option<String>,
    /// How many tokens the model's context holds.
    pub context_used: Option<u64>,
    /// How many it can hold.
    pub context_window: Option<u64>,
    /// What they are spent on.
    pub context_segments: Vec<Segment>,
    /// The latest time on any line that was folded.
    pub last_activity_at: Option<Timestamp>,
    /// How many lines could not be parsed. An ignored line is not parsed, so damage to one is not counted.
    pub skipped_lines: u64,
    /// How many values exceeded a limit, and were truncated or dropped. Shortened messages are not counted.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub truncated_values: u64,
}

/// Who wrote a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The person, or the agent that started a subagent.
    User,
    /// The model.
    Assistant,
    /// The harness.
    System,
    /// A tool.
    Tool,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One part of a model's context.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    /// What it holds, such as `system` or `tools`.
    pub label: String,
    /// Its size.
    pub tokens: u64,
    /// Whether the size is an estimate.
    #[serde(default)]
    pub estimated: bool,
}

impl Summary {
    /// Counts a line that the fold did not receive.
    #[inline]
    pub fn count_skipped_line(&mut self, reason: Skip) {
        self.count_line(reason == Skip::Ignored);
    }

    /// Counts a line that is not blank.
    #[inline]
    pub fn count_line(&mut self, is_valid: bool) {
        self.seq += 1;
        self.skipped_lines += u64::from(!is_valid);
    }

    /// Advances `last_activity_at` to `at`.
    #[inline]
    pub fn record_activity(&mut self, at: Option<Timestamp>) {
        self.last_activity_at = self.last_activity_at.max(at);
    }

    /// Records a complete message. The caller updates `message_count`.
    pub fn record_message(&mut self, role: Role, text: &str, at: Option<Timestamp>) {
        self.last_message_at = at.or(self.last_message_at);
        self.record_activity(at);
        self.set_last_message(role, text);
    }

    /// Makes `text` the last message, unless it is blank.
    fn set_last_message(&mut self, role: Role, text: &str) {
        let text = text.trim_start();
        if !text.is_empty() {
            self.last_message_role = Some(role);
            let snippet = self.last_message.get_or_insert_default();
            snippet.clear();
            append_to_snippet(snippet, text);
        }
    }

    /// Sets the last message, or appends to it if both are the assistant's and so are pieces of one streamed reply.
    pub fn append_message_piece(&mut self, role: Role, text: &str) {
        match &mut self.last_message {
            Some(reply) if role == Role::Assistant && self.last_message_role == Some(role) => {
                if !reply.ends_with(ELLIPSIS) && !text.trim_start().is_empty() {
                    append_to_snippet(reply, text);
                }
            }
            _ => self.set_last_message(role, text),
        }
    }

    /// Sets `last_error` to the snippet of `text`.
    pub fn set_error(&mut self, text: &str) {
        self.last_error = Some(build_snippet(text));
    }

    /// Sets the model in effect, truncated to [`MAX_MODEL_BYTES`].
    pub fn set_model(&mut self, model: &str) {
        self.truncated_values += u64::from(model.len() > MAX_MODEL_BYTES);
        model[..model.floor_char_boundary(MAX_MODEL_BYTES)].clone_into(self.model.get_or_insert_default());
    }

    /// Returns `value` truncated to [`MAX_VALUE_BYTES`], and counts a truncation in `truncated_values`.
    pub fn limit_value<'a>(&mut self, value: &'a str) -> &'a str {
        self.truncated_values += u64::from(value.len() > MAX_VALUE_BYTES);
        &value[..value.floor_char_boundary(MAX_VALUE_BYTES)]
    }

    /// Sets `field` to the result of [`limit_value`](Self::limit_value), reusing its allocation.
    pub fn store_value(&mut self, field: &mut Option<String>, value: &str) {
        self.limit_value(value).clone_into(field.get_or_insert_default());
    }

    /// Returns an outline with the fields that a summary determines.
    pub fn build_outline(&self) -> Outline {
        Outline {
            last_activity_at: self.last_activity_at,
            skipped_lines: self.skipped_lines,
            truncated_values: self.truncated_values,
            ..Outline::default()
        }
    }
}

/// Trims `text` and keeps its first 240 characters. A longer text gains `…`.
pub fn build_snippet(text: &str) -> String {
    let mut snippet = String::new();
    append_to_snippet(&mut snippet, text.trim());
    snippet
}

fn append_to_snippet(snippet: &mut String, text: &str) {
    // A character takes at least a byte, so most pieces need no counting.
    if snippet.len() + text.len() > SNIPPET_CHARS
        && let Some((end, _)) = text.char_indices().nth(SNIPPET_CHARS.saturating_sub(snippet.chars().count()))
    {
        snippet.push_str(&text[..end]);
        snippet.push(ELLIPSIS);
    } else {
        snippet.push_str(text);
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
