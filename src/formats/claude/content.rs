//! A message's `content`: a string, or a list of blocks.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::SeqAccess;

use crate::formats::SNIPPET_CHARS;
use crate::formats::json::{FromAnyValue, LazyValue, Lenient, MAX_TEXT_BYTES, Object};

/// How many texts of one message are considered: the first ones and the last.
const MAX_TEXT_COUNT: usize = 100;

/// How a text starts that Claude Code writes in the user's role.
const INJECTED_PREFIXES: [&str; 6] = [
    "<local-command-",
    "<task-notification>",
    "<system-reminder>",
    "<session-start-hook>",
    "Stop hook feedback:",
    "[Request interrupted",
];

/// How a slash command or an IDE's context starts. These are messages, but do not describe the session.
const UNTITLED_PREFIXES: [&str; 3] = ["<command-name>", "<command-message>", "<ide_"];

#[derive(Default)]
pub struct Content<'a> {
    /// The texts that are not blank, or as much of each as a snippet needs.
    texts: Vec<Cow<'a, str>>,
    /// Whether it is a string, or a list of blocks none of which is a tool result.
    is_message: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Block<'a> {
    r#type: LazyValue<'a>,
    text: LazyValue<'a>,
}

impl<'a> Content<'a> {
    /// Returns the last text, or an empty string.
    pub fn get_last_text(&self) -> &str {
        self.texts.last().map_or("", |text| text)
    }

    /// Returns the first text that can be a session's title.
    pub fn find_title(&self) -> Option<&str> {
        self.texts.iter().map(|text| &**text).find(|text| !has_prefix(text, &UNTITLED_PREFIXES))
    }

    /// Returns the part of a user line's content that someone typed, or `None` if it is a tool result or injected.
    pub fn into_prompt(mut self) -> Option<Self> {
        let has_no_text = self.texts.is_empty();
        self.texts.retain(|text| !has_prefix(text, &INJECTED_PREFIXES));
        (self.is_message && (has_no_text || !self.texts.is_empty())).then_some(self)
    }

    fn from_text(text: Cow<'a, str>) -> Self {
        Self { texts: Vec::from_iter((!text.trim_start().is_empty()).then_some(text)), is_message: true }
    }
}

fn has_prefix(text: &str, prefixes: &[&str]) -> bool {
    let text = text.trim_start();
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

impl<'de: 'a, 'a> FromAnyValue<'de> for Content<'a> {
    fn from_string(text: &str) -> Self {
        Self::from_text(text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned().into())
    }

    fn from_array<A: SeqAccess<'de>>(mut blocks: A) -> Result<Self, A::Error> {
        let mut content = Self { texts: Vec::new(), is_message: true };
        while let Some(block) = blocks.next_element::<Object<Block<'a>>>()? {
            let Object::Present(block) = block else { continue };
            match block.r#type.decode_text().as_deref() {
                Some("tool_result") => content.is_message = false,
                Some("text") if let Some(text) = block.text.decode_text_prefix(SNIPPET_CHARS) => {
                    content.texts.truncate(MAX_TEXT_COUNT - 1);
                    content.texts.push(text);
                }
                _ => {}
            }
        }
        Ok(content)
    }
}

impl<'a> From<Lenient<Content<'a>>> for Content<'a> {
    fn from(content: Lenient<Self>) -> Self {
        content.0
    }
}

/// For content that [`Lenient`] rejects, which in practice is a string with an unpaired surrogate.
impl<'a> From<LazyValue<'a>> for Content<'a> {
    fn from(content: LazyValue<'a>) -> Self {
        content.decode_text().map(Self::from_text).unwrap_or_default()
    }
}
