//! The lines of a Claude Code transcript.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};

use super::usage::Usage;
use crate::formats::json::{LazyValue, Object};

/// A record of any type, with its message's content as a `C`.
///
/// A reply's `type` follows its `message`, so an enum would have to scan that twice.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a, C: Default + Deserialize<'de>")]
pub struct Record<'a, C> {
    pub r#type: Option<RecordType>,
    pub timestamp: LazyValue<'a>,
    pub uuid: LazyValue<'a>,
    pub session_id: LazyValue<'a>,
    pub forked_from: Object<ForkOrigin<'a>>,
    pub cwd: LazyValue<'a>,
    pub git_branch: LazyValue<'a>,
    pub is_sidechain: LazyValue<'a>,

    pub message: Object<Message<'a, C>>,
    pub is_meta: LazyValue<'a>,
    pub is_compact_summary: LazyValue<'a>,
    pub is_api_error_message: LazyValue<'a>,

    pub subtype: LazyValue<'a>,
    pub error: LazyValue<'a>,
    pub attachment: Object<Attachment<'a, C>>,
    pub custom_title: LazyValue<'a>,
    pub ai_title: LazyValue<'a>,
    pub relocated_cwd: LazyValue<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecordType {
    /// One content block of a reply, with the usage known when it was written.
    Assistant,
    User,
    Attachment,
    System,
    CustomTitle,
    AiTitle,
    Relocated,
    #[serde(other)]
    Ignored,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct ForkOrigin<'a> {
    session_id: LazyValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a, C: Default + Deserialize<'de>")]
pub struct Message<'a, C> {
    pub id: LazyValue<'a>,
    pub model: LazyValue<'a>,
    pub content: C,
    pub usage: Option<Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a, C: Default + Deserialize<'de>")]
pub struct Attachment<'a, C> {
    r#type: LazyValue<'a>,
    command_mode: LazyValue<'a>,
    pub prompt: C,
}

impl RecordType {
    /// Returns the type whose `type` member is `name`.
    pub fn from_name(name: &str) -> Self {
        let deserializer: StrDeserializer<'_, Error> = name.into_deserializer();
        Self::deserialize(deserializer).unwrap_or(Self::Ignored)
    }
}

impl<'a, C> Record<'a, C> {
    /// Returns the id of the session that a fork copied this line from.
    pub fn get_fork_origin(&self) -> Option<Cow<'a, str>> {
        self.forked_from.as_option()?.session_id.decode_nonblank_text()
    }

    /// Returns the id of the session that this line says it was written in. A subagent's `sessionId` is its parent's.
    pub fn get_origin(&self) -> Option<Cow<'a, str>> {
        self.get_fork_origin()
            .or_else(|| self.session_id.decode_nonblank_text().filter(|_| !self.is_sidechain.is_true()))
    }

    /// Returns `error.message`.
    pub fn get_error_message(&self) -> Option<Cow<'a, str>> {
        self.error.decode_as::<ErrorDetails<'a>>()?.message.decode_nonblank_text()
    }
}

#[derive(Deserialize)]
struct ErrorDetails<'a> {
    #[serde(borrow)]
    message: LazyValue<'a>,
}

impl<C> Attachment<'_, C> {
    /// Whether `prompt` is a message that the user typed while a reply was in progress.
    pub fn is_queued_prompt(&self) -> bool {
        self.r#type.decode_text().as_deref() == Some("queued_command")
            && self.command_mode.decode_text().as_deref() == Some("prompt")
    }
}
