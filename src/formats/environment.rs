//! The environment variables from which directories are derived.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A snapshot of environment variables. The library reads the process's own only in [`from_process`](Self::from_process).
#[derive(Clone, Debug, Default)]
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
}

/// One of construct's directories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstructDirectory {
    /// Holds `sessions`.
    Data,
    /// Holds `checkpoints.db`.
    Cache,
    /// Holds `prices.json`.
    Config,
    /// Holds the daemon's log.
    State,
    /// Holds the daemon's socket.
    Runtime,
}

impl ConstructDirectory {
    /// Returns the variable that overrides this directory alone.
    pub const fn get_variable_name(self) -> &'static str {
        match self {
            Self::Data => "CONSTRUCT_DATA_DIR",
            Self::Cache => "CONSTRUCT_CACHE_DIR",
            Self::Config => "CONSTRUCT_CONFIG_DIR",
            Self::State => "CONSTRUCT_STATE_DIR",
            Self::Runtime => "CONSTRUCT_RUNTIME_DIR",
        }
    }
}

impl Environment {
    /// Copies this process's variables. If `HOME` is unset, it is taken from the user database.
    pub fn from_process() -> Self {
        let environment = Self { variables: std::env::vars_os().collect() };
        match std::env::home_dir() {
            Some(home) => environment.with_variable("HOME", home),
            None => environment,
        }
    }

    /// Sets the variable `name` to `value`.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Returns the value of the variable `name`. An empty value counts as unset.
    pub fn get_variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Returns the value of the variable `name` as a path.
    pub fn get_path(&self, name: &str) -> Option<&Path> {
        self.get_variable(name).map(Path::new)
    }

    /// Replaces a leading `~` component of `path` with the home directory.
    pub fn expand_tilde(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.get_path("HOME")) {
            (Ok(relative_path), Some(home)) => home.join(relative_path),
            _ => path.to_owned(),
        }
    }

    /// Returns the directory that the variable `name` names. If it does not exist, this also adds to `warnings`.
    pub fn find_directory(&self, name: &str, warnings: &mut Vec<String>) -> Option<PathBuf> {
        let directory = self.expand_tilde(self.get_path(name)?);
        warnings.extend(check_directory_exists(name, &directory));
        Some(directory)
    }

    /// Applies construct's rule: the directory's own variable, then `$CONSTRUCT_HOME`, then XDG, then `$HOME`.
    pub fn find_construct_directory(&self, directory: ConstructDirectory) -> Option<PathBuf> {
        let (subdirectory, xdg_variable, xdg_default) = match directory {
            ConstructDirectory::Data => ("data", "XDG_DATA_HOME", Some(".local/share")),
            ConstructDirectory::Cache => ("cache", "XDG_CACHE_HOME", Some(".cache")),
            ConstructDirectory::Config => ("config", "XDG_CONFIG_HOME", Some(".config")),
            ConstructDirectory::State => ("state", "XDG_STATE_HOME", Some(".local/state")),
            ConstructDirectory::Runtime => ("run", "XDG_RUNTIME_DIR", None),
        };
        self.get_path(directory.get_variable_name())
            .map(Path::to_owned)
            .or_else(|| Some(self.get_path("CONSTRUCT_HOME")?.join(subdirectory)))
            .or_else(|| Some(self.get_path(xdg_variable)?.join("construct")))
            .or_else(|| match xdg_default {
                Some(xdg_default) => Some(self.get_path("HOME")?.join(xdg_default).join("construct")),
                None => self.find_construct_directory(ConstructDirectory::State),
            })
    }
}

/// Returns a warning if `directory`, which `variable` names, does not exist. Other errors are reported on listing it.
pub(super) fn check_directory_exists(variable: &str, directory: &Path) -> Option<String> {
    matches!(directory.try_exists(), Ok(false))
        .then(|| format!("{variable} names {}, which does not exist; correct or unset it", directory.display()))
}
