//! The programs against which times are compared.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;

use crate::fleets::{Fleet, get_file_size};
use crate::measure::{Trial, measure_medians, time_commands};
use crate::program::build_isolated_command;
use crate::report::{self, Row};
use crate::settings::SCRATCH_DIRECTORY;

static LISTING_BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let binary = Path::new(SCRATCH_DIRECTORY).join("baseline");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/baseline.c");
    let status = Command::new("cc").args(["-O2", source, "-o"]).arg(&binary).status().expect("cannot run cc");
    assert!(status.success(), "cannot compile {source}");
    binary
});

pub struct Baseline<'a> {
    pub name: &'a str,
    pub trial: Trial<'a>,
}

impl<'a> Baseline<'a> {
    /// Times `trials` in turn with this baseline, prints their rows, and returns their medians.
    pub fn compare_trials<'t>(&self, trials: impl IntoIterator<Item = (Row, Trial<'t>)>) -> Result<Vec<Duration>> {
        let (rows, trials): (Vec<_>, Vec<_>) = trials.into_iter().unzip();
        let mut medians = measure_medians(&Vec::from_iter(std::iter::once(&self.trial).chain(&trials)))?;
        let baseline_median = medians.remove(0);
        for (row, &median) in rows.into_iter().zip(&medians) {
            report::print_ratio(row, median, self.name, baseline_median);
        }
        Ok(medians)
    }

    /// Times `run_trial` in turn with this baseline, prints `row`, and returns the median.
    pub fn compare_trial(&self, row: Row, run_trial: impl Fn() -> Result<Duration>) -> Result<Duration> {
        Ok(self.compare_trials([(row, Box::new(run_trial) as Trial<'_>)])?[0])
    }

    /// Runs the commands that `build_commands` returns, concurrently.
    pub fn from_commands<C>(name: &'a str, build_commands: impl Fn() -> C + 'a) -> Self
    where
        C: IntoIterator<Item = Command>,
    {
        Self { name, trial: Box::new(move || time_commands(build_commands())) }
    }

    /// Runs `wc -l` in one process for each core, each on an equal share of the bytes.
    pub fn count_lines(fleet: &'a Fleet) -> Self {
        let binary = find_executable("wc").expect("wc is not on the PATH");
        let process_count = std::thread::available_parallelism().map_or(1, usize::from).min(fleet.transcripts.len());
        let mut shares = vec![(0, Vec::new()); process_count];
        for path in &fleet.transcripts {
            let (byte_count, paths) = shares.iter_mut().min_by_key(|(byte_count, _)| *byte_count).unwrap();
            *byte_count += get_file_size(path);
            paths.push(path.strip_prefix(&fleet.home_directory).unwrap());
        }
        Self::from_commands("wc -l", move || {
            Vec::from_iter(shares.iter().map(|(_, paths)| {
                let mut command = build_isolated_command(&binary, &fleet.home_directory);
                command.arg("-l").args(paths);
                command
            }))
        })
    }

    /// Lists the transcripts and calls `stat` on each, on one thread.
    pub fn list_and_stat(fleet: &'a Fleet) -> Self {
        Self::from_commands("list and stat", || {
            let mut command = build_isolated_command(&LISTING_BINARY, &fleet.home_directory);
            command.arg(fleet.get_root()).args(fleet.format.transcript_name);
            [command]
        })
    }
}

/// Returns the command for ccusage's daily report on `fleet`, if ccusage is on the `PATH`.
pub fn build_ccusage_command(fleet: &Fleet) -> Option<Command> {
    let mut command = build_isolated_command(&find_executable("ccusage")?, &fleet.home_directory);
    command.args([fleet.format.source_name, "daily", "--json", "--offline"]);
    // The npm package's launcher needs `node`.
    command.env("PATH", env::var_os("PATH")?);
    command.envs(fleet.format.ccusage_variable.map(|variable| (variable, fleet.get_root())));
    Some(command)
}

fn find_executable(name: &str) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    env::split_paths(&env::var_os("PATH")?).map(|directory| directory.join(name)).find(is_executable)
}
