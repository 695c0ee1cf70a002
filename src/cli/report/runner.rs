//! Refreshes the index and prints a command's view, once or until the user quits.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::view::{ReportCommand, Snapshot, View};
use crate::cli::context::{Context, SourceSelection};
use crate::cli::scanner::Scanner;
use crate::cli::terminal::{Keyboard, TerminalInfo, WaitOutcome, print_diagnostic, print_text};
use crate::commands::{Diagnostic, ExitStatus, Level};

const MIN_WATCH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_WATCH_INTERVAL: Duration = Duration::from_secs(10);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";
/// A heading and a table's header.
const HEADER_LINE_COUNT: usize = 2;

/// Prints the view of `command`. With `should_watch`, repeats that until `q` is pressed or a signal ends the process.
pub fn run_report(
    context: &Context,
    sources: SourceSelection,
    command: &impl ReportCommand,
    should_watch: bool,
) -> Result<ExitStatus> {
    let mut scanner = Scanner::from_context(context, sources)?;
    let is_text = !context.options.json && !context.options.csv;
    let mut printer = Printer {
        should_redraw: should_watch && is_text && io::stdout().is_terminal(),
        previous_diagnostics: BTreeSet::new(),
        previous_frame: None,
    };
    let mut keyboard = None;
    loop {
        let started_at = Instant::now();
        let now = context.get_now();
        let refresh = scanner.refresh_index(&command.build_query(context, now)?);
        // Not before the first refresh, which may be slow: signals are deferred while the keyboard is open.
        if should_watch && keyboard.is_none() {
            keyboard = Keyboard::open()?;
        }
        let snapshot = Snapshot {
            context,
            index: scanner.index,
            price_table: &scanner.price_table,
            sessions: scanner.index.iter_sessions().map(AsRef::as_ref).collect(),
            now,
            exit_status: refresh.exit_status,
        };
        let mut diagnostics = refresh.diagnostics;
        let view = command.build_view(&snapshot).inspect_err(|_| diagnostics.iter().for_each(print_diagnostic))?;
        let has_sessions = !snapshot.index.list_active_sources().is_empty();
        let is_shown = |diagnostic: &Diagnostic| diagnostic.level != Level::Note || (is_text && has_sessions);
        diagnostics.extend(view.list_diagnostics().into_iter().filter(is_shown));
        let render = |terminal| if has_sessions { view.render_text(terminal) } else { Vec::new() };
        printer.print_view(context, &*view, render, diagnostics)?;
        if !should_watch {
            return Ok(refresh.exit_status);
        }

        // A large fleet is refreshed less often, so that watching it takes at most a fifth of the time.
        let interval = (4 * started_at.elapsed()).clamp(MIN_WATCH_INTERVAL, MAX_WATCH_INTERVAL);
        match keyboard.as_ref().map(|keyboard| keyboard.wait_for_key(interval)).transpose()? {
            Some(WaitOutcome::Quit) => return Ok(refresh.exit_status),
            Some(WaitOutcome::Continued) => printer.previous_frame = None,
            Some(WaitOutcome::Timeout) => {}
            None => std::thread::sleep(interval),
        }
    }
}

/// Prints successive views, without repeating a diagnostic or redrawing an unchanged frame.
struct Printer {
    should_redraw: bool,
    previous_diagnostics: BTreeSet<Diagnostic>,
    previous_frame: Option<(TerminalInfo, String)>,
}

impl Printer {
    fn print_view(
        &mut self,
        context: &Context,
        view: &dyn View,
        render: impl Fn(TerminalInfo) -> Vec<String>,
        mut diagnostics: BTreeSet<Diagnostic>,
    ) -> io::Result<()> {
        if self.should_redraw {
            // It was printed once, but a redraw erases it.
            diagnostics.extend(context.get_time_zone_warning().cloned());
            let terminal = TerminalInfo::detect_for_redraw(&diagnostics);
            let frame = (terminal, crop_frame(&render(terminal).concat(), terminal, view.is_oldest_first()));
            if self.previous_frame.as_ref() != Some(&frame) || self.previous_diagnostics != diagnostics {
                print_text([CLEAR_SCREEN, &frame.1].concat())?;
                diagnostics.iter().for_each(print_diagnostic);
                self.previous_frame = Some(frame);
            }
        } else {
            let result = if context.options.json {
                view.print_json()
            } else if context.options.csv {
                view.print_csv()
            } else {
                render(TerminalInfo::detect_terminal()).iter().try_for_each(print_text)
            };
            // They come last so that a long table does not scroll them away, and also if stdout was closed.
            diagnostics.difference(&self.previous_diagnostics).for_each(print_diagnostic);
            result?;
        }
        self.previous_diagnostics = diagnostics;
        Ok(())
    }
}

/// Replaces the lines of `frame` that exceed the terminal's height with their count.
fn crop_frame(frame: &str, terminal: TerminalInfo, should_keep_end: bool) -> String {
    let lines: Vec<_> = frame.split_inclusive('\n').collect();
    let Some(height) = terminal.height.filter(|height| *height < lines.len()) else {
        return frame.to_owned();
    };
    let visible_count = height.saturating_sub(1);
    let hidden_count = lines.len() - visible_count;
    let hidden_start = if should_keep_end { HEADER_LINE_COUNT.min(visible_count) } else { visible_count };
    let marker = terminal.format_heading(format_args!("… {hidden_count} more lines"));
    [lines[..hidden_start].concat(), marker, lines[hidden_start + hidden_count..].concat()].concat()
}
