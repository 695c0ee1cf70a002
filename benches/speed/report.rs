//! Prints each measurement, with its target.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::settings::SCALE_DIVISOR;

static TARGET_COUNT: AtomicUsize = AtomicUsize::new(0);
static MISSED_TARGET_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The highest acceptable value of a measurement.
pub type Target = Option<f64>;

pub struct Row {
    name: String,
    target: Target,
}

impl Row {
    pub fn new(name: &str, target: Target) -> Self {
        Self { name: name.to_owned(), target }
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    Kilobytes,
    Mebibytes,
    Percent,
}

pub fn print_row(name: &str, value: impl Display) {
    println!("  {name:<58}{value}");
}

/// Prints `duration`, and its ratio to `baseline`, to which the target of `row` applies.
pub fn print_ratio(row: Row, duration: Duration, baseline_name: &str, baseline: Duration) {
    let ratio = duration.div_duration_f64(baseline);
    let [ms, baseline_ms] = [duration, baseline].map(|duration| duration.as_secs_f64() * 1000.0);
    let result = check_target(ratio, row.target, "×");
    print_row(&row.name, format_args!("{ms:>9.2} ms {ratio:>7.3}× {baseline_name} ({baseline_ms:.2} ms){result}"));
}

/// Prints `amount`, which is a number of bytes or a fraction, in `unit`. The target of `row` is in `unit` too.
pub fn print_amount(row: Row, amount: f64, unit: Unit) {
    let (value, symbol) = match unit {
        Unit::Kilobytes => (amount / 1000.0, " kB"),
        Unit::Mebibytes => (amount / f64::from(1 << 20), " MiB"),
        Unit::Percent => (amount * 100.0, "%"),
    };
    print_row(&row.name, format_args!("{value:>9.1}{symbol}{}", check_target(value, row.target, symbol)));
}

pub fn print_size(row: Row, byte_count: u64) {
    print_amount(row, byte_count as f64, Unit::Mebibytes);
}

pub fn print_summary(elapsed: Duration) {
    let target_count = TARGET_COUNT.load(Ordering::Relaxed);
    let missed_count = MISSED_TARGET_COUNT.load(Ordering::Relaxed);
    println!("\n{missed_count} of {target_count} targets missed, in {} s", elapsed.as_secs());
    if SCALE_DIVISOR.get() > 1 {
        println!("The fleets were scaled down by {}, so the targets do not apply", *SCALE_DIVISOR);
    }
}

/// Counts the result for the summary, and returns the suffix of its row.
fn check_target(value: f64, target: Target, symbol: &str) -> String {
    let Some(limit) = target else { return String::new() };
    let is_met = value <= limit;
    TARGET_COUNT.fetch_add(1, Ordering::Relaxed);
    MISSED_TARGET_COUNT.fetch_add(usize::from(!is_met), Ordering::Relaxed);
    format!("  target {limit}{symbol}: {}", if is_met { "met" } else { "MISSED" })
}
