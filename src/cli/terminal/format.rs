//! Formats numbers and times for tables.

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::cache::Cost;
pub use crate::commands::format::{UNSET, format_bytes, format_count, format_source_names, pluralize};
use crate::fleet::CostTotal;

pub static ERROR_STYLE: Style = AnsiColor::Red.on_default();

const MINUTES_PER_DAY: i64 = 24 * 60;
const PICODOLLARS_PER_CENT: u128 = 10_000_000_000;

/// Formats three significant digits: `999`, `1.23k`, `45.6M`.
pub fn format_short_count(count: u64) -> String {
    const PREFIXES: [char; 6] = ['k', 'M', 'G', 'T', 'P', 'E'];
    if count < 1000 {
        return count.to_string();
    }
    // Rounding comes first, so that 999,999 is 1.00M and not 1000k.
    let rounded = count.saturating_add(10_u64.pow(count.ilog10() - 2) / 2);
    let exponent = rounded.ilog10() as usize;
    let mut text = rounded.to_string();
    text.truncate(3);
    if exponent % 3 < 2 {
        text.insert(exponent % 3 + 1, '.');
    }
    text.push(PREFIXES[exponent / 3 - 1]);
    text
}

/// Formats `$1,234.56`, `>$1.23` if some tokens have no price, or `?` if none has. Only a zero cost is `$0.00`.
pub fn format_cost(total: CostTotal) -> String {
    let Some(cost) = total.get_cost() else {
        return "?".to_owned();
    };
    let is_partial = total.unpriced_tokens > 0;
    let rounding = if is_partial { 0 } else { PICODOLLARS_PER_CENT / 2 };
    let cents = u64::try_from(cost.picodollars.saturating_add(rounding) / PICODOLLARS_PER_CENT).unwrap_or(u64::MAX);
    match cents {
        0 if !is_partial && cost != Cost::ZERO => "<$0.01".to_owned(),
        _ => format!("{}${}.{:02}", if is_partial { ">" } else { "" }, format_count(cents / 100), cents % 100),
    }
}

/// Formats `duration` in its largest unit: `5m`, `3h`, `12d`. Returns `None` below a minute.
pub fn format_coarse_duration(duration: SignedDuration) -> Option<String> {
    match duration.as_mins() {
        ..1 => None,
        minutes @ ..60 => Some(format!("{minutes}m")),
        minutes @ ..2880 => Some(format!("{}h", minutes / 60)),
        minutes => Some(format!("{}d", minutes / MINUTES_PER_DAY)),
    }
}

/// Formats the time since `at`: `now`, `5m`, `3h`, `12d`.
pub fn format_age(at: Timestamp, now: Timestamp) -> String {
    format_coarse_duration(now.duration_since(at)).unwrap_or_else(|| "now".to_owned())
}

/// Formats `duration` exactly: `10m`, `1h 30m`, `7d`.
pub fn format_duration(duration: SignedDuration) -> String {
    const SECONDS_PER_DAY: i64 = 60 * MINUTES_PER_DAY;
    match duration.as_secs() {
        seconds @ SECONDS_PER_DAY.. if seconds % SECONDS_PER_DAY == 0 => format!("{}d", seconds / SECONDS_PER_DAY),
        _ => format!("{duration:#}"),
    }
}

/// Formats the length of a rate-limit window: `5h`, `7d`.
pub fn format_window(window_minutes: u64) -> String {
    format_duration(SignedDuration::from_secs(window_minutes.saturating_mul(60).try_into().unwrap_or(i64::MAX)))
}

/// Formats `2027-01-04 17:56:01 UTC`.
pub fn format_time(at: Timestamp, time_zone: &TimeZone) -> String {
    at.to_zoned_datetime(time_zone.clone()).strftime("%F %T %Z").to_string()
}

/// Formats a bar of `width` columns that is filled to `fraction`.
pub fn format_bar(fraction: f64, width: usize) -> String {
    let filled_width = (fraction.min(1.0) * width as f64).round() as usize;
    (0..width).map(|column| if column < filled_width { '█' } else { '░' }).collect()
}

/// Formats a bar of `bar_width` columns, and the percentage.
pub fn format_gauge(fraction: f64, bar_width: usize) -> String {
    format!("{}{:>4}%", format_bar(fraction, bar_width), ((fraction * 100.0).round() as u64).min(999))
}

/// Highlights a gauge that is nearly full.
pub fn get_gauge_style(fraction: f64) -> &'static Style {
    if fraction >= 0.8 { const { &AnsiColor::Yellow.on_default() } } else { const { &Style::new() } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_counts_keep_three_digits_across_each_boundary() {
        let counts = [0, 999, 1_000, 9_996, 99_960, 999_999, 45_600_000, u64::MAX];
        assert_eq!(counts.map(format_short_count), ["0", "999", "1.00k", "10.0k", "100k", "1.00M", "45.6M", "18.4E"]);
    }

    #[test]
    fn only_a_zero_cost_looks_free() {
        let format_total = |(usd, unpriced_tokens): (Option<f64>, u64)| {
            format_cost(CostTotal { priced_cost: usd.map(Cost::from_usd), unpriced_tokens })
        };
        let totals = [(None, 0), (None, 1), (Some(0.004), 0), (Some(0.005), 0), (Some(1.239), 1), (Some(1234.5), 0)];
        assert_eq!(totals.map(format_total), ["$0.00", "?", "<$0.01", "$0.01", ">$1.23", "$1,234.50"]);
    }
}
