//! `construct statusline`

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cache::{Cache, Cost};
use crate::cli::context::Context;
use crate::cli::help::get_program_name;
use crate::cli::report::{DateRange, build_unpriced_warning, list_with_subagents};
use crate::cli::scanner::Scanner;
use crate::cli::terminal::format::{format_cost, format_window};
use crate::cli::terminal::{print_diagnostic, print_json, print_line};
use crate::commands::{Diagnostic, ExitStatus, Level};
use crate::fleet::{CostTotal, Query, Selection, Session, SessionIndex, Window};
use crate::formats::RateLimit;
use crate::usage::{DateBound, PriceTable, SourceLimit, TotalsQuery, compute_totals, list_unpriced_models};

const SOURCE: &str = "claude";
/// Claude Code sends about 1 KiB.
const MAX_INPUT_BYTES: u64 = 4 << 20;
/// The members of `rate_limits`, with their lengths in minutes.
const RATE_LIMIT_WINDOWS: [(&str, u64); 2] = [("five_hour", 5 * 60), ("seven_day", 7 * 24 * 60)];

#[derive(clap::Args)]
#[command(after_help = format!(
    "In ~/.claude/settings.json:\n  \"statusLine\": {{\"type\": \"command\", \"command\": \"{} statusline\"}}",
    get_program_name(),
))]
pub struct Arguments {}

/// Claude Code's stdin. The members are untyped, so that one of an unexpected type does not hide the others.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    session_id: Value,
    transcript_path: Value,
    model: Value,
    context_window: Value,
    rate_limits: Value,
}

struct StatusLine {
    model: Option<String>,
    context_percent: Option<f64>,
    session_cost: Option<CostTotal>,
    today_cost: CostTotal,
    limits: Vec<RateLimit>,
}

/// Always succeeds, since Claude Code shows nothing of a command that fails.
pub fn run_command(context: &Context) -> ExitStatus {
    let result = build_status_line(context).and_then(|status_line| {
        Ok(if context.options.json {
            print_json(&status_line.to_json())
        } else {
            print_line(status_line.format_text())
        }?)
    });
    unwrap_or_warn(result, || ());
    ExitStatus::Success
}

fn unwrap_or_warn<T>(result: Result<T, impl std::fmt::Display>, get_default: impl FnOnce() -> T) -> T {
    result.unwrap_or_else(|error| {
        print_diagnostic(&Diagnostic::new(Level::Warning, format_args!("{error:#}")));
        get_default()
    })
}

/// Reads one JSON object, without waiting for the end of the stream.
fn read_input() -> anyhow::Result<Input> {
    let mut stdin = io::stdin().lock();
    if stdin.is_terminal() || stdin.fill_buf()?.is_empty() {
        return Ok(Input::default());
    }
    if stdin.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
        stdin.consume('\u{feff}'.len_utf8());
    }
    Input::deserialize(&mut serde_json::Deserializer::from_reader(stdin.take(MAX_INPUT_BYTES)))
        .map_err(|error| anyhow::anyhow!("stdin is not Claude Code's status line JSON: {error}"))
}

