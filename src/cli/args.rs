//! The command line. Each command's own arguments are in its file.

use clap::{Parser, Subcommand};

use super::commands::{cache, completions, daemon, limits, list, scan, show, statusline, usage};
use super::help::format_examples;
use super::options::GlobalOptions;
use crate::commands::CacheCommand;

/// Sessions, tokens and cost from the transcripts of construct, Claude Code, Codex, pi and Gemini CLI.
///
/// Checkpoints in one SQLite file let each run read only what was appended since the last.
#[derive(Parser)]
#[command(name = "construct-cache", version, max_term_width = 100, after_help = format_examples(&[
    ("list --sort cost --limit 10", "The ten sessions that cost most"),
    ("show 5f2a", "One session, and the command that resumes it"),
    ("usage --by day,model --since 7d", "Tokens and cost in the last seven days"),
    ("usage --watch", "A live chart of the last 12 hours"),
    ("limits", "How much of Codex's rate limits is used"),
    ("list --source agents", "The coding agents, even if construct has sessions"),
]))]
pub struct Arguments {
    #[command(flatten)]
    pub options: GlobalOptions,
    #[command(subcommand)]
    pub command: Command,
}

// Only the command that runs has its arguments built, which shortens every start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Update the checkpoints and the SQL tables, and report what was read
    Scan(scan::Arguments),
    /// List sessions, latest activity first
    List(list::Arguments),
    /// Show one session, and the command that resumes it
    Show(show::Arguments),
    /// Chart tokens over time by model, or total tokens and cost
    Usage(usage::Arguments),
    /// Show the rate limits that Codex last recorded
    Limits(limits::Arguments),
    /// Print Claude Code's status line, given its JSON on stdin
    Statusline(statusline::Arguments),
    /// Inspect, verify or clear the checkpoints
    Cache(cache::Arguments),
    /// Serve sessions and usage on a Unix socket, in construct's protocol
    Daemon(daemon::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

impl Command {
    pub fn prints_rows(&self) -> bool {
        match self {
            Self::List(_) | Self::Show(_) | Self::Usage(_) | Self::Limits(_) => true,
            Self::Cache(arguments) => arguments.command == CacheCommand::Status,
            _ => false,
        }
    }
}
