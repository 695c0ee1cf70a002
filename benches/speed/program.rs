//! A `construct` binary, with its own database in a generated home directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;

use crate::measure::time_commands;
use crate::report::{Row, Target};

pub struct Program {
    pub binary: PathBuf,
    /// Whether it is `BENCH_OTHER_BINARY`.
    pub is_other_binary: bool,
    pub home_directory: PathBuf,
    pub cache_directory: PathBuf,
}

impl Program {
    /// Returns the row for a measurement of this binary. `target` does not apply to the other binary.
    pub fn build_row(&self, name: &str, target: Target) -> Row {
        if self.is_other_binary { Row::new(&format!("  other binary: {name}"), None) } else { Row::new(name, target) }
    }

    pub fn build_command(&self, arguments: &str) -> Command {
        let mut command = build_isolated_command(&self.binary, &self.home_directory);
        command.args(arguments.split_whitespace()).env("CONSTRUCT_CACHE_DIR", &self.cache_directory);
        command
    }

    pub fn get_database_path(&self) -> PathBuf {
        self.cache_directory.join("checkpoints.db")
    }

    pub fn remove_database(&self) -> Result<()> {
        if self.cache_directory.exists() {
            fs::remove_dir_all(&self.cache_directory)?;
        }
        Ok(())
    }

    pub fn time_command(&self, arguments: &str) -> Result<Duration> {
        time_commands([self.build_command(arguments)])
    }

    /// Times a command from an empty cache.
    pub fn time_first_command(&self, arguments: &str) -> Result<Duration> {
        self.remove_database()?;
        self.time_command(arguments)
    }
}

/// Returns a command that runs `binary` in `home_directory`, and inherits no environment variable.
pub fn build_isolated_command(binary: &Path, home_directory: &Path) -> Command {
    let mut command = Command::new(binary);
    command.current_dir(home_directory).stdin(Stdio::null()).env_clear();
    command.env("HOME", home_directory).env("CONSTRUCT_HOME", home_directory).env("COLUMNS", "120");
    command
}
