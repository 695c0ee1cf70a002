//! The size and capabilities of stdout.

use std::fmt::Display;
use std::io;
use std::num::NonZero;

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use rustix::termios::tcgetwinsize;
use unicode_width::UnicodeWidthStr;

use super::cell::wrap_text;
use crate::commands::Diagnostic;
use crate::sanitize::sanitize_text;

/// The width of a terminal that reports none.
pub const DEFAULT_WIDTH: usize = 80;

/// What stdout can show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TerminalInfo {
    /// `None` for a pipe or a file, unless `COLUMNS` is set.
    pub width: Option<usize>,
    /// How many lines are available. `None` where output may scroll.
    pub height: Option<usize>,
    pub has_color: bool,
}

impl TerminalInfo {
    pub fn detect_terminal() -> Self {
        let override_width = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse::<NonZero<u16>>().ok());
        let width = override_width.map(|width| width.get().into()).or_else(|| {
            let size = tcgetwinsize(io::stdout()).ok()?;
            Some(if size.ws_col == 0 { DEFAULT_WIDTH } else { size.ws_col.into() })
        });
        Self { width, height: None, has_color: AutoStream::choice(&io::stdout()) != ColorChoice::Never }
    }

    /// For output that is redrawn in place. The height excludes the lines of `diagnostics` and of the cursor.
    pub fn detect_for_redraw<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Self {
        let size = tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        let height = size.map(|size| {
            let count_lines = |diagnostic: &Diagnostic| diagnostic.to_string().width().div_ceil(size.ws_col.into());
            usize::from(size.ws_row).saturating_sub(diagnostics.into_iter().map(count_lines).sum::<usize>() + 1)
        });
        Self { height, ..Self::detect_terminal() }
    }

    pub fn get_max_width(self) -> usize {
        self.width.unwrap_or(usize::MAX)
    }

    /// Formats the line that says what the table or chart below it shows.
    pub fn format_heading(self, text: impl Display) -> String {
        self.format_paragraph(Style::new().bold(), text)
    }

    /// Formats a remark below a table or chart.
    pub fn format_footnote(self, text: impl Display) -> String {
        self.format_paragraph(Style::new().dimmed(), text)
    }

    fn format_paragraph(self, style: Style, text: impl Display) -> String {
        wrap_text(&sanitize_text(text), self.get_max_width()).map(|line| self.apply_style(style, line) + "\n").collect()
    }

    pub fn apply_style(self, style: Style, text: impl Display) -> String {
        if self.has_color { format!("{style}{text}{style:#}") } else { text.to_string() }
    }
}
