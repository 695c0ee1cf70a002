//! The table of `construct list`.

use std::path::Path;

use jiff::Timestamp;

use super::row::Row;
use crate::cli::report::Snapshot;
use crate::cli::report::columns::{IdShortener, TOKEN_KIND_TITLES, build_token_kind_cells};
use crate::cli::terminal::format::{
    ERROR_STYLE, format_age, format_cost, format_gauge, format_short_count, get_gauge_style,
};
use crate::cli::terminal::{Cell, Column, Table, TerminalInfo};
use crate::fleet::{Session, Summary};
use crate::parallel::map_items;

const ROWS_PER_BATCH: usize = 1024;
const GAUGE_WIDTH: usize = 4;
/// Below this terminal width there is no `LAST` column, so an error is marked in the title.
const MIN_WIDTH_FOR_LAST_MESSAGE: usize = 110;

pub fn render_table(rows: &[Row<'_>], snapshot: &Snapshot<'_>, terminal: TerminalInfo) -> Vec<String> {
    let has_last_message = terminal.get_max_width() >= MIN_WIDTH_FOR_LAST_MESSAGE;
    let mut columns = vec![
        Column::for_label("SESSION"),
        Column::for_session_title((terminal.get_max_width() / 4).clamp(8, 24)).with_rank(4),
        Column::for_text("PROJECT", 10).with_rank(5),
        Column::for_text("MODEL", 14).with_rank(6),
        Column::for_number("MSGS").with_rank(9),
        Column::for_number("TOKENS").with_rank(2),
    ];
    columns.extend(TOKEN_KIND_TITLES.map(|title| Column::for_number(title).with_rank(10)));
    columns.extend([
        Column::for_number("COST").with_rank(3),
        Column::for_number("CONTEXT").with_rank(8),
        Column::for_number("AGE").with_rank(1),
    ]);
    columns.extend(has_last_message.then_some(Column::for_text("LAST", 20).with_rank(7)));

    let shortener = IdShortener::new(snapshot.index, terminal);
    let now = snapshot.now;
    let rows = map_items(rows, ROWS_PER_BATCH, |row| build_cells(row, &shortener, now, has_last_message));
    Table { columns, rows }.render_batches(terminal)
}

fn build_cells<'a>(
    row: &Row<'a>,
    shortener: &IdShortener<'_>,
    now: Timestamp,
    has_last_message: bool,
) -> Vec<Cell<'a>> {
    let session = row.session;
    let summary = &session.summary;
    let tokens = row.sum_tokens();
    let [fresh_input, cache_write, cache_read, output] = build_token_kind_cells(tokens, format_short_count);
    vec![
        Cell::new(shortener.shorten_id(&session.id)),
        build_title_cell(session, !has_last_message),
        Cell::from_option(session.get_project().map(get_last_name)),
        Cell::from_option(summary.model.as_deref().map(shorten_model)),
        Cell::new(format_short_count(row.count_messages())),
        Cell::new(format_short_count(tokens.total())),
        fresh_input,
        cache_write,
        cache_read,
        output,
        Cell::new(format_cost(row.sum_cost())),
        build_context_cell(summary),
        Cell::from_option(row.find_last_activity().map(|at| format_age(at, now))),
        match &summary.last_error {
            Some(error) => Cell::new(format!("! {error}")).with_style(&ERROR_STYLE),
            None => Cell::from_option(summary.last_message.as_deref()),
        },
    ]
}

fn build_title_cell(session: &Session, should_mark_error: bool) -> Cell<'_> {
    let title = session.title.as_deref();
    match title.or(session.cwd.as_deref()) {
        text if should_mark_error && session.summary.last_error.is_some() => {
            Cell::new(format!("! {}", text.unwrap_or_default())).with_style(&ERROR_STYLE)
        }
        cwd if title.is_none() => Cell::from_option(cwd).truncate_at_start(),
        title => Cell::from_option(title),
    }
}

/// Shows a gauge, or only the count if the window's size is not known.
fn build_context_cell(summary: &Summary) -> Cell<'static> {
    match (summary.context_used, summary.context_window) {
        (Some(used), Some(window @ 1..)) => {
            let fraction = used as f64 / window as f64;
            Cell::new(format_gauge(fraction, GAUGE_WIDTH)).with_style(get_gauge_style(fraction))
        }
        (used, _) => Cell::from_option(used.map(format_short_count)),
    }
}

fn get_last_name(directory: &str) -> &str {
    Path::new(directory).file_name().and_then(|name| name.to_str()).unwrap_or(directory)
}

/// Removes the prefix `claude-` and a release date such as `-20251101`.
fn shorten_model(model: &str) -> &str {
    let model = model.strip_prefix("claude-").unwrap_or(model);
    let is_date = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    model.rsplit_once('-').filter(|(_, suffix)| is_date(suffix)).map_or(model, |(name, _)| name)
}
