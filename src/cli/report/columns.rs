//! The columns that several tables and CSV files have.

use std::io;

use foldhash::HashMap;
use jiff::tz::TimeZone;

use crate::cache::Cost;
use crate::cli::terminal::format::{format_cost, format_count, format_short_count};
use crate::cli::terminal::{Cell, Column, CsvField, Table, TerminalInfo, print_csv};
use crate::fleet::{CostTotal, Session, SessionIndex, Tokens};

/// The kinds of token, which are billed at very different rates and so are shown separately.
pub const TOKEN_KIND_TITLES: [&str; 4] = ["FRESH IN", "CACHE WRITE", "CACHE READ", "OUTPUT"];
pub const USAGE_CSV_HEADER: [&str; 6] = ["input", "output", "cached", "cache_write", "cost_usd", "unpriced_tokens"];
/// Wide enough for any published model name, which must stay distinguishable.
pub const MODEL_COLUMN: Column = Column::for_text("MODEL", 36);

/// From this terminal width, totals have every digit.
const MIN_WIDTH_FOR_EXACT_COUNTS: usize = 120;
/// A longer id is shortened to a unique prefix of at least [`MIN_PREFIX_LENGTH`].
const MAX_WHOLE_ID_LENGTH: usize = 16;
const MIN_PREFIX_LENGTH: usize = 8;

/// Returns the cells under [`TOKEN_KIND_TITLES`].
pub fn build_token_kind_cells(tokens: Tokens, format_tokens: fn(u64) -> String) -> [Cell<'static>; 4] {
    [Some(tokens.fresh()), tokens.cache_write, Some(tokens.cached), Some(tokens.output)]
        .map(|count| Cell::from_option(count.map(format_tokens)))
}

/// Renders the `key_columns`, tokens and cost of each of `rows`, then their total and the footnotes on cost.
pub fn render_usage_table<'a>(
    key_columns: Vec<Column>,
    rows: impl Iterator<Item = (Vec<Cell<'a>>, Tokens, CostTotal)>,
    terminal: TerminalInfo,
) -> String {
    let is_exact = terminal.get_max_width() >= MIN_WIDTH_FOR_EXACT_COUNTS;
    let format_tokens = if is_exact { format_count } else { format_short_count };
    let build_row = |mut cells: Vec<Cell<'a>>, tokens: Tokens, cost: CostTotal| {
        cells.extend(build_token_kind_cells(tokens, format_tokens));
        cells.extend([Cell::new(format_tokens(tokens.total())), Cell::new(format_cost(cost))]);
        cells
    };
    let total_label = (0..key_columns.len()).map(|index| Cell::new(if index == 0 { "total" } else { "" })).collect();
    let mut table = Table { columns: key_columns, rows: Vec::new() };
    table.columns.extend(TOKEN_KIND_TITLES.map(|title| Column::for_number(title).with_rank(u8::MAX)));
    table.columns.extend([Column::for_number("TOTAL").with_rank(1), Column::for_number("COST")]);
    let mut total_tokens = Tokens::default();
    let mut total_cost = CostTotal::default();
    for (cells, tokens, cost) in rows {
        total_tokens += tokens;
        total_cost += cost;
        table.rows.push(build_row(cells, tokens, cost));
    }
    table.rows.push(build_row(total_label, total_tokens, total_cost));
    table.render_text(terminal) + &format_cost_footnotes(total_cost.unpriced_tokens > 0, terminal)
}

pub fn format_cost_footnotes(has_unpriced_tokens: bool, terminal: TerminalInfo) -> String {
    let mut footnotes = terminal.format_footnote("Cost: API list price, which a subscription does not bill.");
    if has_unpriced_tokens {
        footnotes += &terminal.format_footnote("? means no price, and > that some tokens have none.");
    }
    footnotes
}

