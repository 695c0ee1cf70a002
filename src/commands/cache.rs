//! The `cache` subcommand.

use std::path::PathBuf;
use std::sync::Arc;

use super::diagnostic::{Diagnostic, Level, collect_diagnostics};
use super::error::CommandError;
use super::output::{CacheOutput, CacheReport, ExitStatus};
use super::settings::{find_database_path, load_price_table, override_directory};
use super::status::CacheStatus;
use super::verification::Verification;
use crate::cache::{Cache, StoreErrorKind};
use crate::fleet::{SessionIndex, SourceConfig, Window};
use crate::formats::{ConstructDirectory, Environment, list_builtin_sources};

/// Inspect, verify or clear the checkpoints
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::Subcommand)]
pub enum CacheCommand {
    /// Show the database, its rows, and which transcripts are behind and why. Writes nothing
    Status,
    /// Compare each checkpoint with a full scan, and replace those that differ
    Verify,
    /// Delete every checkpoint
    Clear,
    /// Print the database's path
    Path,
}

/// The paths that a [`CacheCommand`] works on. One that is `None` comes from the environment, by construct's rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CacheOptions {
    /// The SQLite file. The default is [`get_default_database_path`](super::get_default_database_path).
    pub database_path: Option<PathBuf>,
    /// construct's data directory, which holds `sessions`.
    pub data_directory: Option<PathBuf>,
}

impl CacheCommand {
    /// Runs the command on construct's sessions. It blocks, and prints nothing.
    ///
    /// # Errors
    /// If the database cannot be found, cleared or verified, or the price file is malformed.
    pub fn run(self, options: &CacheOptions) -> Result<CacheOutput, CommandError> {
        let data_directory = options.data_directory.as_deref();
        let environment = override_directory(Environment::from_process(), ConstructDirectory::Data, data_directory);
        let environment = Arc::new(environment);
        let database_path = options.database_path.clone().map_or_else(|| find_database_path(&environment), Ok)?;
        self.run_with_index(database_path, Window::default(), |cache| {
            let sources = list_builtin_sources().into_iter().filter(|source| !source.get_info().is_agent);
            let configs = sources.map(|source| SourceConfig::from_environment(source, Arc::clone(&environment)));
            let price_table = load_price_table(&environment, None)?;
            Ok(SessionIndex::new(cache, configs.collect()).with_pricer(Arc::new(price_table)))
        })
    }

    /// Like [`run`](Self::run), for other sources. Only `status` and `verify` use `window` and `build_index`.
    ///
    /// # Errors
    /// If the database cannot be cleared or verified, or `build_index` fails.
    pub fn run_with_index(
        self,
        database_path: PathBuf,
        window: Window,
        build_index: impl FnOnce(Cache) -> Result<SessionIndex, CommandError>,
    ) -> Result<CacheOutput, CommandError> {
        let cache = Cache::new(&database_path);
        match self {
            Self::Status => Ok(inspect_checkpoints(build_index(cache)?, window, database_path)),
            Self::Verify => verify_checkpoints(build_index(cache)?, window),
            Self::Clear => clear_checkpoints(cache, database_path),
            Self::Path => Ok(CacheOutput::new(CacheReport::Path(database_path), [], ExitStatus::Success)),
        }
    }
}

fn inspect_checkpoints(mut index: SessionIndex, window: Window, database_path: PathBuf) -> CacheOutput {
    let result = index.inspect_checkpoints(window);
    let status = CacheStatus::new(database_path, &index, result.value, &result.outcome.report);
    let exit_status = ExitStatus::from_success(result.outcome.errors.is_empty());
    CacheOutput::new(CacheReport::Status(status), collect_diagnostics(&index, &result.outcome), exit_status)
}

fn verify_checkpoints(mut index: SessionIndex, window: Window) -> Result<CacheOutput, CommandError> {
    let result = index.verify_checkpoints(window);
    let exit_status = ExitStatus::from_success(result.value.is_empty() && result.outcome.errors.is_empty());
    let verification = Verification::new(index.list_active_sources(), result.value, &result.outcome.report)?;
    Ok(CacheOutput::new(CacheReport::Verify(verification), collect_diagnostics(&index, &result.outcome), exit_status))
}

fn clear_checkpoints(mut cache: Cache, path: PathBuf) -> Result<CacheOutput, CommandError> {
    let (rows_cleared, warning) = match cache.clear() {
        Ok(row_count) => (row_count, None),
        // Another program's database holds no checkpoints.
        Err(error) if error.kind == StoreErrorKind::Foreign => (0, Some(Diagnostic::new(Level::Warning, error))),
        Err(error) => return Err(error.into()),
    };
    Ok(CacheOutput::new(CacheReport::Clear { path, rows_cleared }, warning, ExitStatus::Success))
}
