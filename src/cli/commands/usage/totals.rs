//! The output of `construct usage --by`.

use std::io;

use foldhash::HashMap;
use indexmap::IndexSet;
use jiff::ToSpan;
use jiff::civil::Date;

use crate::cli::report::columns::{
    IdShortener, MODEL_COLUMN, USAGE_CSV_HEADER, build_usage_fields, render_usage_table,
};
use crate::cli::report::{DateRange, ProjectFilter, Snapshot, View, build_unpriced_warning};
use crate::cli::terminal::format::format_cost;
use crate::cli::terminal::{Cell, Column, CsvField, TerminalInfo, print_csv, print_json};
use crate::commands::Diagnostic;
use crate::usage::{Grouping, TotalsQuery, UsageRow, UsageTotals, compute_totals};

pub struct TotalsView<'a> {
    snapshot: &'a Snapshot<'a>,
    project: ProjectFilter<'a>,
    groupings: Vec<Grouping>,
    range: DateRange,
    totals: UsageTotals<'a>,
}

impl<'a> TotalsView<'a> {
    pub fn new(
        snapshot: &'a Snapshot<'a>,
        project: ProjectFilter<'a>,
        groupings: &[Grouping],
        range: DateRange,
    ) -> Self {
        let groupings = Vec::from_iter(IndexSet::<_>::from_iter(groupings.iter().copied()));
        let query = TotalsQuery { groupings: &groupings, dates: range.dates.clone(), zone: &range.time_zone };
        let is_included = |session: &_| project.matches_session(session);
        let totals = compute_totals(&snapshot.sessions, is_included, &query, snapshot.price_table);
        Self { snapshot, project, groupings, range, totals }
    }

    fn render_table(&self, terminal: TerminalInfo) -> String {
        let mut columns: Vec<_> = self.groupings.iter().map(|grouping| get_key_column(*grouping)).collect();
        let has_titles = self.groupings.contains(&Grouping::Session);
        columns.extend(has_titles.then_some(Column::for_session_title(16).with_rank(2)));
        let sessions = self.snapshot.sessions.iter().filter(|_| has_titles);
        let titles: HashMap<_, _> =
            sessions.filter_map(|session| Some((&session.id, session.title.as_ref()?))).collect();
        let shortener = IdShortener::new(self.snapshot.index, terminal);
        let rows = self.totals.rows.iter().map(|row| {
            let cells = row.group.iter().map(|(grouping, value)| match grouping {
                Grouping::Session => Cell::new(shortener.shorten_id(value)),
                // Paths and model names differ most at their ends.
                _ => Cell::new(value).truncate_at_start(),
            });
            let title = get_group_value(row, Grouping::Session).map(|id| Cell::from_option(titles.get(id).copied()));
            (cells.chain(title).collect(), row.tokens, row.cost)
        });
        render_usage_table(columns, rows, terminal)
    }

    /// In a table by day, formats the cost of today, this week and this month. One that the range cuts is omitted.
    fn format_current_costs(&self) -> Option<String> {
        let today = self.range.today;
        let monday = today.saturating_sub(today.weekday().to_monday_zero_offset().days());
        let get_date = |row: &UsageRow| get_group_value(row, Grouping::Day)?.parse::<Date>().ok();
        let format_period = |(name, first_date): (&str, Date)| {
            let is_in_period = |row: &&UsageRow| get_date(row).is_some_and(|date| (first_date..=today).contains(&date));
            format!("{name} {}", format_cost(self.totals.rows.iter().filter(is_in_period).map(|row| row.cost).sum()))
        };
        let periods = [("Today", today), ("this week", monday), ("this month", today.first_of_month())];
        let periods = periods.into_iter().filter(|(_, first_date)| self.range.dates.contains(first_date));
        let is_applicable = self.groupings.contains(&Grouping::Day) && self.range.dates.contains(&today);
        is_applicable.then(|| Vec::from_iter(periods.map(format_period)).join(", "))
    }
}

impl View for TotalsView<'_> {
    fn print_json(&self) -> io::Result<()> {
        print_json(&self.totals.rows)
    }

    fn print_csv(&self) -> io::Result<()> {
        let rows = self.totals.rows.iter().map(|row| {
            row.group.iter().map(|(_, value)| CsvField::new(value)).chain(build_usage_fields(row.tokens, row.cost))
        });
        print_csv(self.groupings.iter().map(|grouping| grouping.get_name()).chain(USAGE_CSV_HEADER), rows)
    }

    fn render_text(&self, terminal: TerminalInfo) -> Vec<String> {
        let heading = format!("Tokens and cost from {}", self.snapshot.format_source_names());
        let mut text = vec![terminal.format_heading(heading), self.render_table(terminal)];
        text.extend(self.format_current_costs().map(|costs| format!("\n{}", terminal.format_heading(costs))));
        text
    }

    fn list_diagnostics(&self) -> Vec<Diagnostic> {
        let hint = self.project.build_hint(&self.snapshot.sessions);
        build_unpriced_warning(&self.totals.unpriced_models).into_iter().chain(hint).collect()
    }

    fn is_oldest_first(&self) -> bool {
        self.groupings.first().is_some_and(|grouping| grouping.is_period())
    }
}

fn get_key_column(grouping: Grouping) -> Column {
    match grouping {
        Grouping::Hour => Column::for_label("HOUR"),
        Grouping::Day => Column::for_label("DAY"),
        Grouping::Week => Column::for_label("WEEK OF"),
        Grouping::Month => Column::for_label("MONTH"),
        Grouping::Project => Column::for_text("PROJECT", 22),
        Grouping::Model => MODEL_COLUMN,
        Grouping::Session => Column::for_label("SESSION"),
        Grouping::Source => Column::for_label("SOURCE"),
    }
}

fn get_group_value(row: &UsageRow, grouping: Grouping) -> Option<&String> {
    row.group.iter().find(|(key, _)| *key == grouping).map(|(_, value)| value)
}
