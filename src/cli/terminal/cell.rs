//! Text that is safe to print, measured in terminal columns.

use std::borrow::Cow;
use std::fmt::Write;
use std::iter::repeat_n;

use anstyle::Style;
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::commands::format::UNSET;
use crate::sanitize::{count_printable_ascii, replace_unsafe_characters};

const ELLIPSIS: &str = "…";

/// Which side of its column a cell is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alignment {
    Left,
    Right,
}

/// A value in a table.
pub struct Cell<'a> {
    text: Cow<'a, str>,
    width: usize,
    style: &'static Style,
    is_truncated_at_start: bool,
}

impl<'a> Cell<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        let mut text = text.into();
        let mut width = count_printable_ascii(&text);
        if width < text.len() {
            text = replace_unsafe_characters(text);
            width = measure_width(&text);
        }
        Self { text, width, style: const { &Style::new() }, is_truncated_at_start: false }
    }

    /// Creates a cell that shows `-` for `None`.
    pub fn from_option(text: Option<impl Into<Cow<'a, str>>>) -> Self {
        Self::new(text.map_or(UNSET.into(), Into::into))
    }

    /// Keeps the end of the text when it is truncated, as suits a path.
    pub fn truncate_at_start(self) -> Self {
        Self { is_truncated_at_start: true, ..self }
    }

    pub fn with_style(self, style: &'static Style) -> Self {
        Self { style, ..self }
    }

    pub(super) fn get_text(&self) -> &str {
        &self.text
    }

    pub(super) fn get_width(&self) -> usize {
        self.width
    }

    pub(super) fn get_style(&self) -> Style {
        *self.style
    }

    /// Appends at most `width` columns to `line`. Returns how many columns of padding must still follow.
    pub(super) fn append_to(&self, line: &mut String, width: usize, alignment: Alignment, has_color: bool) -> usize {
        let (pieces, text_width) = self.truncate_to(width);
        let padding = width.saturating_sub(text_width);
        if alignment == Alignment::Right {
            line.extend(repeat_n(' ', padding));
        }
        if has_color && !self.style.is_plain() {
            let _ = write!(line, "{0}{1}{2}{0:#}", self.style, pieces[0], pieces[1]);
        } else {
            line.extend(pieces);
        }
        if alignment == Alignment::Left { padding } else { 0 }
    }

    /// Returns the text that fits in `max_width` and its ellipsis, in order, with their total width.
    fn truncate_to(&self, max_width: usize) -> ([&str; 2], usize) {
        if self.width <= max_width {
            return ([&self.text, ""], self.width);
        }
        let text_width = max_width.saturating_sub(1);
        if self.is_truncated_at_start {
            let (end, width) = self.text.unicode_truncate_start(text_width);
            ([ELLIPSIS, end], width + 1)
        } else if self.text.get(..max_width).is_some_and(str::is_ascii) {
            ([&self.text[..text_width], ELLIPSIS], max_width)
        } else {
            let (start, width) = self.text.unicode_truncate(text_width);
            ([start, ELLIPSIS], width + 1)
        }
    }
}

/// Returns the width of `sanitized_text`. Only its parts that are not ASCII need a lookup.
fn measure_width(sanitized_text: &str) -> usize {
    let mut width = 0;
    let mut remainder = sanitized_text;
    while !remainder.is_empty() {
        let ascii_length = count_printable_ascii(remainder);
        let end = ascii_length + remainder[ascii_length..].bytes().take_while(|byte| !byte.is_ascii()).count();
        // The last ASCII character may start a sequence, such as a keycap.
        let start = ascii_length.saturating_sub(1);
        width += start + remainder[start..end].width();
        remainder = &remainder[end..];
    }
    width
}

/// Splits `text` into lines of at most `max_width` columns, at spaces where possible.
pub(super) fn wrap_text(text: &str, max_width: usize) -> impl Iterator<Item = &str> {
    let mut remainder = Some(text);
    std::iter::from_fn(move || {
        let text = remainder.take()?;
        let fitting_length = text.unicode_truncate(max_width).0.len().max(text.ceil_char_boundary(1));
        let (line, rest) = text.split_at(fitting_length);
        let line = match line.rsplit_once(' ') {
            Some((words, _)) if !rest.is_empty() && !rest.starts_with(' ') && !words.is_empty() => words,
            _ => line,
        };
        remainder = Some(text[line.len()..].trim_start_matches(' ')).filter(|rest| !rest.is_empty());
        Some(line.trim_end_matches(' '))
    })
}
