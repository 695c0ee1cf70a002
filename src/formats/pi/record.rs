//! The lines of a pi transcript.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memchr2;
use serde::Deserialize;
use serde::de::SeqAccess;

use crate::cache::{Call, Cost, Tokens};
use crate::formats::json::{FromAnyValue, KeyFinder, LazyValue, Lenient, MAX_TEXT_BYTES, Object, split_leading_type};

static USAGE_FINDER: LazyLock<KeyFinder> = LazyLock::new(|| KeyFinder::new(&["usage"]));

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", bound = "'de: 'a")]
pub enum Record<'a> {
    Session(Header<'a>),
    Message(Entry<'a>),
    Usage(Entry<'a>),
    Compaction(Entry<'a>),
    BranchSummary(Entry<'a>),
    SessionInfo(Entry<'a>),
    #[serde(other)]
    Ignored,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Header<'a> {
    pub id: LazyValue<'a>,
    pub timestamp: LazyValue<'a>,
    pub cwd: LazyValue<'a>,
    /// The path of the parent's transcript.
    pub parent_session: LazyValue<'a>,
}

/// The members of every type of entry that is folded. Each type has only some of them.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Entry<'a> {
    /// Absent in version 1.
    pub id: LazyValue<'a>,
    pub timestamp: LazyValue<'a>,
    pub message: Object<Message<'a>>,
    pub usage: Option<Usage<'a>>,
    pub model: LazyValue<'a>,
    pub name: LazyValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Message<'a> {
    pub role: LazyValue<'a>,
    content: LazyValue<'a>,
    model: LazyValue<'a>,
    response_model: LazyValue<'a>,
    pub usage: Option<Usage<'a>>,
    stop_reason: LazyValue<'a>,
    error_message: LazyValue<'a>,
}

impl<'a> Message<'a> {
    /// Returns its text, unless that is blank.
    pub fn decode_text(&self) -> Option<Cow<'a, str>> {
        let join_blocks = || self.content.decode_as().map(|Lenient(BlockTexts(text))| text.into());
        self.content.decode_text().or_else(join_blocks).filter(|text| !text.trim_start().is_empty())
    }

    /// Returns the model that answered, which a router may have substituted for the requested one.
    pub fn decode_model(&self) -> Option<Cow<'a, str>> {
        self.response_model.decode_nonblank_text().or_else(|| self.model.decode_nonblank_text())
    }

    /// Returns a description of the failure, if the reply failed or was aborted.
    pub fn decode_error(&self) -> Option<Cow<'a, str>> {
        let reason = self.stop_reason.decode_text().filter(|reason| matches!(&**reason, "error" | "aborted"))?;
        Some(self.error_message.decode_nonblank_text().unwrap_or(reason))
    }
}

/// A count is `null` where pi computed `NaN`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Usage<'a> {
    input: Option<u64>,
    output: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
    cache_write_1h: Option<u64>,
    total_tokens: Option<u64>,
    cost: Object<UsageCost<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct UsageCost<'a> {
    total: LazyValue<'a>,
}

impl Usage<'_> {
    /// Returns a call with these counts and this cost, and no time or model.
    pub fn build_call(&self) -> Call {
        let usd = self.cost.as_option().and_then(|cost| cost.total.decode_as());
        Call {
            tokens: self.get_tokens(),
            cache_write_1h: self.cache_write_1h.min(self.cache_write).unwrap_or(0),
            recorded_cost: usd.map_or(Cost::ZERO, Cost::from_usd),
            ..Call::default()
        }
    }

    /// Returns the size of the context after this reply, unless no count is above 0.
    pub fn get_context_size(&self) -> Option<u64> {
        [self.total_tokens.unwrap_or(0), self.get_tokens().total()].into_iter().find(|size| *size > 0)
    }

    fn get_tokens(&self) -> Tokens {
        Tokens::from_parts(
            self.input.unwrap_or(0),
            Some(self.cache_write.unwrap_or(0)),
            self.cache_read.unwrap_or(0),
            self.output.unwrap_or(0),
        )
    }
}

/// The `text` blocks of a `content` array, joined by spaces as in pi's session list.
#[derive(Default)]
struct BlockTexts(String);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Block<'a> {
    r#type: LazyValue<'a>,
    text: LazyValue<'a>,
}

impl<'de> FromAnyValue<'de> for BlockTexts {
    fn from_array<A: SeqAccess<'de>>(mut blocks: A) -> Result<Self, A::Error> {
        let mut joined_text = String::new();
        while let Some(block) = blocks.next_element::<Object<Block<'_>>>()? {
            if let Object::Present(block) = block
                && joined_text.len() < MAX_TEXT_BYTES
                && block.r#type.decode_text().is_some_and(|name| name == "text")
                && let Some(text) = block.text.decode_nonblank_text()
            {
                joined_text.extend([if joined_text.is_empty() { "" } else { " " }, &text]);
            }
        }
        Ok(Self(joined_text))
    }
}

/// Whether `line` is certain to be either invalid or a tool result with no usage. Such lines are most of the bytes.
pub fn is_ignored_line(line: &[u8]) -> bool {
    let Some((b"message", members)) = split_leading_type(line) else { return false };
    // The first bracket opens a member of the entry itself.
    let (flat_members, nested_value) = members.split_at(memchr2(b'{', b'[', members).unwrap_or(0));
    flat_members.ends_with(br#","message":"#)
        && nested_value.starts_with(br#"{"role":"toolResult""#)
        && nested_value.ends_with(b"}}")
        && !USAGE_FINDER.may_have_key(nested_value)
}
