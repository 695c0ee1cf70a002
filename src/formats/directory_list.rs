//! Environment variables that name an agent's home directories.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::environment::{Environment, check_directory_exists};
use super::source::RootSearch;

/// Returns the directories in `variable`, with a warning for each that is missing, or `None` if it is unset.
///
/// The value is one directory if that exists, and otherwise a comma-separated list. A leading `~` is expanded.
pub fn read_directory_list(environment: &Environment, variable: &str) -> Option<RootSearch> {
    let value = environment.get_variable(variable)?.as_bytes();
    let convert_entry = |entry: &[u8]| environment.expand_tilde(Path::new(OsStr::from_bytes(entry)));
    let directories: Vec<PathBuf> = if convert_entry(value).is_dir() {
        vec![convert_entry(value)]
    } else {
        let entries = value.split(|byte| *byte == b',').map(<[u8]>::trim_ascii);
        entries.filter(|entry| !entry.is_empty()).map(convert_entry).collect()
    };
    let warnings = directories.iter().filter_map(|directory| check_directory_exists(variable, directory)).collect();
    Some(RootSearch { roots: directories, warnings })
}
