//! The program: arguments, the environment, one file for each command, and rendering.

// From the top layer to the bottom. No module imports one that is above it.

mod args;

mod commands;

mod report;

mod scanner;

mod context;

mod allocator;
mod help;
mod options;
mod terminal;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

pub use self::allocator::Allocator;
use self::args::{Arguments, Command};
use self::context::Context;
use crate::commands::{Diagnostic, ExitStatus, Level};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Arguments { options, command } = Arguments::parse();
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match run_command(&Context::new(options), command) {
        Ok(exit_status) => exit_status.into(),
        // The reader needs no more, as in `construct list | head`.
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::print_diagnostic(&Diagnostic::new(Level::Error, format_args!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

fn run_command(context: &Context, command: Command) -> anyhow::Result<ExitStatus> {
    anyhow::ensure!(!(context.options.json && context.options.csv), "give either --json or --csv");
    anyhow::ensure!(
        !context.options.csv || command.prints_rows(),
        "this command prints no rows; --csv is for list, show, usage, limits and cache status"
    );
    match command {
        Command::Scan(_) => commands::scan::run_command(context),
        Command::List(arguments) => commands::list::run_command(context, &arguments),
        Command::Show(arguments) => commands::show::run_command(context, &arguments),
        Command::Usage(arguments) => commands::usage::run_command(context, &arguments),
        Command::Limits(arguments) => commands::limits::run_command(context, &arguments),
        Command::Statusline(_) => Ok(commands::statusline::run_command(context)),
        Command::Cache(arguments) => commands::cache::run_command(context, arguments.command),
        Command::Daemon(arguments) => commands::daemon::run_command(context, &arguments),
        Command::Completions(arguments) => commands::completions::run_command(&arguments, Arguments::command()),
    }
}
