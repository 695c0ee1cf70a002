//! A fleet, the binaries that are measured on it, and the rows that groups share.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::baselines::Baseline;
use crate::fleets::{Fleet, get_file_size};
use crate::measure::{Trial, measure_peak_memory, time_commands};
use crate::program::Program;
use crate::report::{self, Row, Target};
use crate::settings::OTHER_BINARY;

pub struct Home {
    pub fleet: Fleet,
    pub program: Program,
    /// `BENCH_OTHER_BINARY`, if it can read the fleet's format.
    pub other_program: Option<Program>,
}

impl Home {
    /// Scans `fleet` with each binary, so that its database is current.
    pub fn new(fleet: Fleet) -> Result<Self> {
        let create_program = |binary: PathBuf, is_other_binary| Program {
            binary,
            is_other_binary,
            home_directory: fleet.home_directory.clone(),
            cache_directory: fleet.home_directory.join(if is_other_binary { "other-cache" } else { "cache" }),
        };
        let scan_arguments = format!("scan --source {}", fleet.format.source_name);
        let program = create_program(env!("CARGO_BIN_EXE_construct").into(), false);
        program.time_command(&scan_arguments)?;
        let other_program = OTHER_BINARY.clone().map(|binary| create_program(binary, true));
        let other_program = other_program.filter(|program| program.time_command(&scan_arguments).is_ok());
        Ok(Self { fleet, program, other_program })
    }

    /// Times `run_trial` for each binary. The other binary is omitted if it fails, as it does on a command that it lacks.
    pub fn compare_programs(
        &self,
        name: &str,
        baseline: &Baseline<'_>,
        target: Target,
        run_trial: impl Fn(&Program) -> Result<Duration>,
    ) -> Result<()> {
        let other_program = self.other_program.as_ref().filter(|program| run_trial(program).is_ok());
        let build_trial = |program| -> (Row, Trial<'_>) {
            let run_trial = &run_trial;
            (Program::build_row(program, name, target), Box::new(move || run_trial(program)))
        };
        baseline.compare_trials(std::iter::once(&self.program).chain(other_program).map(build_trial))?;
        Ok(())
    }

    /// Times a command from an empty cache.
    pub fn compare_first_run(&self, arguments: &str, baseline: &Baseline<'_>, target: Target) -> Result<()> {
        let name = format!("empty cache: {arguments}");
        self.compare_programs(&name, baseline, target, |program| program.time_first_command(arguments))
    }

    /// Times a command when no transcript has changed.
    pub fn compare_unchanged(&self, arguments: &str, baseline: &Baseline<'_>, target: Target) -> Result<()> {
        let name = format!("no change: {arguments}");
        self.compare_programs(&name, baseline, target, |program| program.time_command(arguments))
    }

    /// Times a command just after a call is appended.
    pub fn compare_after_append(&self, arguments: &str, baseline: &Baseline<'_>, target: Target) -> Result<()> {
        self.compare_programs(&format!("after an append: {arguments}"), baseline, target, |program| {
            self.fleet.append_call(self.fleet.get_median_transcript())?;
            program.time_command(arguments)
        })
    }

    /// Times `statusline` for the median transcript, with no change and just after a call is appended to it.
    pub fn compare_status_line(&self, target: Target) -> Result<()> {
        let transcript = self.fleet.get_median_transcript();
        let input_path = self.fleet.home_directory.join("statusline.json");
        let input = json!({
            "session_id": transcript.file_stem().map(Path::new),
            "transcript_path": transcript,
            "model": {"id": "claude-opus-4-6", "display_name": "Opus"},
            "context_window": {"context_window_size": 200_000, "used_percentage": 25},
        });
        fs::write(&input_path, input.to_string())?;
        let time_status_line = |program: &Program| {
            let mut command = program.build_command("statusline");
            command.stdin(File::open(&input_path)?);
            time_commands([command])
        };
        let baseline = Baseline::list_and_stat(&self.fleet);
        self.compare_programs("no change: statusline", &baseline, target, time_status_line)?;
        self.compare_programs("after an append: statusline", &baseline, target, |program| {
            self.fleet.append_call(transcript)?;
            time_status_line(program)
        })
    }

    pub fn iter_programs(&self) -> impl Iterator<Item = &Program> {
        std::iter::once(&self.program).chain(&self.other_program)
    }

    /// Prints the peak memory of a command, from an empty cache and with no change, and the size of the database.
    pub fn print_sizes(&self, arguments: &str) -> Result<()> {
        for program in self.iter_programs() {
            program.remove_database()?;
            for state in ["empty cache", "no change"] {
                let byte_count = measure_peak_memory(&program.build_command(arguments))?;
                report::print_size(program.build_row(&format!("peak memory, {state}: {arguments}"), None), byte_count);
            }
            report::print_size(program.build_row("database", None), get_file_size(&program.get_database_path()));
        }
        Ok(())
    }
}
