//! `construct usage`

mod totals;
mod window;

use std::path::PathBuf;

use anyhow::Result;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use self::totals::TotalsView;
use self::window::WindowView;
use crate::cli::context::Context;
use crate::cli::help::format_examples;
use crate::cli::report::{DateRange, ProjectFilter, ReportCommand, Snapshot, View, run_report};
use crate::commands::ExitStatus;
use crate::fleet::{Query, Selection, Window};
use crate::usage::{DateBound, Grouping};

#[derive(clap::Args)]
#[command(after_help = format_examples(&[
    ("usage --window 3d", ""),
    ("usage --by day,model --since 30d --project shop", ""),
    ("usage --by month,project --csv", ""),
]))]
pub struct Arguments {
    /// How far back the chart goes, such as 90m, 12h or 7d
    #[arg(long, default_value = "12h", value_name = "LENGTH", value_parser = parse_length, conflicts_with = "by")]
    window: SignedDuration,
    /// Print totals over all history instead of the chart, by one key or a list such as day,model
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    by: Vec<Grouping>,
    /// The first day that --by counts: 2027-01-04, today, yesterday, or 7d for the last seven days
    #[arg(long, value_name = "DATE", requires = "by")]
    since: Option<DateBound>,
    /// The last day that --by counts
    #[arg(long, value_name = "DATE", requires = "by")]
    until: Option<DateBound>,
    /// Count only the sessions that ran in DIR or below it. DIR may be just its last name
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Keep the output current until q is pressed
    #[arg(long)]
    watch: bool,
}

fn parse_length(text: &str) -> Result<SignedDuration, &'static str> {
    let length = text.parse().and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    length.ok().filter(SignedDuration::is_positive).ok_or("expected a length in s, m, h, d or w, such as 90m or 7d")
}

pub fn run_command(context: &Context, arguments: &Arguments) -> Result<ExitStatus> {
    run_report(context, context.select_sources(), arguments, arguments.watch)
}

impl ReportCommand for Arguments {
    fn build_query(&self, context: &Context, now: Timestamp) -> Result<Query> {
        let window = Window::new(now, self.window);
        let calls_since = match self.by[..] {
            [] => Some(window.since()),
            _ => DateRange::new(self.since, self.until, context, now)?.find_start_time(),
        };
        // A project's name is looked up in every session, so that the dates do not change what it selects.
        let selection = match calls_since {
            Some(_) if self.project.is_none() => Selection::Matching { id_prefix: None, path: None, calls_since },
            _ => Selection::All,
        };
        Ok(Query { selection, window, ..Query::default() })
    }

    fn build_view<'a>(&'a self, snapshot: &'a Snapshot<'a>) -> Result<Box<dyn View + 'a>> {
        let project = ProjectFilter::new(self.project.as_deref(), &snapshot.sessions)?;
        if self.by.is_empty() {
            return Ok(Box::new(WindowView::new(snapshot, project, self.window)));
        }
        let dates = DateRange::new(self.since, self.until, snapshot.context, snapshot.now)?;
        Ok(Box::new(TotalsView::new(snapshot, project, &self.by, dates)))
    }
}
