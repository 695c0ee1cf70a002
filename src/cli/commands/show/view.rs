//! The output of `construct show`.

use std::io;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::cli::report::columns::{
    IdShortener, MODEL_COLUMN, format_cost_footnotes, print_sessions_csv, render_usage_table,
};
use crate::cli::report::{Snapshot, View, build_unpriced_warning, find_top_level_session, list_with_subagents};
use crate::cli::terminal::format::{
    ERROR_STYLE, UNSET, format_bar, format_cost, format_count, format_gauge, format_short_count, format_time, pluralize,
};
use crate::cli::terminal::{Cell, Column, Table, TerminalInfo, format_resume_command, print_json, render_fields};
use crate::commands::Diagnostic;
use crate::fleet::Session;
use crate::usage::{Grouping, TotalsQuery, compute_totals, list_unpriced_models};

const GAUGE_WIDTH: usize = 16;

pub struct SessionView<'a> {
    snapshot: &'a Snapshot<'a>,
    session: &'a Session,
    /// `session`, and then its subagents.
    members: Vec<&'a Session>,
}

impl View for SessionView<'_> {
    fn print_json(&self) -> io::Result<()> {
        print_json(self.session)
    }

    fn print_csv(&self) -> io::Result<()> {
        print_sessions_csv([self.session].into_iter(), self.snapshot.context.get_time_zone())
    }

    fn render_text(&self, terminal: TerminalInfo) -> Vec<String> {
        let title = self.session.source.get_info().title;
        let heading = terminal.format_heading(format_args!("{title} session {}", self.session.id));
        let sections = [
            Some(heading + &self.render_summary(terminal)),
            self.render_context_segments(terminal),
            self.render_subagents(terminal),
            Some(self.render_cost_by_model(terminal)),
            self.render_resume_command(terminal),
        ];
        vec![Vec::from_iter(sections.into_iter().flatten()).join("\n")]
    }

    fn list_diagnostics(&self) -> Vec<Diagnostic> {
        let unpriced_models = list_unpriced_models(self.members.iter().copied(), self.snapshot.price_table);
        Vec::from_iter(build_unpriced_warning(&unpriced_models))
    }
}

impl<'a> SessionView<'a> {
    pub fn new(session: &'a Session, snapshot: &'a Snapshot<'a>) -> Self {
        Self { snapshot, session, members: list_with_subagents(session, &snapshot.sessions) }
    }

    fn render_summary(&self, terminal: TerminalInfo) -> String {
        let session = self.session;
        let summary = &session.summary;
        let tokens = session.tokens;
        let build_count_cell = |count: Option<u64>| Cell::from_option(count.map(format_count));
        let format_optional_time = |at: Option<Timestamp>| {
            at.map_or_else(|| UNSET.to_owned(), |at| format_time(at, self.snapshot.context.get_time_zone()))
        };
        let role = summary.last_message_role.map(|role| format!(", {role}")).unwrap_or_default();
        let line_counts = format!("{} ({} skipped)", format_count(summary.seq), format_count(summary.skipped_lines));
        let error = summary.last_error.as_ref().map(|error| Cell::new(error).with_style(&ERROR_STYLE));
        let context = match (summary.context_used, summary.context_window) {
            (Some(used), Some(window @ 1..)) => {
                let gauge = format_gauge(used as f64 / window as f64, GAUGE_WIDTH);
                Cell::new(format!("{gauge}  {} of {}", format_count(used), format_count(window)))
            }
            (used, _) => build_count_cell(used),
        };
        let mut cost = format_cost(session.cost);
        if let subagent_count @ 1.. = self.members.len() - 1 {
            let total_cost = format_cost(self.members.iter().map(|member| member.cost).sum());
            cost += &format!(", or {total_cost} with {}", pluralize(subagent_count, "subagent"));
        }
        let fields = [
            ("Title", Cell::from_option(session.title.as_ref())),
            ("Directory", Cell::from_option(session.cwd.as_ref())),
            ("Branch", Cell::from_option(session.git_branch.as_ref())),
            ("Transcript", Cell::new(session.path.to_string_lossy())),
            (if session.is_subagent { "Subagent of" } else { "Parent" }, Cell::from_option(session.parent_id.as_ref())),
            ("Model", Cell::from_option(summary.model.as_ref())),
            ("Last active", Cell::new(format_optional_time(summary.last_activity_at))),
            ("Lines", Cell::new(line_counts)),
            ("Messages", build_count_cell(Some(summary.message_count))),
            ("Last message", Cell::new(format_optional_time(summary.last_message_at) + &role)),
            ("", Cell::from_option(summary.last_message.as_ref())),
            ("Last error", error.unwrap_or_else(|| Cell::new(UNSET))),
            ("Tokens", build_count_cell(Some(tokens.total()))),
            ("  fresh input", build_count_cell(Some(tokens.fresh()))),
            ("  cache writes", build_count_cell(tokens.cache_write)),
            ("  cache reads", build_count_cell(Some(tokens.cached))),
            ("  output", build_count_cell(Some(tokens.output))),
            ("Cost", Cell::new(cost)),
            ("Context", context),
        ];
        render_fields(&fields, terminal)
    }

