//! The `--project`, `--since` and `--until` filters.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::cli::context::Context;
use crate::commands::settings::make_absolute;
use crate::commands::{Diagnostic, Level};
use crate::fleet::Session;
use crate::usage::DateBound;

/// How many projects a hint names.
const MAX_SUGGESTED_PROJECTS: usize = 5;

/// The directories that `--project` selects.
pub struct ProjectFilter<'a> {
    /// `None` selects every session.
    project: Option<&'a Path>,
    directories: IndexSet<PathBuf>,
}

impl<'a> ProjectFilter<'a> {
    /// Selects the directory `project`, and each project or working directory of `sessions` that has it as last name.
    pub fn new(project: Option<&'a Path>, sessions: &[&Session]) -> Result<Self> {
        let mut directories = IndexSet::new();
        if let Some(project) = project {
            // Agents record a directory as they were given it, with or without its links resolved.
            directories.insert(make_absolute(project)?);
            directories.extend(project.canonicalize());
            let recorded_paths = sessions.iter().flat_map(|session| [session.get_project(), session.cwd.as_deref()]);
            let has_name = |path: &&Path| path.file_name().is_some_and(|name| Path::new(name) == project);
            directories.extend(recorded_paths.flatten().map(Path::new).filter(has_name).map(Path::to_owned));
        }
        Ok(Self { project, directories })
    }

    pub fn matches_session(&self, session: &Session) -> bool {
        self.project.is_none() || self.directories.iter().any(|directory| session.is_in_directory(directory))
    }

    /// If none of `sessions` matches, suggests projects: first those that contain the argument, then the latest.
    pub fn build_hint(&self, sessions: &[&Session]) -> Option<Diagnostic> {
        let project = self.project.filter(|_| !sessions.iter().any(|session| self.matches_session(session)))?;
        let needle = project.to_string_lossy().to_lowercase();
        let mut candidates: Vec<_> = sessions
            .iter()
            .filter_map(|session| Some((session.get_project()?, session.summary.last_activity_at)))
            .collect();
        candidates.sort_by_cached_key(|(path, active_at)| Reverse((path.to_lowercase().contains(&needle), *active_at)));
        let paths: IndexSet<_> = candidates.into_iter().map(|(path, _)| path).collect();
        let examples = match Vec::from_iter(paths.into_iter().take(MAX_SUGGESTED_PROJECTS)).join(", ") {
            examples if examples.is_empty() => examples,
            examples => format!(", such as {examples}"),
        };
        let hint = "--project takes a directory or its last name";
        Some(Diagnostic::new(Level::Note, format!("no session ran in {}; {hint}{examples}", project.display())))
    }
}

/// The local days from `--since` through `--until`.
pub struct DateRange {
    pub dates: RangeInclusive<Date>,
    pub today: Date,
    pub time_zone: TimeZone,
}

impl DateRange {
    pub fn new(since: Option<DateBound>, until: Option<DateBound>, context: &Context, now: Timestamp) -> Result<Self> {
        let time_zone = context.get_time_zone().clone();
        let today = time_zone.to_datetime(now).date();
        let first_date = since.map_or(Date::MIN, |bound| bound.resolve_date(today));
        let last_date = until.map_or(Date::MAX, |bound| bound.resolve_date(today));
        ensure!(first_date <= last_date, "--since {first_date} is after --until {last_date}, so no day would count");
        Ok(Self { dates: first_date..=last_date, today, time_zone })
    }

    /// Returns the first instant of the range, or `None` if it has no start.
    pub fn find_start_time(&self) -> Option<Timestamp> {
        Some(self.dates.start().to_zoned_datetime(self.time_zone.clone()).ok()?.timestamp())
    }

    /// Whether the last activity of `session`, or any of its calls, is in the range.
    pub fn matches_session(&self, session: &Session) -> bool {
        let mut times = session.summary.last_activity_at.into_iter().chain(session.calls.iter().map(|call| call.at));
        times.any(|at| self.dates.contains(&self.time_zone.to_datetime(at).date()))
    }
}
