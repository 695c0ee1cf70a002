//! The lines of a Gemini CLI transcript.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::SeqAccess;

use crate::cache::Tokens;
use crate::formats::build_snippet;
use crate::formats::json::{FromAnyValue, KeyFinder, LazyValue, Lenient, MAX_TEXT_BYTES, Object, split_leading_type};

/// A user message that starts with one of these is a command or injected context.
const NON_PROMPT_PREFIXES: [&str; 4] = ["/", "?", "<session_context>", "<hook_context>"];

static METADATA_FINDER: LazyLock<KeyFinder> = LazyLock::new(|| KeyFinder::new(&["summary", "sessionId"]));
/// `tokens` in a user message means that it was truncated and a call was appended to it, which must be reported.
static CONTENT_FINDER: LazyLock<KeyFinder> = LazyLock::new(|| KeyFinder::new(&["text", "tokens"]));

/// The members of every kind of line. A message has `id`, an update has `$set`, and a header has neither.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Record<'a> {
    pub id: LazyValue<'a>,
    pub timestamp: LazyValue<'a>,
    pub r#type: LazyValue<'a>,
    content: LazyValue<'a>,
    pub tokens: Option<TokenCounts>,
    pub model: LazyValue<'a>,

    #[serde(rename = "$set")]
    pub update: Object<Update<'a>>,

    pub session_id: LazyValue<'a>,
    pub start_time: LazyValue<'a>,
    pub kind: LazyValue<'a>,
    pub summary: LazyValue<'a>,
}

impl<'a> Record<'a> {
    /// Returns the message's text, unless that is blank.
    pub fn decode_text(&self) -> Option<Cow<'a, str>> {
        let join_parts = || self.content.decode_as().map(|Lenient(PartTexts(text))| text.into());
        self.content.decode_text().or_else(join_parts).filter(|text| !text.trim_start().is_empty())
    }
}

/// The value of `$set`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Update<'a> {
    pub session_id: LazyValue<'a>,
    pub summary: LazyValue<'a>,
    messages: LazyValue<'a>,
}

impl Update<'_> {
    /// Returns the snippet of the first prompt in `messages`.
    pub fn find_first_prompt(&self) -> Option<String> {
        self.messages.decode_as().and_then(|Lenient(FirstPrompt(prompt))| prompt)
    }
}

#[derive(Deserialize)]
pub struct TokenCounts {
    /// The prompt, `cached` included.
    pub input: Option<u64>,
    output: Option<u64>,
    cached: Option<u64>,
    thoughts: Option<u64>,
    tool: Option<u64>,
}

impl TokenCounts {
    pub fn get_tokens(&self) -> Tokens {
        Tokens {
            input: self.input.unwrap_or(0).saturating_add(self.tool.unwrap_or(0)),
            output: self.output.unwrap_or(0).saturating_add(self.thoughts.unwrap_or(0)),
            cached: self.cached.unwrap_or(0),
            cache_write: None,
        }
    }
}

/// Returns the snippet of a user message's `text`, if that can be a title.
pub fn build_prompt_snippet(text: &str) -> Option<String> {
    let text = text.trim_start();
    (!NON_PROMPT_PREFIXES.iter().any(|prefix| text.starts_with(prefix))).then(|| build_snippet(text))
}

/// The texts of a `content` array, concatenated as in Gemini CLI's session list.
#[derive(Default)]
struct PartTexts(String);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Part<'a> {
    text: LazyValue<'a>,
    /// Whether `text` is reasoning.
    thought: LazyValue<'a>,
}

impl<'de> FromAnyValue<'de> for PartTexts {
    fn from_array<A: SeqAccess<'de>>(mut parts: A) -> Result<Self, A::Error> {
        let mut joined_text = String::new();
        while let Some(part) = parts.next_element::<Object<Part<'_>>>()? {
            let part = part.as_option().filter(|part| !part.thought.is_true() && joined_text.len() < MAX_TEXT_BYTES);
            joined_text.extend(part.and_then(|part| part.text.decode_text()));
        }
        Ok(Self(joined_text))
    }
}

/// The snippet of the first prompt in an array of messages.
#[derive(Default)]
struct FirstPrompt(Option<String>);

impl<'de> FromAnyValue<'de> for FirstPrompt {
    fn from_array<A: SeqAccess<'de>>(mut messages: A) -> Result<Self, A::Error> {
        let mut prompt = None;
        while let Some(message) = messages.next_element::<Object<Record<'_>>>()? {
            if let Object::Present(message) = message
                && prompt.is_none()
                && message.r#type.decode_text().is_some_and(|name| name == "user")
            {
                prompt = message.decode_text().and_then(|text| build_prompt_snippet(&text));
            }
        }
        Ok(Self(prompt))
    }
}

/// Whether `line` is certain to be either invalid or a user message with no text, as a tool result is.
pub fn is_tool_result(line: &[u8]) -> bool {
    line.starts_with(br#"{"id":""#)
        && split_leading_type(line).is_some_and(|(name, rest)| name == b"user" && rest.starts_with(br#","content":["#))
        && line.ends_with(b"]}")
        && !CONTENT_FINDER.may_have_key(line)
}

/// Whether `line` is certain to be either invalid or an update of nothing but messages and unused members.
pub fn is_unused_update(line: &[u8]) -> bool {
    line.starts_with(br#"{"$set":{"#) && line.ends_with(br#""}}"#) && !METADATA_FINDER.may_have_key(line)
}