/// Shortens session ids to the prefixes that `show` needs. Output with no width limit keeps whole ids.
pub struct IdShortener<'a> {
    /// The length of each id's unique prefix, if that exceeds [`MIN_PREFIX_LENGTH`].
    prefix_lengths: Option<HashMap<&'a str, usize>>,
}

impl<'a> IdShortener<'a> {
    pub fn new(index: &'a SessionIndex, terminal: TerminalInfo) -> Self {
        let prefix_lengths = terminal.width.map(|_| {
            let mut ids = index.list_session_ids();
            ids.sort_unstable();
            ids.dedup();
            let mut lengths = HashMap::default();
            for [left, right] in ids.array_windows() {
                let length = left.bytes().zip(right.bytes()).take_while(|(a, b)| a == b).count() + 1;
                for id in [left, right].into_iter().filter(|_| length > MIN_PREFIX_LENGTH) {
                    lengths.entry(*id).and_modify(|known| *known = length.max(*known)).or_insert(length);
                }
            }
            lengths
        });
        Self { prefix_lengths }
    }

    pub fn shorten_id<'b>(&self, id: &'b str) -> &'b str {
        let Some(lengths) = self.prefix_lengths.as_ref().filter(|_| id.len() > MAX_WHOLE_ID_LENGTH) else {
            return id;
        };
        &id[..id.ceil_char_boundary(lengths.get(id).copied().unwrap_or(MIN_PREFIX_LENGTH))]
    }
}

/// Returns the fields under [`USAGE_CSV_HEADER`].
pub fn build_usage_fields(tokens: Tokens, cost: CostTotal) -> [CsvField; 6] {
    [
        CsvField::new(tokens.input),
        CsvField::new(tokens.output),
        CsvField::new(tokens.cached),
        CsvField::from_option(tokens.cache_write),
        CsvField::from_option(cost.get_cost().map(Cost::to_usd)),
        CsvField::new(cost.unpriced_tokens),
    ]
}

/// Prints one row for each of `sessions`. The columns have the names of the JSON keys.
pub fn print_sessions_csv<'a>(sessions: impl Iterator<Item = &'a Session>, time_zone: &TimeZone) -> io::Result<()> {
    type FieldGetter = fn(&Session, &TimeZone) -> CsvField;
    const COLUMNS: [(&str, FieldGetter); 16] = [
        ("id", |session, _| CsvField::new(&session.id)),
        ("source", |session, _| CsvField::new(session.source.get_name())),
        ("path", |session, _| CsvField::new(session.path.display())),
        ("parent_id", |session, _| CsvField::from_option(session.parent_id.as_ref())),
        ("is_subagent", |session, _| CsvField::new(session.is_subagent)),
        ("title", |session, _| CsvField::from_option(session.title.as_ref())),
        ("project", |session, _| CsvField::from_option(session.get_project())),
        ("cwd", |session, _| CsvField::from_option(session.cwd.as_ref())),
        ("git_branch", |session, _| CsvField::from_option(session.git_branch.as_ref())),
        ("model", |session, _| CsvField::from_option(session.summary.model.as_ref())),
        ("last_activity_at", |session, time_zone| CsvField::from_time(session.summary.last_activity_at, time_zone)),
        ("message_count", |session, _| CsvField::new(session.summary.message_count)),
        ("last_message", |session, _| CsvField::from_option(session.summary.last_message.as_ref())),
        ("last_error", |session, _| CsvField::from_option(session.summary.last_error.as_ref())),
        ("context_used", |session, _| CsvField::from_option(session.summary.context_used)),
        ("context_window", |session, _| CsvField::from_option(session.summary.context_window)),
    ];
    let build_row = |session: &'a Session| {
        let fields = COLUMNS.map(|(_, get_field)| get_field(session, time_zone));
        fields.into_iter().chain(build_usage_fields(session.tokens, session.cost))
    };
    print_csv(COLUMNS.map(|(name, _)| name).into_iter().chain(USAGE_CSV_HEADER), sessions.map(build_row))
}
