//! What the options and the environment select: paths, sources, prices and the time zone.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::options::{AGENTS, GlobalOptions};
use super::terminal::print_diagnostic;
use crate::Cache;
use crate::commands::{CommandError, Diagnostic, Level, settings};
use crate::fleet::{AnySource, SessionIndex, SourceConfig};
use crate::formats::{ConstructDirectory, Environment, list_builtin_sources};
use crate::usage::PriceTable;

pub struct Context {
    pub options: GlobalOptions,
    environment: Arc<Environment>,
    /// The zone, and the warning if `TZ` is invalid.
    system_time_zone: OnceLock<(TimeZone, Option<Diagnostic>)>,
}

/// The sources that a command reads. construct records its agents' calls too, so the two are never read together.
pub struct SourceSelection {
    pub primary: Vec<SourceConfig>,
    /// Read only while `primary` has no sessions.
    pub fallback: Vec<SourceConfig>,
}

impl Context {
    pub fn new(options: GlobalOptions) -> Self {
        let mut environment = Environment::from_process();
        environment = settings::override_directory(environment, ConstructDirectory::Data, options.data_dir.as_deref());
        environment =
            settings::override_directory(environment, ConstructDirectory::Cache, options.cache_dir.as_deref());
        Self { options, environment: Arc::new(environment), system_time_zone: OnceLock::new() }
    }

    pub fn get_now(&self) -> Timestamp {
        self.options.now.unwrap_or_else(Timestamp::now)
    }

    /// Returns `--timezone`, or else the system's zone, which the first call looks up.
    pub fn get_time_zone(&self) -> &TimeZone {
        let get_system_time_zone = || &self.system_time_zone.get_or_init(|| self.find_system_time_zone()).0;
        self.options.timezone.as_ref().unwrap_or_else(get_system_time_zone)
    }

    /// Returns the warning that [`get_time_zone`](Self::get_time_zone) has printed, if any.
    pub fn get_time_zone_warning(&self) -> Option<&Diagnostic> {
        self.system_time_zone.get()?.1.as_ref()
    }

    fn find_system_time_zone(&self) -> (TimeZone, Option<Diagnostic>) {
        if let Ok(time_zone) = TimeZone::try_system() {
            return (time_zone, None);
        }
        let warning = self.environment.get_variable("TZ").map(|name| {
            let hint = "set TZ or --timezone to a name such as Europe/Paris";
            let message = format!("TZ={} is not a known time zone, so times are UTC; {hint}", name.display());
            Diagnostic::new(Level::Warning, message)
        });
        (TimeZone::UTC, warning.inspect(print_diagnostic))
    }

    pub fn find_database_path(&self) -> Result<PathBuf, CommandError> {
        settings::find_database_path(&self.environment)
    }

    pub fn find_log_path(&self) -> Result<PathBuf, CommandError> {
        Ok(settings::find_directory(&self.environment, ConstructDirectory::State)?.join("construct-cache.log"))
    }

    pub fn find_socket_path(&self) -> Result<PathBuf, CommandError> {
        match &self.options.socket {
            Some(path) => settings::make_absolute(path),
            None => {
                Ok(settings::find_directory(&self.environment, ConstructDirectory::Runtime)?
                    .join("construct-cache.sock"))
            }
        }
    }

    pub fn create_cache(&self) -> Result<Cache, CommandError> {
        Ok(if self.options.no_cache { Cache::in_memory() } else { Cache::new(self.find_database_path()?) })
    }

    pub fn load_price_table(&self) -> Result<Arc<PriceTable>, CommandError> {
        settings::load_price_table(&self.environment, self.options.prices.as_deref()).map(Arc::new)
    }

    /// Returns the sources that `--source` and `--data-dir` select.
    pub fn select_sources(&self) -> SourceSelection {
        match &self.options.source {
            Some(name) => self.select_named_sources(name),
            None if self.options.data_dir.is_some() => self.select_matching_sources(|source| !is_agent(source)),
            None => SourceSelection {
                fallback: self.select_matching_sources(is_agent).primary,
                ..self.select_matching_sources(|source| !is_agent(source))
            },
        }
    }

    /// Returns the sources that `--source name` selects.
    pub fn select_named_sources(&self, name: &str) -> SourceSelection {
        self.select_matching_sources(|source| source.get_name() == name || (name == AGENTS && is_agent(source)))
    }

    fn select_matching_sources(&self, is_selected: impl Fn(&AnySource) -> bool) -> SourceSelection {
        let sources = list_builtin_sources().into_iter().filter(is_selected);
        let configs = sources.map(|source| SourceConfig::from_environment(source, Arc::clone(&self.environment)));
        SourceSelection { primary: configs.collect(), fallback: Vec::new() }
    }

    /// Builds the index of the selected sources, with the selected prices.
    pub fn build_index(&self, cache: Cache) -> Result<SessionIndex, CommandError> {
        Ok(self.select_sources().build_index(cache, self.load_price_table()?))
    }
}

impl SourceSelection {
    pub fn build_index(self, cache: Cache, price_table: Arc<PriceTable>) -> SessionIndex {
        let index = SessionIndex::new(cache, self.primary).with_pricer(price_table);
        if self.fallback.is_empty() { index } else { index.with_fallback(self.fallback) }
    }
}

fn is_agent(source: &AnySource) -> bool {
    source.get_info().is_agent
}
