//! The coding agents' fleets, against ccusage if it is installed.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{GB, MB};
use crate::baselines::{Baseline, build_ccusage_command};
use crate::fleets::{Fleet, FleetSize, Format, claude, codex, gemini, pi};
use crate::home::Home;
use crate::measure::{measure_peak_memory, read_json};
use crate::report::{self, Row};
use crate::settings::TRANSCRIPT_DIRECTORY;

const LIST: &str = "list --json";

/// An agent's fleet and targets.
pub struct Agent {
    format: &'static Format,
    write_fleet: fn(&Path, FleetSize) -> Result<Vec<PathBuf>>,
    file_count: u64,
    byte_count: u64,
    /// The highest ratio of [`LIST`] to ccusage, from an empty cache.
    first_run_target: f64,
    /// The same with no change.
    unchanged_target: f64,
}

pub const CLAUDE: Agent = Agent {
    format: &claude::FORMAT,
    write_fleet: claude::write_fleet,
    file_count: 5000,
    byte_count: GB,
    first_run_target: 0.3,
    unchanged_target: 0.05,
};
pub const CODEX: Agent = Agent {
    format: &codex::FORMAT,
    write_fleet: codex::write_fleet,
    file_count: 3000,
    byte_count: 500 * MB,
    first_run_target: 0.45,
    unchanged_target: 0.067,
};
pub const PI: Agent = Agent {
    format: &pi::FORMAT,
    write_fleet: pi::write_fleet,
    file_count: 2500,
    byte_count: 500 * MB,
    first_run_target: 0.5,
    unchanged_target: 0.1,
};
pub const GEMINI: Agent = Agent { format: &gemini::FORMAT, write_fleet: gemini::write_fleet, ..PI };

pub fn measure_generated_fleet(agent: &Agent) -> Result<()> {
    let size = FleetSize::new(agent.file_count, agent.byte_count);
    measure_fleet(agent, Fleet::create("generated transcripts", agent.format, |root| (agent.write_fleet)(root, size))?)
}

pub fn measure_copied_fleet(agent: &Agent, copy_files: fn(&Path, &Path, u64) -> Result<Vec<PathBuf>>) -> Result<()> {
    let Some(directory) = TRANSCRIPT_DIRECTORY.as_deref() else {
        println!("skipped, since BENCH_TRANSCRIPTS is not set");
        return Ok(());
    };
    let byte_count = FleetSize::new(agent.file_count, agent.byte_count).byte_count;
    let write_copies = |root: &Path| copy_files(directory, root, byte_count);
    measure_fleet(agent, Fleet::create("renumbered copies of real transcripts", agent.format, write_copies)?)
}

fn measure_fleet(agent: &Agent, fleet: Fleet) -> Result<()> {
    let home = Home::new(fleet)?;
    home.compare_first_run(LIST, &Baseline::count_lines(&home.fleet), None)?;
    compare_with_ccusage(agent, &home)?;

    let baseline = Baseline::list_and_stat(&home.fleet);
    for arguments in ["scan", LIST, "list --sort cost --limit 20", "usage --by day,model"] {
        home.compare_unchanged(arguments, &baseline, None)?;
    }
    home.compare_after_append(LIST, &baseline, None)?;
    match agent.format.source_name {
        "claude" => home.compare_status_line(Some(2.5))?,
        "codex" => home.compare_unchanged("limits", &baseline, None)?,
        _ => {}
    }
    home.print_sizes(LIST)
}

fn compare_with_ccusage(agent: &Agent, home: &Home) -> Result<()> {
    let Some(command) = build_ccusage_command(&home.fleet) else {
        report::print_row("ccusage", "not on the PATH, so its targets are not checked");
        return Ok(());
    };
    report::print_size(Row::new("peak memory: ccusage", None), measure_peak_memory(&command)?);

    // The times are comparable only if both programs count about the same calls.
    let ccusage_total = &read_json(command)?["totals"]["totalTokens"];
    let tokens = &read_json(home.program.build_command("usage --by source --json"))?[0]["tokens"];
    let total: u64 = ["input", "output"].iter().filter_map(|kind| tokens[kind].as_u64()).sum();
    report::print_row("tokens counted", format_args!("{total:>9}, and {ccusage_total} by ccusage"));

    let baseline = Baseline::from_commands("ccusage", || build_ccusage_command(&home.fleet));
    home.compare_first_run(LIST, &baseline, Some(agent.first_run_target))?;
    home.compare_unchanged(LIST, &baseline, Some(agent.unchanged_target))
}
