//! `construct limits`

use std::io;

use anstyle::Style;
use anyhow::Result;
use jiff::Timestamp;

use crate::cli::context::Context;
use crate::cli::help::format_examples;
use crate::cli::report::{ReportCommand, Snapshot, View, run_report};
use crate::cli::terminal::format::{
    UNSET, format_age, format_bar, format_coarse_duration, format_time, format_window, get_gauge_style,
};
use crate::cli::terminal::{Cell, Column, CsvField, Table, TerminalInfo, print_csv, print_json};
use crate::commands::{Diagnostic, ExitStatus};
use crate::fleet::{Query, Window};
use crate::usage::{SourceLimit, list_latest_limits};

/// The only source that records rate limits.
const DEFAULT_SOURCE: &str = "codex";
const BAR_WIDTH: usize = 10;
static OBSOLETE_STYLE: Style = Style::new().dimmed();

#[derive(clap::Args)]
#[command(after_help = format_examples(&[("limits", ""), ("limits --json", "")]))]
pub struct Arguments {}

pub fn run_command(context: &Context, arguments: &Arguments) -> Result<ExitStatus> {
    let sources = context.select_named_sources(context.options.source.as_deref().unwrap_or(DEFAULT_SOURCE));
    run_report(context, sources, arguments, false)
}

impl ReportCommand for Arguments {
    fn build_query(&self, _context: &Context, now: Timestamp) -> Result<Query> {
        Ok(Query { window: Window::new(now, Window::DEFAULT_LENGTH), ..Query::default() })
    }

    fn build_view<'a>(&'a self, snapshot: &'a Snapshot<'a>) -> Result<Box<dyn View + 'a>> {
        Ok(Box::new(LimitsView { snapshot, limits: list_latest_limits(snapshot.sessions.iter().copied()) }))
    }
}

struct LimitsView<'a> {
    snapshot: &'a Snapshot<'a>,
    limits: Vec<SourceLimit<'a>>,
}

impl View for LimitsView<'_> {
    fn print_json(&self) -> io::Result<()> {
        print_json(&self.limits)
    }

    fn print_csv(&self) -> io::Result<()> {
        let time_zone = self.snapshot.context.get_time_zone();
        let rows = self.limits.iter().map(|SourceLimit { source, limit }| {
            [
                CsvField::new(source),
                CsvField::new(&limit.limit_id),
                CsvField::from_option(limit.window_minutes),
                CsvField::new(limit.used_percent),
                CsvField::from_time(limit.resets_at, time_zone),
                CsvField::from_time(Some(limit.recorded_at), time_zone),
            ]
        });
        print_csv(["source", "limit_id", "window_minutes", "used_percent", "resets_at", "recorded_at"], rows)
    }

    fn render_text(&self, terminal: TerminalInfo) -> Vec<String> {
        let source_names = self.snapshot.format_source_names();
        if self.limits.is_empty() {
            return vec![terminal.format_heading(format_args!("No rate limits are recorded by {source_names}"))];
        }
        let columns = vec![
            Column::for_label("LIMIT"),
            Column::for_number("WINDOW"),
            Column::for_number("USED"),
            Column::for_label("").with_rank(1),
            Column::for_label("RESETS"),
            Column::for_label("RESET TIME").with_rank(2),
            Column::for_number("AGE"),
        ];
        let table = Table { columns, rows: self.limits.iter().map(|limit| self.build_row(limit)).collect() };
        let heading = terminal.format_heading(format_args!("Rate limits last recorded by {source_names}"));
        let mut text = vec![heading, table.render_text(terminal)];
        if self.limits.iter().any(|limit| limit.has_reset(self.snapshot.now)) {
            text.push(terminal.format_footnote("A window that has reset shows its use before the reset."));
        }
        text
    }

    fn list_diagnostics(&self) -> Vec<Diagnostic> {
        Vec::new()
    }
}

impl LimitsView<'_> {
    fn build_row<'a>(&self, source_limit: &SourceLimit<'a>) -> Vec<Cell<'a>> {
        let now = self.snapshot.now;
        let limit = source_limit.limit;
        let has_reset = source_limit.has_reset(now);
        let reset_status = match limit.resets_at.map(|at| format_coarse_duration(at.duration_since(now))) {
            _ if has_reset => "has reset".to_owned(),
            Some(duration) => format!("in {}", duration.as_deref().unwrap_or("<1m")),
            None => UNSET.to_owned(),
        };
        let fraction = limit.used_percent / 100.0;
        let style = if has_reset { &OBSOLETE_STYLE } else { get_gauge_style(fraction) };
        vec![
            Cell::new(&limit.limit_id),
            Cell::from_option(limit.window_minutes.map(format_window)),
            Cell::new(format!("{:.0}%", limit.used_percent)).with_style(style),
            Cell::new(format_bar(fraction, BAR_WIDTH)).with_style(style),
            Cell::new(reset_status),
            Cell::from_option(limit.resets_at.map(|at| format_time(at, self.snapshot.context.get_time_zone()))),
            Cell::new(format_age(limit.recorded_at, now)),
        ]
    }
}
