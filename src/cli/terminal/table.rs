//! Tables with one line for each row, fitted to the terminal's width.

use std::iter::repeat_n;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::cell::{Alignment, Cell, wrap_text};
use super::info::TerminalInfo;
use crate::parallel::map_items;

const ROWS_PER_BATCH: usize = 1024;
/// One long value in a text column pads every row, also in a pipe, so these are truncated at any terminal width.
const MAX_TEXT_WIDTH: usize = 512;
const MAX_TITLE_WIDTH: usize = 64;
static HEADER_STYLE: Style = Style::new().dimmed();

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    alignment: Alignment,
    /// The width to which its cells may be truncated.
    min_width: usize,
    max_width: usize,
    /// In a narrow terminal, the columns with the highest value are hidden first. Those with 0 are never hidden.
    rank: u8,
}

impl Column {
    /// Creates a column whose cells may be truncated to `min_width`. Spare width is shared in proportion to that.
    pub const fn for_text(title: &'static str, min_width: usize) -> Self {
        Self { title, alignment: Alignment::Left, min_width, max_width: MAX_TEXT_WIDTH, rank: 0 }
    }

    /// Creates the column of session titles, which may be whole prompts.
    pub const fn for_session_title(min_width: usize) -> Self {
        Self { max_width: MAX_TITLE_WIDTH, ..Self::for_text("TITLE", min_width) }
    }

    /// Creates a column that is truncated only if no other can be hidden.
    pub const fn for_label(title: &'static str) -> Self {
        Self::for_text(title, usize::MAX)
    }

    pub const fn for_number(title: &'static str) -> Self {
        Self { alignment: Alignment::Right, ..Self::for_label(title) }
    }

    /// Lets the column be hidden, after those with a higher `rank` and together with those with the same.
    pub const fn with_rank(self, rank: u8) -> Self {
        Self { rank, ..self }
    }
}

pub struct Table<'a> {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell<'a>>>,
}

/// A visible column.
struct ColumnLayout {
    index: usize,
    column: Column,
    width: usize,
    content_width: usize,
}

impl Table<'_> {
    pub fn render_text(self, terminal: TerminalInfo) -> String {
        self.render_batches(terminal).concat()
    }

    /// Returns the header, and then the rows in batches.
    pub fn render_batches(mut self, terminal: TerminalInfo) -> Vec<String> {
        let (layout, gap) = fit_columns(self.measure_columns(), terminal.get_max_width());
        let line_length: usize = layout.iter().map(|column| column.width + gap).sum();
        let render_rows = |rows: &mut [Vec<Cell<'_>>]| {
            let mut text = String::with_capacity(rows.len() * line_length);
            // Each row is freed here, in parallel and while it is in the CPU cache.
            for row in rows.iter_mut().map(std::mem::take) {
                let mut padding = 0;
                for ColumnLayout { index, column, width, .. } in &layout {
                    text.extend(repeat_n(' ', padding));
                    padding = gap + row[*index].append_to(&mut text, *width, column.alignment, terminal.has_color);
                }
                text.truncate(text.trim_end_matches(' ').len());
                text.push('\n');
            }
            text
        };
        let header = self.columns.iter().map(|column| Cell::new(column.title).with_style(&HEADER_STYLE)).collect();
        let mut batches = vec![render_rows(&mut [header])];
        batches.extend(map_items(self.rows.chunks_mut(ROWS_PER_BATCH), 1, render_rows));
        batches
    }

    /// Returns every column at its minimum width.
    fn measure_columns(&self) -> Vec<ColumnLayout> {
        let batch_widths = map_items(self.rows.chunks(ROWS_PER_BATCH), 1, |rows| {
            let mut widths = vec![0; self.columns.len()];
            for row in rows {
                widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.get_width().max(*width));
            }
            widths
        });
        let build_layout = |(index, &column): (usize, &Column)| {
            let width = batch_widths.iter().map(|widths| widths[index]).fold(column.title.width(), usize::max);
            let content_width = width.min(column.min_width.max(column.max_width));
            ColumnLayout { index, column, width: content_width.min(column.min_width), content_width }
        };
        self.columns.iter().enumerate().map(build_layout).collect()
    }
}

/// Hides, widens and narrows the columns of `layout` to fit `max_width`. Also returns the gap between them.
fn fit_columns(mut layout: Vec<ColumnLayout>, max_width: usize) -> (Vec<ColumnLayout>, usize) {
    let sum_widths = |layout: &[ColumnLayout], gap: usize| {
        layout.iter().map(|column| column.width + gap).sum::<usize>().saturating_sub(gap)
    };
    while sum_widths(&layout, 1) > max_width
        && let Some(highest_rank @ 1..) = layout.iter().map(|layout| layout.column.rank).max()
    {
        layout.retain(|layout| layout.column.rank < highest_rank);
    }
    // Narrowing the widest column keeps the numbers whole for as long as possible.
    for _ in max_width..sum_widths(&layout, 1) {
        if let Some(widest) = layout.iter_mut().rev().max_by_key(|column| column.width) {
            widest.width = widest.width.saturating_sub(1).max(1);
        }
    }

    let content_width: usize = layout.iter().map(|column| column.content_width + 2).sum();
    let is_spacious = content_width - 2 <= max_width || sum_widths(&layout, 2) + 2 * layout.len() <= max_width;
    let gap = if is_spacious { 2 } else { 1 };
    for _ in sum_widths(&layout, gap)..max_width {
        let truncated_columns = layout.iter_mut().filter(|column| column.width < column.content_width);
        match truncated_columns.min_by_key(|layout| 100 * layout.width / layout.column.min_width) {
            Some(column) => column.width += 1,
            None => break,
        }
    }
    (layout, gap)
}

/// Renders each label beside its value. Long values wrap.
pub fn render_fields(fields: &[(&str, Cell<'_>)], terminal: TerminalInfo) -> String {
    let indent = fields.iter().map(|(label, _)| label.width() + 2).max().unwrap_or(0);
    let mut text = String::new();
    for (label, value) in fields {
        let mut prefix = terminal.apply_style(HEADER_STYLE, label) + &" ".repeat(indent - label.width());
        for line in wrap_text(value.get_text(), terminal.get_max_width().saturating_sub(indent)) {
            text.extend([&prefix, &terminal.apply_style(value.get_style(), line), "\n"]);
            prefix = " ".repeat(indent);
        }
    }
    text
}
