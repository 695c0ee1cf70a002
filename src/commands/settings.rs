//! The paths and prices that the environment selects.

use std::fs;
use std::path::{self, Path, PathBuf};

use super::error::CommandError;
use crate::formats::{ConstructDirectory, Environment};
use crate::usage::PriceTable;

/// Returns the database that the `construct` program uses: `checkpoints.db` in construct's cache directory.
///
/// # Errors
/// If there is no home directory, and no variable names the cache directory.
pub fn get_default_database_path() -> Result<PathBuf, CommandError> {
    find_database_path(&Environment::from_process())
}

pub fn find_database_path(environment: &Environment) -> Result<PathBuf, CommandError> {
    Ok(find_directory(environment, ConstructDirectory::Cache)?.join("checkpoints.db"))
}

/// Returns the absolute path of `directory`.
pub fn find_directory(environment: &Environment, directory: ConstructDirectory) -> Result<PathBuf, CommandError> {
    let variable_name = directory.get_variable_name();
    let path = environment.find_construct_directory(directory);
    make_absolute(&path.ok_or(CommandError::NoHomeDirectory { variable_name })?)
}

/// Sets `directory` to `path`, if one is given, with precedence over every variable.
pub fn override_directory(environment: Environment, directory: ConstructDirectory, path: Option<&Path>) -> Environment {
    match path {
        Some(path) => environment.with_variable(directory.get_variable_name(), path),
        None => environment,
    }
}

pub fn make_absolute(path: &Path) -> Result<PathBuf, CommandError> {
    path::absolute(path).map_err(|cause| CommandError::RelativePath { path: path.to_owned(), cause })
}

/// Returns the embedded prices, overridden by the file at `price_path` or else by the default file, if that exists.
pub fn load_price_table(environment: &Environment, price_path: Option<&Path>) -> Result<PriceTable, CommandError> {
    let default_path = environment.find_construct_directory(ConstructDirectory::Config);
    let Some(path) = price_path.map(Path::to_owned).or_else(|| Some(default_path?.join("prices.json"))) else {
        return Ok(PriceTable::new());
    };
    match fs::read(&path) {
        Ok(json) => PriceTable::with_overrides(&json).map_err(|cause| CommandError::InvalidPrices { path, cause }),
        // An inaccessible config directory is treated as one with no price file.
        Err(_) if price_path.is_none() && !path.exists() => Ok(PriceTable::new()),
        Err(cause) => Err(CommandError::UnreadablePrices { path, cause }),
    }
}