    fn render_context_segments(&self, terminal: TerminalInfo) -> Option<String> {
        let segments = &self.session.summary.context_segments;
        let total_tokens: f64 = segments.iter().map(|segment| segment.tokens as f64).sum();
        let columns = vec![
            Column::for_text("CONTEXT SEGMENT", 15),
            Column::for_number("TOKENS"),
            Column::for_number("SHARE").with_rank(2),
            Column::for_label("").with_rank(3),
            Column::for_label("").with_rank(1),
        ];
        let rows = segments.iter().map(|segment| {
            let fraction = segment.tokens as f64 / total_tokens.max(1.0);
            vec![
                Cell::new(&segment.label),
                Cell::new(format_count(segment.tokens)),
                Cell::new(format!("{:.0}%", 100.0 * fraction)),
                Cell::new(format_bar(fraction, GAUGE_WIDTH)),
                Cell::new(if segment.estimated { "estimated" } else { "" }),
            ]
        });
        (!segments.is_empty()).then(|| Table { columns, rows: rows.collect() }.render_text(terminal))
    }

    fn render_subagents(&self, terminal: TerminalInfo) -> Option<String> {
        // construct's subagents are listed too, although they are not counted in their parent.
        let is_child = |other: &&Session| other.is_subagent && other.parent_id.as_ref() == Some(&self.session.id);
        let mut subagents = self.members[1..].to_vec();
        if subagents.is_empty() {
            subagents.extend(self.snapshot.sessions.iter().copied().filter(is_child));
        }
        if subagents.is_empty() {
            return None;
        }
        subagents.sort_by_key(|subagent| subagent.summary.last_activity_at);
        let shortener = IdShortener::new(self.snapshot.index, terminal);
        let columns = vec![
            Column::for_label("SUBAGENT"),
            Column::for_session_title(12).with_rank(2),
            MODEL_COLUMN.with_rank(3),
            Column::for_number("TOKENS").with_rank(1),
            Column::for_number("COST"),
        ];
        let rows = subagents.iter().map(|subagent| {
            vec![
                Cell::new(shortener.shorten_id(&subagent.id)),
                Cell::from_option(subagent.title.as_ref()),
                Cell::from_option(subagent.summary.model.as_ref()),
                Cell::new(format_short_count(subagent.tokens.total())),
                Cell::new(format_cost(subagent.cost)),
            ]
        });
        Some(Table { columns, rows: rows.collect() }.render_text(terminal))
    }

    /// Includes the subagents' calls.
    fn render_cost_by_model(&self, terminal: TerminalInfo) -> String {
        let query = TotalsQuery { groupings: &[Grouping::Model], dates: Date::MIN..=Date::MAX, zone: &TimeZone::UTC };
        let rows = compute_totals(&self.members, |_| true, &query, self.snapshot.price_table).rows;
        if rows.is_empty() {
            return format_cost_footnotes(false, terminal);
        }
        let rows = rows.into_iter().map(|row| (vec![Cell::new(row.key).truncate_at_start()], row.tokens, row.cost));
        render_usage_table(vec![MODEL_COLUMN], rows, terminal)
    }

    /// A subagent is resumed through its top-level session.
    fn render_resume_command(&self, terminal: TerminalInfo) -> Option<String> {
        let top_level_session = find_top_level_session(self.session, &self.snapshot.sessions);
        let command = format_resume_command(top_level_session, terminal.get_max_width())?;
        let heading = if self.session.is_subagent { "To resume its parent:" } else { "To resume it:" };
        Some(format!("{}{command}\n", terminal.format_heading(heading)))
    }
}
