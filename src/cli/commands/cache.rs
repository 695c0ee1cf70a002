//! `construct cache`

use std::io;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};

use crate::cli::context::Context;
use crate::cli::help::format_examples;
use crate::cli::terminal::format::format_bytes;
use crate::cli::terminal::{
    Cell, Column, CsvField, Progress, Table, TerminalInfo, print_csv, print_diagnostic, print_json, print_text,
    render_fields,
};
use crate::commands::{CacheCommand, CacheReport, CacheStatus, ExitStatus, StaleTranscript};
use crate::fleet::Window;

#[derive(clap::Args)]
#[command(after_help = format_examples(&[("cache status", ""), ("cache verify --source agents", "")]))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: CacheCommand,
}

pub fn run_command(context: &Context, command: CacheCommand) -> Result<ExitStatus> {
    let options = &context.options;
    ensure!(!options.no_cache || command == CacheCommand::Path, "this command works on the cache; omit --no-cache");
    let progress = Progress::default();
    let window = Window::new(context.get_now(), Window::DEFAULT_LENGTH);
    let build_index = |cache| context.build_index(progress.attach_to(cache));
    let output = command.run_with_index(context.find_database_path()?, window, build_index);
    progress.clear_bar();
    let output = output?;
    output.diagnostics.iter().for_each(print_diagnostic);
    match &output.report {
        // The exact bytes, since a script opens this path.
        CacheReport::Path(path) => print_text([path.as_os_str().as_bytes(), b"\n"].concat()),
        _ if options.json => print_json(&output),
        CacheReport::Status(status) if options.csv => print_status_csv(status),
        CacheReport::Status(status) => print_text(render_status(status, TerminalInfo::detect_terminal())),
        _ => print_text(output.to_string()),
    }?;
    Ok(output.exit_status)
}

fn print_status_csv(status: &CacheStatus) -> io::Result<()> {
    let build_row = |stale: &StaleTranscript| {
        [CsvField::new(stale.path.display()), CsvField::new(&stale.reason), CsvField::new(stale.bytes)]
    };
    print_csv(["path", "reason", "bytes"], status.stale_transcripts.iter().map(build_row))
}

/// Like the `Display` of `status`, fitted to `terminal`.
fn render_status(status: &CacheStatus, terminal: TerminalInfo) -> String {
    let fields = render_fields(&status.list_fields().map(|(label, value)| (label, Cell::new(value))), terminal);
    let columns = vec![
        Column::for_label("REASON"),
        Column::for_number("TO READ").with_rank(1),
        Column::for_text("TRANSCRIPT", 16),
    ];
    let rows = status.stale_transcripts.iter().map(|stale| {
        let path = Cell::new(stale.path.to_string_lossy()).truncate_at_start();
        vec![Cell::new(&stale.reason), Cell::new(format_bytes(stale.bytes)), path]
    });
    let table = Table { columns, rows: rows.collect() };
    if table.rows.is_empty() { fields } else { format!("{fields}\n{}", table.render_text(terminal)) }
}
