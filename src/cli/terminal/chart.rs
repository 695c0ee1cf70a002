//! Tokens over time, as bars stacked by model.

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::cell::Cell;
use super::format::format_short_count;
use super::info::{DEFAULT_WIDTH, TerminalInfo};
use crate::usage::{UNATTRIBUTED, UsageWindow};

const MAX_HEIGHT: usize = 10;
const MIN_HEIGHT: usize = 2;
/// The time axis and its labels.
const AXIS_LINE_COUNT: usize = 2;
/// The token axis and its labels.
const LEFT_MARGIN: usize = 7;
const LABEL_SPACING: usize = 12;

/// The durations of one bar that are shorter than a day.
const STEP_MINUTES: [i64; 11] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720];

const LAYER_COUNT: usize = 6;

/// Models differ in symbol as well as color, for output with no color. All the smaller ones share the last layer.
static LAYERS: [(&str, Style); LAYER_COUNT] = [
    ("█", AnsiColor::Blue.on_default()),
    ("▒", AnsiColor::Yellow.on_default()),
    ("▓", AnsiColor::Green.on_default()),
    ("░", AnsiColor::Magenta.on_default()),
    ("▚", AnsiColor::Cyan.on_default()),
    ("·", AnsiColor::Red.on_default()),
];

pub struct Chart<'a> {
    terminal: TerminalInfo,
    time_zone: &'a TimeZone,
    start: Timestamp,
    /// The duration of one bar.
    pub step: SignedDuration,
    bar_width: usize,
    bars: Vec<[f64; LAYER_COUNT]>,
}

impl<'a> Chart<'a> {
    /// Stacks the samples of `window`, which starts at `since`, in the order of `models`, bottom first.
    pub fn new<'m>(
        window: &UsageWindow<'_>,
        since: Timestamp,
        models: impl Iterator<Item = &'m str>,
        time_zone: &'a TimeZone,
        terminal: TerminalInfo,
    ) -> Self {
        // Bars start on round local times, so the window can touch one more of them than it spans.
        let plot_width = terminal.width.unwrap_or(DEFAULT_WIDTH).saturating_sub(LEFT_MARGIN).max(3) as i64;
        let min_minutes = (window.now.duration_since(since).as_secs() - 1) / (60 * (plot_width - 1)) + 1;
        let step_minutes = STEP_MINUTES.into_iter().find(|minutes| *minutes >= min_minutes);
        let step_seconds = 60 * step_minutes.unwrap_or(((min_minutes - 1) / 1440 + 1) * 1440);
        let local_second = since.as_second() + i64::from(time_zone.to_offset(since).seconds());
        let start_second = since.as_second() - local_second.rem_euclid(step_seconds.min(86_400));
        let start = Timestamp::from_second(start_second).unwrap_or(since);
        let bar_count = ((window.now.duration_since(start).as_secs() - 1) / step_seconds + 1).clamp(1, plot_width);

        let layer_indexes: BTreeMap<_, _> = models.zip(0..LAYER_COUNT).collect();
        let mut bars = vec![[0.0; LAYER_COUNT]; bar_count as usize];
        for call in &window.samples {
            // A call at `now` or just after it goes in the last bar.
            let bar_index = (call.at.duration_since(start).as_secs() / step_seconds).clamp(0, bar_count - 1);
            let layer_index = layer_indexes.get(call.model.unwrap_or(UNATTRIBUTED)).unwrap_or(&(LAYER_COUNT - 1));
            bars[bar_index as usize][*layer_index] += call.tokens.total() as f64;
        }
        let step = SignedDuration::from_secs(step_seconds);
        Self { terminal, time_zone, start, step, bar_width: (plot_width / bar_count) as usize, bars }
    }

    /// Returns the symbol and name of `model`, which is at `index` in the stacking order.
    pub fn build_legend_cell(index: usize, model: &str) -> Cell<'static> {
        let (symbol, style) = &LAYERS[index.min(LAYER_COUNT - 1)];
        Cell::new(format!("{symbol} {model}")).with_style(style)
    }

    /// The bars are scaled down if the terminal has no space for them and `other_line_count` lines.
    pub fn render_text(&self, other_line_count: usize) -> String {
        let free_height = self.terminal.height.unwrap_or(usize::MAX).saturating_sub(other_line_count + AXIS_LINE_COUNT);
        let row_count = free_height.clamp(MIN_HEIGHT, MAX_HEIGHT);
        let max_tokens = self.bars.iter().map(|bar| bar.iter().sum()).fold(1.0, f64::max);
        let tokens_per_row = max_tokens / row_count as f64;
        let mut lines = Vec::new();
        for row in (0..row_count).rev() {
            let axis = if [row_count, row_count / 2].contains(&(row + 1)) {
                format_short_count((max_tokens * (row + 1) as f64 / row_count as f64) as u64) + " ┤"
            } else {
                "│".to_owned()
            };
            let cells: String = self.bars.iter().map(|bar| self.render_cell(bar, row, tokens_per_row)).collect();
            lines.push(format!("{axis:>LEFT_MARGIN$}{cells}"));
        }
        lines.extend(self.render_time_axis());
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    /// A cell shows the layer at its middle. A bar with any tokens fills at least the bottom cell.
    fn render_cell(&self, bar: &[f64], row: usize, tokens_per_row: f64) -> String {
        let total_tokens: f64 = bar.iter().sum();
        let bar_height = (total_tokens / tokens_per_row).round().max(1.0);
        let cell_middle = total_tokens * (row as f64 + 0.5) / bar_height;
        let mut layer_top = 0.0;
        let layer_index = bar.iter().position(|tokens| {
            layer_top += tokens;
            layer_top > cell_middle
        });
        match layer_index.map(|index| LAYERS[index]) {
            Some((symbol, style)) => self.terminal.apply_style(style, symbol.repeat(self.bar_width)),
            None => " ".repeat(self.bar_width),
        }
    }

    fn render_time_axis(&self) -> [String; AXIS_LINE_COUNT] {
        let width = self.bars.len() * self.bar_width;
        // A label goes where its own period begins, so that it is exact.
        let (label_format, period_format) = match self.step.as_secs() * self.bars.len() as i64 / 3600 {
            ..=2 => ("%H:%M", "%M"),
            3..=25 => ("%H:%M", "%H"),
            26..=72 => ("%a %H:%M", "%j %H"),
            73..=4000 => ("%b %d", "%F"),
            _ => ("%Y-%m", "%Y-%m"),
        };
        let format_start = |bar_index: i32, format: &str| {
            let time = self.start.checked_add(self.step * bar_index).unwrap_or(self.start);
            self.time_zone.to_datetime(time).strftime(format).to_string()
        };
        let mut axis = vec!['─'; width];
        let mut labels = String::new();
        let mut next_free_column = 0;
        for (bar_index, column) in (0..).zip((0..width).step_by(self.bar_width)) {
            let label = format_start(bar_index, label_format);
            let starts_period = format_start(bar_index - 1, period_format) != format_start(bar_index, period_format);
            if starts_period && column >= next_free_column && column + label.len() <= width {
                axis[column] = '┬';
                labels = format!("{labels:column$}{label}");
                next_free_column = column + LABEL_SPACING;
            }
        }
        [format!("{:>LEFT_MARGIN$}{}", "0 └", String::from_iter(axis)), format!("{:LEFT_MARGIN$}{labels}", "")]
    }
}
