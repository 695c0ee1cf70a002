//! The output of `construct usage` without `--by`: the calls in a recent window.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use jiff::{SignedDuration, Timestamp};

use crate::cache::Call;
use crate::cli::report::columns::{MODEL_COLUMN, USAGE_CSV_HEADER, build_usage_fields, render_usage_table};
use crate::cli::report::{ProjectFilter, Snapshot, View, build_unpriced_warning};
use crate::cli::terminal::format::{format_duration, pluralize};
use crate::cli::terminal::{Chart, CsvField, TerminalInfo, print_csv, print_json};
use crate::commands::Diagnostic;
use crate::fleet::{CostTotal, Pricer, Session, Tokens, Window};
use crate::usage::{UNATTRIBUTED, UsageWindow};

/// The window has no end, but the chart ends this long after `now`, to include what was written during the scan.
const CHART_END_MARGIN: SignedDuration = SignedDuration::from_mins(1);

pub struct WindowView<'a> {
    snapshot: &'a Snapshot<'a>,
    project: ProjectFilter<'a>,
    length: SignedDuration,
    since: Timestamp,
    /// The calls in the window, oldest first. Empty for JSON, which has no costs.
    priced_calls: Vec<PricedCall<'a>>,
}

struct PricedCall<'a> {
    session: &'a Session,
    call: &'a Call,
    cost: CostTotal,
}

impl<'a> WindowView<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>, project: ProjectFilter<'a>, length: SignedDuration) -> Self {
        let since = Window::new(snapshot.now, length).since();
        let mut view = Self { snapshot, project, length, since, priced_calls: Vec::new() };
        if !snapshot.context.options.json {
            view.priced_calls = view.price_calls();
        }
        view
    }

    fn iter_sessions(&self) -> impl Iterator<Item = &'a Session> {
        self.snapshot.sessions.iter().copied().filter(|session| self.project.matches_session(session))
    }

    fn price_calls(&self) -> Vec<PricedCall<'a>> {
        let mut priced_calls = Vec::new();
        for session in self.iter_sessions() {
            let calls = session.calls.iter().zip(self.snapshot.price_table.price_calls(&session.calls));
            let calls = calls.filter(|(call, _)| call.at >= self.since && call.tokens.total() > 0);
            priced_calls.extend(calls.map(|(call, cost)| PricedCall {
                session,
                call,
                cost: CostTotal::from_call(call, cost),
            }));
        }
        priced_calls.sort_by_key(|priced| priced.call.at);
        priced_calls
    }

    fn collect_samples(&self) -> UsageWindow<'a> {
        UsageWindow::new(self.iter_sessions(), self.since, self.snapshot.now)
    }
}

impl View for WindowView<'_> {
    fn print_json(&self) -> io::Result<()> {
        print_json(&self.collect_samples())
    }

    fn print_csv(&self) -> io::Result<()> {
        let time_zone = self.snapshot.context.get_time_zone();
        let rows = self.priced_calls.iter().map(|PricedCall { session, call, cost }| {
            let at = CsvField::from_time(Some(call.at), time_zone);
            let fields = [at, CsvField::new(&session.id), CsvField::from_option(call.model.as_ref())];
            fields.into_iter().chain(build_usage_fields(call.tokens, *cost))
        });
        print_csv(["at", "session_id", "model"].into_iter().chain(USAGE_CSV_HEADER), rows)
    }

    fn render_text(&self, terminal: TerminalInfo) -> Vec<String> {
        let is_charted = |at: Timestamp| at.duration_since(self.snapshot.now) < CHART_END_MARGIN;
        let (charted_calls, later_calls) =
            self.priced_calls.split_at(self.priced_calls.partition_point(|priced| is_charted(priced.call.at)));
        let later_footnote = match later_calls.len() {
            0 => String::new(),
            count => terminal.format_footnote(format_args!("Not shown: {} dated later", pluralize(count, "call"))),
        };
        let scope =
            format!("from {} in the last {}", self.snapshot.format_source_names(), format_duration(self.length));
        if charted_calls.is_empty() {
            let hint = terminal.format_footnote("Try a longer --window, or --by day");
            return vec![terminal.format_heading(format_args!("No tokens {scope}")), hint, later_footnote];
        }

        let models = sum_by_model(charted_calls);
        let mut window = self.collect_samples();
        window.samples.retain(|sample| is_charted(sample.at));
        let time_zone = self.snapshot.context.get_time_zone();
        let chart = Chart::new(&window, self.since, models.iter().map(|(model, _)| *model), time_zone, terminal);
        let heading = terminal.format_heading(format_args!("Tokens {scope}, {} a bar", format_duration(chart.step)));
        let rows = (models.iter().enumerate())
            .map(|(index, (model, (tokens, cost)))| (vec![Chart::build_legend_cell(index, model)], *tokens, *cost));
        let legend = format!("\n{}{later_footnote}", render_usage_table(vec![MODEL_COLUMN], rows, terminal));
        let plot = chart.render_text(heading.lines().count() + legend.lines().count());
        vec![heading, plot, legend]
    }

    fn list_diagnostics(&self) -> Vec<Diagnostic> {
        let models = sum_by_model(&self.priced_calls).into_iter();
        let unpriced_models: Vec<_> =
            models.filter(|(_, (_, cost))| cost.unpriced_tokens > 0).map(|(model, _)| model).collect();
        let hint = self.project.build_hint(&self.snapshot.sessions);
        build_unpriced_warning(&unpriced_models).into_iter().chain(hint).collect()
    }
}

/// Returns the tokens and cost of each model in `calls`, most tokens first.
fn sum_by_model<'a>(calls: &[PricedCall<'a>]) -> Vec<(&'a str, (Tokens, CostTotal))> {
    let mut totals = BTreeMap::<_, (Tokens, CostTotal)>::new();
    for priced in calls {
        let (tokens, cost) = totals.entry(priced.call.model.as_deref().unwrap_or(UNATTRIBUTED)).or_default();
        *tokens += priced.call.tokens;
        *cost += priced.cost;
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, (tokens, _))| Reverse(tokens.total()));
    totals
}
