//! A session's `meta.json`.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::json::{self, LazyValue, Object};
use crate::formats::{MAX_VALUE_BYTES, TranscriptSummary};

/// A larger file is not parsed. Real ones are about a kilobyte.
const MAX_METADATA_BYTES: usize = 16 << 20;

/// The members of a `meta.json` that the transcript does not determine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    cwd: Option<String>,
    title: Option<String>,
    model: Option<String>,
    created_at: Option<Timestamp>,
    last_event_at: Option<Timestamp>,
    parent_session_id: Option<String>,
    forked_from_id: Option<String>,
    is_reset_snapshot: bool,
}

/// Each member is decoded separately, so that one of the wrong type does not invalidate the others.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMetadata<'a> {
    cwd: LazyValue<'a>,
    title: LazyValue<'a>,
    model: LazyValue<'a>,
    created_at: LazyValue<'a>,
    last_event_at: LazyValue<'a>,
    parent_session_id: LazyValue<'a>,
    forked_from: Object<RawForkOrigin<'a>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawForkOrigin<'a> {
    session_id: LazyValue<'a>,
    is_reset_snapshot: LazyValue<'a>,
}

impl Metadata {
    /// Parses `content`, and adds to `warnings` a message for each part that is lost.
    pub(super) fn parse_content(content: &[u8], warnings: &mut Vec<String>) -> Option<Self> {
        if content.len() > MAX_METADATA_BYTES {
            let limit = MAX_METADATA_BYTES >> 20;
            warnings.push(format!("it exceeds the limit of {limit} MiB, so the session has no title, cwd or parent"));
            return None;
        }
        let text = str::from_utf8(content).map(Cow::Borrowed).unwrap_or_else(|error| {
            warnings.push(format!("invalid UTF-8 at byte {} was replaced; repair the file", error.valid_up_to()));
            String::from_utf8_lossy(content)
        });
        let result = match json::parse_value(&text) {
            Ok(Object::<RawMetadata<'_>>::Present(raw)) => Ok(raw),
            Ok(_) => Err("expected an object".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        let format_warning =
            |error| format!("invalid JSON ({error}), so the session has no title, cwd or parent; repair the file");
        let raw = result.map_err(|error| warnings.push(format_warning(error))).ok()?;
        let fork_origin = raw.forked_from.as_option().copied().unwrap_or_default();
        let mut decode_string = |name: &str, member: LazyValue<'_>| {
            let value = member.decode_text()?;
            if value.len() > MAX_VALUE_BYTES {
                warnings.push(format!("`{name}` was truncated to {MAX_VALUE_BYTES} bytes"));
            }
            Some(value[..value.floor_char_boundary(MAX_VALUE_BYTES)].to_owned())
        };
        Some(Self {
            cwd: decode_string("cwd", raw.cwd),
            title: decode_string("title", raw.title),
            model: decode_string("model", raw.model),
            created_at: raw.created_at.decode_time(),
            last_event_at: raw.last_event_at.decode_time(),
            parent_session_id: decode_string("parent_session_id", raw.parent_session_id).filter(|id| !id.is_empty()),
            forked_from_id: decode_string("forked_from.session_id", fork_origin.session_id).filter(|id| !id.is_empty()),
            is_reset_snapshot: fork_origin.is_reset_snapshot.is_true(),
        })
    }

    /// Sets the fields of `transcript` that this file determines.
    pub(super) fn update_summary(&self, transcript: &mut TranscriptSummary) {
        transcript.cwd.clone_from(&self.cwd);
        transcript.title.clone_from(&self.title);
        transcript.created_at = self.created_at;
        transcript.is_subagent = self.parent_session_id.is_some();
        transcript.parent_id = self.parent_session_id.as_ref().or(self.forked_from_id.as_ref()).cloned();
        if transcript.summary.model.is_none() {
            transcript.summary.model.clone_from(&self.model);
        }
        // Terminal output is activity too, but its lines are never parsed.
        transcript.summary.record_activity(self.last_event_at);
        if self.is_reset_snapshot {
            transcript.family_ids.extend(self.forked_from_id.clone());
            if let Some(prefix) = &mut transcript.call_prefix {
                prefix.is_copy = true;
            }
        }
    }
}
