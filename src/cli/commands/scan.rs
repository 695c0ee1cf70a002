//! `construct scan`

use anyhow::Result;
use serde_json::json;

use crate::cache::Report;
use crate::cli::context::Context;
use crate::cli::help::format_examples;
use crate::cli::scanner::Scanner;
use crate::cli::terminal::format::{format_bytes, format_source_names, pluralize};
use crate::cli::terminal::{print_diagnostic, print_json, print_text};
use crate::commands::ExitStatus;
use crate::fleet::{AnySource, Query, SaveMode, Selection, Window};

#[derive(clap::Args)]
#[command(after_help = format_examples(&[("scan", ""), ("scan --data-dir /srv/construct --json", "")]))]
pub struct Arguments {}

pub fn run_command(context: &Context) -> Result<ExitStatus> {
    let mut scanner = Scanner::from_context(context, context.select_sources())?;
    let window = Window::new(context.get_now(), Window::DEFAULT_LENGTH);
    let refresh = scanner.refresh_index(&Query { selection: Selection::None, window, save_mode: SaveMode::Everything });
    refresh.diagnostics.iter().for_each(print_diagnostic);
    let report = &refresh.report;
    if context.options.json {
        print_json(&json!({
            "sessions": report.transcripts(),
            "up_to_date": report.up_to_date,
            "tail": report.tail,
            "full": report.full.len(),
            "failed": report.failed,
            "full_reasons": report.full_reasons(),
            "bytes_read": report.bytes_read,
            "bytes_verified": report.bytes_verified,
            "elapsed_ms": report.elapsed.as_millis(),
        }))?;
    } else if let sources @ [_, ..] = &scanner.index.list_active_sources()[..] {
        print_text(format_report(report, sources))?;
    }
    Ok(refresh.exit_status)
}

fn format_report(report: &Report, sources: &[AnySource]) -> String {
    let reasons: Vec<_> = report.full_reasons().iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    let reasons = if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join(", ")) };
    let failures = if report.failed == 0 { String::new() } else { format!(", {} unreadable", report.failed) };
    format!(
        "Scanned {} from {}: read {} in {} ms\n{} up to date, {} resumed, {} read in full{reasons}{failures}\n",
        pluralize(report.transcripts(), "session"),
        format_source_names(sources),
        format_bytes(report.bytes_read),
        report.elapsed.as_millis(),
        report.up_to_date,
        report.tail,
        report.full.len(),
    )
}
