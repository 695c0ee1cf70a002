//! `construct list`

mod row;
mod table;

use std::cmp::Reverse;
use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use self::row::{Row, build_rows};
use self::table::render_table;
use crate::cli::context::Context;
use crate::cli::help::format_examples;
use crate::cli::report::columns::{format_cost_footnotes, print_sessions_csv};
use crate::cli::report::{DateRange, ProjectFilter, ReportCommand, Snapshot, View, build_unpriced_warning, run_report};
use crate::cli::terminal::format::{format_count, pluralize};
use crate::cli::terminal::{TerminalInfo, format_resume_command, print_json_array};
use crate::commands::{Diagnostic, ExitStatus};
use crate::fleet::{Query, Selection, Session, Window};
use crate::usage::{DateBound, list_unpriced_models};

#[derive(clap::Args)]
#[command(after_help = format_examples(&[
    ("list --sort cost --limit 10", ""),
    ("list --project . --search login", ""),
    ("list --project shop --since 2026-12-29 --until 2026-12-29 --resume", ""),
]))]
pub struct Arguments {
    /// Show only the first N
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// What to sort by, latest or largest first
    #[arg(long, value_name = "KEY", default_value = "activity")]
    sort: SortKey,
    /// Show only the sessions that ran in DIR or below it. DIR may be just its last name
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Show only those active on DATE or later: 2027-01-04, today, yesterday, or 7d for the last seven days
    #[arg(long, value_name = "DATE")]
    since: Option<DateBound>,
    /// Show only those active on DATE or earlier
    #[arg(long, value_name = "DATE")]
    until: Option<DateBound>,
    /// Show only those with TEXT in the title, last message, project or branch, in any case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Give each subagent its own row in the table, instead of counting it in its parent's
    #[arg(long)]
    subagents: bool,
    /// Below the table, print the command that resumes each session
    #[arg(long)]
    resume: bool,
    /// Keep the output current until q is pressed
    #[arg(long)]
    watch: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum SortKey {
    Activity,
    Cost,
    Tokens,
}

pub fn run_command(context: &Context, arguments: &Arguments) -> Result<ExitStatus> {
    let is_table = !context.options.json && !context.options.csv;
    ensure!(is_table || !arguments.resume, "--resume adds to the table; omit --json and --csv");
    run_report(context, context.select_sources(), arguments, arguments.watch)
}

impl Arguments {
    /// Returns `None` if there is no date filter, so that no time zone is looked up.
    fn resolve_dates(&self, context: &Context, now: Timestamp) -> Result<Option<DateRange>> {
        self.since.or(self.until).map(|_| DateRange::new(self.since, self.until, context, now)).transpose()
    }
}

impl ReportCommand for Arguments {
    fn build_query(&self, context: &Context, now: Timestamp) -> Result<Query> {
        let has_dates = self.resolve_dates(context, now)?.is_some();
        let has_filter = has_dates || self.project.is_some() || self.search.is_some();
        let selection = match self.limit {
            Some(limit) if !has_filter && self.sort == SortKey::Activity => Selection::Latest(limit),
            _ => Selection::All,
        };
        Ok(Query { selection, window: Window::new(now, Window::DEFAULT_LENGTH), ..Query::default() })
    }

    fn build_view<'a>(&'a self, snapshot: &'a Snapshot<'a>) -> Result<Box<dyn View + 'a>> {
        let project = ProjectFilter::new(self.project.as_deref(), &snapshot.sessions)?;
        let dates = self.resolve_dates(snapshot.context, snapshot.now)?;
        let needle = self.search.as_deref().map(str::to_lowercase);
        let options = &snapshot.context.options;
        let mut rows = build_rows(&snapshot.sessions, !(self.subagents || options.json || options.csv));
        rows.retain(|row| {
            row.iter_sessions().any(|session| project.matches_session(session))
                && dates.as_ref().is_none_or(|dates| row.iter_sessions().any(|session| dates.matches_session(session)))
                && needle
                    .as_ref()
                    .is_none_or(|needle| row.iter_sessions().any(|session| contains_text(session, needle)))
        });
        match self.sort {
            SortKey::Activity => rows.sort_by_cached_key(|row| Reverse(row.find_last_activity())),
            SortKey::Cost => {
                rows.sort_by_cached_key(|row| Reverse((row.sum_cost().priced_cost, row.sum_tokens().total())))
            }
            SortKey::Tokens => rows.sort_by_cached_key(|row| Reverse(row.sum_tokens().total())),
        }
        rows.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(Box::new(ListView { snapshot, rows, project, should_show_resume: self.resume }))
    }
}

fn contains_text(session: &Session, lowercase_text: &str) -> bool {
    let last_message = session.summary.last_message.as_deref();
    let fields = [session.title.as_deref(), last_message, session.get_project(), session.git_branch.as_deref()];
    fields.into_iter().flatten().any(|field| field.to_lowercase().contains(lowercase_text))
}

struct ListView<'a> {
    snapshot: &'a Snapshot<'a>,
    rows: Vec<Row<'a>>,
    project: ProjectFilter<'a>,
    should_show_resume: bool,
}

impl<'a> ListView<'a> {
    fn iter_sessions(&self) -> impl Iterator<Item = &'a Session> {
        self.rows.iter().flat_map(Row::iter_sessions)
    }
}

impl View for ListView<'_> {
    fn print_json(&self) -> io::Result<()> {
        print_json_array(&Vec::from_iter(self.iter_sessions()))
    }

    fn print_csv(&self) -> io::Result<()> {
        print_sessions_csv(self.iter_sessions(), self.snapshot.context.get_time_zone())
    }

    fn render_text(&self, terminal: TerminalInfo) -> Vec<String> {
        let total_count = self.snapshot.index.list_session_ids().len();
        let subagent_count: usize = self.rows.iter().map(|row| row.subagents.len()).sum();
        let mut heading = format!("{} from {}", pluralize(total_count, "session"), self.snapshot.format_source_names());
        if self.rows.len() + subagent_count < total_count {
            heading = format!("{} of {heading}", format_count(self.rows.len() as u64));
        }
        let mut text = vec![terminal.format_heading(heading)];
        if self.rows.is_empty() {
            return text;
        }
        text.extend(render_table(&self.rows, self.snapshot, terminal));
        if subagent_count > 0 {
            let subagents = pluralize(subagent_count, "subagent");
            text.push(terminal.format_footnote(format_args!("Rows include {subagents}, which --subagents lists.")));
        }
        text.push(format_cost_footnotes(
            self.iter_sessions().any(|session| session.cost.unpriced_tokens > 0),
            terminal,
        ));
        if self.should_show_resume {
            let commands = self.rows.iter().filter_map(|row| format_resume_command(row.session, usize::MAX));
            text.push(commands.fold("\n".to_owned(), |lines, command| lines + &command + "\n"));
        }
        text
    }

    fn list_diagnostics(&self) -> Vec<Diagnostic> {
        let unpriced_models = list_unpriced_models(self.iter_sessions(), self.snapshot.price_table);
        let hint = self.project.build_hint(&self.snapshot.sessions);
        build_unpriced_warning(&unpriced_models).into_iter().chain(hint).collect()
    }
}