fn build_status_line(context: &Context) -> anyhow::Result<StatusLine> {
    let input = unwrap_or_warn(read_input(), Input::default);
    let now = context.get_now();
    let today = DateRange::new(Some(DateBound::DaysAgo(0)), Some(DateBound::DaysAgo(0)), context, now)?;
    let session_id = get_text(&input.session_id);
    let path = get_text(&input.transcript_path).and_then(|path| std::path::absolute(path).ok());

    let cache = unwrap_or_warn(context.create_cache(), Cache::in_memory);
    let price_table = unwrap_or_warn(context.load_price_table(), || PriceTable::new().into());
    let mut scanner = Scanner::new(context.select_named_sources(SOURCE), cache, price_table);
    let selection = Selection::Matching {
        id_prefix: session_id.map(str::to_owned),
        path: path.clone(),
        calls_since: today.find_start_time(),
    };
    let window = Window::new(now, Window::DEFAULT_LENGTH);
    scanner
        .refresh_index(&Query { selection, window, ..Query::default() })
        .diagnostics
        .iter()
        .for_each(print_diagnostic);

    let sessions: Vec<&Session> = scanner.index.iter_sessions().map(AsRef::as_ref).collect();
    let session = find_session(scanner.index, path.as_deref(), session_id);
    let members = session.map(|session| list_with_subagents(session, &sessions));
    let query = TotalsQuery { groupings: &[], dates: today.dates, zone: &today.time_zone };
    let today_totals = compute_totals(&sessions, |_| true, &query, &*scanner.price_table);
    let mut unpriced_models = list_unpriced_models(members.iter().flatten().copied(), &*scanner.price_table);
    unpriced_models.extend(today_totals.unpriced_models);
    unpriced_models.sort_unstable();
    unpriced_models.dedup();
    build_unpriced_warning(&unpriced_models).inspect(print_diagnostic);

    let model = get_text(&input.model["display_name"]).or(get_text(&input.model["id"]));
    let compute_context_percent = || {
        let window_size = input.context_window["context_window_size"].as_f64().filter(|size| *size >= 1.0)?;
        Some(100.0 * session?.summary.context_used? as f64 / window_size)
    };
    Ok(StatusLine {
        model: model.or_else(|| session?.summary.model.as_deref()).map(str::to_owned),
        context_percent: input.context_window["used_percentage"].as_f64().or_else(compute_context_percent),
        session_cost: members.map(|members| members.iter().map(|member| member.cost).sum()),
        today_cost: today_totals.rows.iter().map(|row| row.cost).sum(),
        limits: parse_rate_limits(&input.rate_limits, now),
    })
}

fn get_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn find_session<'a>(index: &'a SessionIndex, path: Option<&Path>, id: Option<&str>) -> Option<&'a Session> {
    let find_by_id = || index.iter_sessions().find(|session| Some(&*session.id) == id);
    path.and_then(|path| index.find_session_by_path(path)).or_else(find_by_id).map(AsRef::as_ref)
}

fn parse_rate_limits(rate_limits: &Value, now: Timestamp) -> Vec<RateLimit> {
    let parse_window = |(name, minutes): (&str, u64)| {
        let resets_at = rate_limits[name]["resets_at"].as_f64();
        Some(RateLimit {
            limit_id: name.to_owned(),
            window_minutes: Some(minutes),
            used_percent: rate_limits[name]["used_percentage"].as_f64()?,
            resets_at: resets_at.and_then(|second| Timestamp::from_second(second as i64).ok()),
            recorded_at: now,
        })
    };
    RATE_LIMIT_WINDOWS.into_iter().filter_map(parse_window).collect()
}

impl StatusLine {
    fn to_json(&self) -> Value {
        let convert_to_usd = |total: CostTotal| total.get_cost().map(Cost::to_usd);
        json!({
            "model": self.model,
            "context_percent": self.context_percent,
            "session_cost_usd": self.session_cost.and_then(convert_to_usd),
            "today_cost_usd": convert_to_usd(self.today_cost),
            "limits": Vec::from_iter(self.limits.iter().map(|limit| SourceLimit { source: SOURCE, limit })),
        })
    }

    fn format_text(&self) -> String {
        let mut parts = Vec::from_iter(self.model.clone());
        parts.extend(self.context_percent.map(|percent| format!("context {percent:.0}%")));
        parts.extend(self.session_cost.map(|cost| format!("session {}", format_cost(cost))));
        parts.push(format!("today {}", format_cost(self.today_cost)));
        parts.extend(
            self.limits.iter().filter_map(|limit| {
                Some(format!("{} {:.0}%", format_window(limit.window_minutes?), limit.used_percent))
            }),
        );
        parts.join(" | ")
    }
}
