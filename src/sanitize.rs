//! Removes terminal control sequences from the text of transcripts and file names.

use std::borrow::Cow;
use std::fmt::Display;

/// Formats `text` on one line, with each character that [`is_unsafe_character`] replaced.
pub fn sanitize_text(text: impl Display) -> String {
    replace_unsafe_characters(text.to_string().into()).into_owned()
}

/// Like [`sanitize_text`], but returns safe `text` as it is.
pub fn replace_unsafe_characters(text: Cow<'_, str>) -> Cow<'_, str> {
    let mut sanitized = String::new();
    let mut remainder = &*text;
    while let Some((safe_text, character, rest)) = split_at_unsafe_character(remainder) {
        sanitized.reserve(remainder.len());
        sanitized.push_str(safe_text);
        sanitized.push(if character.is_whitespace() { ' ' } else { char::REPLACEMENT_CHARACTER });
        remainder = rest;
    }
    if sanitized.is_empty() { text } else { (sanitized + remainder).into() }
}

/// Returns the first unsafe character of `text`, between the text before and after it.
pub fn split_at_unsafe_character(text: &str) -> Option<(&str, char, &str)> {
    let mut index = 0;
    loop {
        index += count_printable_ascii(&text[index..]);
        let character = text[index..].chars().next()?;
        let next_index = index + character.len_utf8();
        if is_unsafe_character(character) {
            return Some((&text[..index], character, &text[next_index..]));
        }
        index = next_index;
    }
}

/// Whether `character` is a control character, a line separator or a bidirectional control.
pub fn is_unsafe_character(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Returns the length of the longest prefix of `text` that is printable ASCII.
#[inline]
pub fn count_printable_ascii(text: &str) -> usize {
    let is_printable = |byte: &u8| matches!(byte, b' '..=b'~');
    // With no early exit inside a block, the test is vectorized.
    let (blocks, _) = text.as_bytes().as_chunks::<16>();
    let is_block_printable = |block: &&[u8; 16]| block.iter().fold(true, |result, byte| result & is_printable(byte));
    let start = 16 * blocks.iter().take_while(is_block_printable).count();
    start + text.as_bytes()[start..].iter().take_while(|byte| is_printable(byte)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unsafe_character_is_replaced_at_any_position() {
        for index in 0..40 {
            let prefix = "a".repeat(index);
            let text = format!("{prefix}\x7f{prefix}é\u{202e}\n{prefix}");
            assert_eq!(sanitize_text(text), format!("{prefix}\u{fffd}{prefix}é\u{fffd} {prefix}"));
        }
    }
}
