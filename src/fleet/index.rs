//! [`SessionIndex`], the one refresh loop.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::config::{SourceConfig, WatchRoot};
use super::discovery::ListedFile;
use super::pricing::{Pricer, RecordedCosts};
use super::query::{Query, SaveMode, Selection};
use super::results::{Changes, PartialResult, ScanOutcome};
use super::session::Session;
use super::source_index::{RefreshContext, SourceIndex};
use crate::cache::{
    Cache, Difference, FileResults, Pass, ReadError, StaleCheckpoint, StoreError, StoreErrorKind, SweepScope, Warning,
};
use crate::formats::source::FoldRequest;
use crate::formats::{AnySource, Window};

/// How long a transcript must be unchanged before a daemon verifies its remaining blocks at once.
const MIN_IDLE_TIME: Duration = Duration::from_mins(1);

/// The sessions of some sources, kept current by refreshes.
///
/// A refresh decodes only the transcripts that are selected and not yet loaded, or that have changed.
pub struct SessionIndex {
    cache: Cache,
    /// Alternative sets of sources. The first that has a session is read, or else the last.
    choices: Vec<Vec<SourceIndex>>,
    /// How many of `choices` the last listing covered, or 0 if there has been none.
    listed_choice_count: usize,
    pricer: Arc<dyn Pricer>,
}

impl SessionIndex {
    /// Creates an empty index of `sources`. Without a [pricer](Self::with_pricer), only recorded costs are known.
    pub fn new(cache: Cache, sources: Vec<SourceConfig>) -> Self {
        Self { cache, choices: Vec::new(), listed_choice_count: 0, pricer: Arc::new(RecordedCosts) }
            .with_fallback(sources)
    }

    /// Adds `sources` that are read only while all that were given earlier have no sessions.
    #[must_use]
    pub fn with_fallback(mut self, sources: Vec<SourceConfig>) -> Self {
        self.choices.push(sources.into_iter().map(SourceIndex::new).collect());
        self
    }

    /// Computes costs with `pricer`.
    #[must_use]
    pub fn with_pricer(self, pricer: Arc<dyn Pricer>) -> Self {
        Self { pricer, ..self }
    }

    /// Finishes the verification of a transcript at once when it has been unchanged for 60 s. This suits a daemon.
    #[must_use]
    pub fn with_idle_verification(self) -> Self {
        Self { cache: self.cache.with_idle_verification(MIN_IDLE_TIME), ..self }
    }

    /// Lists the sources, calls `stat` on every transcript and loaded metadata file, and loads what has changed.
    pub fn refresh_all(&mut self, query: &Query) -> PartialResult<Changes> {
        self.run_scan(query.window, query.save_mode, |context, source, files| {
            source.refresh_all(context, files, &query.selection, Pass::First);
            if query.save_mode == SaveMode::Everything {
                source.export_sessions(context, false);
            }
        })
    }

    /// Like [`refresh_all`](Self::refresh_all) if nothing but `paths` has changed, at a cost that depends only on them.
    ///
    /// A path may be any file or directory from a file event, existing or not; one that no scan reads costs no I/O.
    /// It must be below a [root](Self::list_roots). Where there is a link below a root, all is listed again.
    pub fn refresh_paths(&mut self, paths: &[PathBuf], query: &Query) -> PartialResult<Changes> {
        let Some((sources, empty_choices)) = self.choices[..self.listed_choice_count].split_last_mut() else {
            return self.refresh_all(query);
        };
        let is_unaffected =
            |source: &SourceIndex| source.find_affected_entries(paths).is_some_and(|entries| entries.is_empty());
        let affected_entries: Option<Vec<_>> =
            sources.iter().map(|source| source.find_affected_entries(paths)).collect();
        let keeps_choice = query.save_mode != SaveMode::Everything && empty_choices.iter().flatten().all(is_unaffected);
        let Some(affected_entries) = affected_entries.filter(|_| keeps_choice) else {
            return self.refresh_all(query);
        };

        let mut context = begin_refresh(&mut self.cache, query.window, &*self.pricer);
        context.scan.sweep.scope = SweepScope::Nothing;
        for (source, affected) in sources.iter_mut().zip(&affected_entries) {
            source.refresh_entries(&mut context, affected, &query.selection);
        }
        let mut result = finish_refresh(context, query.save_mode);
        // With its last session deleted, a fallback may apply.
        if sources.iter().any(SourceIndex::is_active) && sources.iter().all(SourceIndex::is_empty) {
            let changes = result.value;
            result = self.refresh_all(query);
            result.value.removed.extend(changes.removed);
            result.value.has_directory_changes |= changes.has_directory_changes;
            retain_final_changes(&mut result.value);
        }
        result
    }

    /// Returns the transcripts that the next scan has to read. It writes nothing.
    pub fn inspect_checkpoints(&mut self, window: Window) -> PartialResult<Vec<(PathBuf, StaleCheckpoint)>> {
        let mut stale_checkpoints = Vec::new();
        let result = self.run_scan(window, SaveMode::Defer, |context, source, files| {
            let results = run_on_files(&files, window, |request| {
                source.config.source.0.inspect_files(&mut context.scan, request)
            });
            stale_checkpoints.extend(collect_findings(&files, results, &mut context.errors, |stale| stale));
        });
        PartialResult { value: stale_checkpoints, outcome: result.outcome }
    }

    /// Compares each checkpoint with a full scan, replaces those that differ, and rebuilds the output tables.
    pub fn verify_checkpoints(&mut self, window: Window) -> PartialResult<Vec<(PathBuf, Vec<Difference>)>> {
        let mut mismatches = Vec::new();
        let result = self.run_scan(window, SaveMode::Everything, |context, source, files| {
            let results =
                run_on_files(&files, window, |request| source.config.source.0.verify_files(&mut context.scan, request));
            // The refresh reports the same errors.
            let to_mismatch = |differences: Vec<_>| (!differences.is_empty()).then_some(differences);
            mismatches.extend(collect_findings(&files, results, &mut Vec::new(), to_mismatch));
            source.refresh_all(context, files, &Selection::None, Pass::Repeat);
            source.export_sessions(context, true);
        });
        PartialResult { value: mismatches, outcome: result.outcome }
    }

    /// Lists the sources, and returns whether any has a session or could not be listed. It reads no transcript.
    pub fn probe_sessions(&self) -> bool {
        self.choices.iter().flatten().any(SourceIndex::probe_files)
    }

    /// Returns the loaded sessions, by source and then by path.
    pub fn iter_sessions(&self) -> impl Iterator<Item = &Arc<Session>> {
        self.iter_listed_sources().flat_map(SourceIndex::iter_sessions)
    }

    /// Returns the loaded session that has a transcript at `path`, by any route.
    pub fn find_session_by_path(&self, path: &Path) -> Option<&Arc<Session>> {
        self.iter_listed_sources().find_map(|source| source.find_session_by_path(path))
    }

    /// Returns the id of every session, loaded or not.
    pub fn list_session_ids(&self) -> Vec<&str> {
        self.iter_listed_sources().flat_map(SourceIndex::list_session_ids).collect()
    }

    /// Returns the sources that have sessions, or could not be listed.
    pub fn list_active_sources(&self) -> Vec<AnySource> {
        self.iter_listed_sources()
            .filter(|source| source.is_active())
            .map(|source| source.config.source.clone())
            .collect()
    }

    /// Returns every configured source, fallbacks included.
    pub fn iter_source_configs(&self) -> impl Iterator<Item = &SourceConfig> {
        self.choices.iter().flatten().map(|source| &source.config)
    }

    /// Returns the roots that the last listing looked for.
    pub fn list_roots(&self) -> Vec<WatchRoot> {
        let roots = self.iter_listed_sources().flat_map(|source| source.roots.iter().map(move |root| (source, root)));
        roots
            .map(|(source, root)| WatchRoot { source: source.config.source.clone(), path: root.canonical.clone() })
            .collect()
    }

    /// Returns each directory whose entries a scan reads, metadata files' included. Some may not exist.
    pub fn list_directories(&self) -> Vec<PathBuf> {
        let directories = self.iter_listed_sources().flat_map(SourceIndex::iter_directories);
        let distinct_directories: HashSet<_> = directories.map(PathBuf::into_os_string).collect();
        distinct_directories.into_iter().map(PathBuf::from).collect()
    }

    /// Returns the cache.
    pub fn get_cache(&self) -> &Cache {
        &self.cache
    }

    fn iter_listed_sources(&self) -> impl Iterator<Item = &SourceIndex> {
        self.choices[..self.listed_choice_count].iter().flatten()
    }

    /// Lists each choice until one has transcripts, and calls `scan_source` on each source with its transcripts.
    ///
    /// The sources found empty are included, so that the rows of their last sessions are deleted.
    fn run_scan(
        &mut self,
        window: Window,
        save_mode: SaveMode,
        mut scan_source: impl FnMut(&mut RefreshContext<'_>, &mut SourceIndex, Vec<ListedFile>),
    ) -> PartialResult<Changes> {
        let mut context = begin_refresh(&mut self.cache, window, &*self.pricer);
        if save_mode == SaveMode::Everything {
            context.scan.sweep.scope = SweepScope::Everything;
        }
        let mut choices = self.choices.iter_mut();
        self.listed_choice_count = 0;
        for sources in choices.by_ref() {
            self.listed_choice_count += 1;
            for source in sources.iter_mut() {
                let files = source.list_files(&mut context);
                scan_source(&mut context, source, files);
            }
            if sources.iter().any(SourceIndex::is_active) {
                break;
            }
        }
        choices.flatten().for_each(|source| source.remove_all_files(&mut context));
        let mut result = finish_refresh(context, save_mode);
        let is_rebuild =
            |warning: &Warning| matches!(warning, Warning::Store(StoreError { kind: StoreErrorKind::Damaged(_), .. }));
        if save_mode == SaveMode::Everything && result.outcome.report.warnings.iter().any(is_rebuild) {
            result.value = self.restore_output_tables(window, result.value);
        }
        result
    }

    /// Exports again after the database was rebuilt, which drops the output rows that the scan had found current.
    fn restore_output_tables(&mut self, window: Window, changes: Changes) -> Changes {
        let mut context = RefreshContext { changes, ..begin_refresh(&mut self.cache, window, &*self.pricer) };
        context.scan.sweep.scope = SweepScope::Nothing;
        for source in self.choices[..self.listed_choice_count].iter_mut().flatten() {
            source.export_sessions(&mut context, false);
        }
        finish_refresh(context, SaveMode::Everything).value
    }
}

impl fmt::Debug for SessionIndex {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<_> = self.iter_source_configs().map(|config| &config.source).collect();
        formatter.debug_struct("SessionIndex").field("sources", &sources).finish_non_exhaustive()
    }
}

fn begin_refresh<'a>(cache: &'a mut Cache, window: Window, pricer: &'a dyn Pricer) -> RefreshContext<'a> {
    RefreshContext {
        scan: cache.begin(),
        window,
        pricer,
        changes: Changes::default(),
        errors: Vec::new(),
        warnings: Vec::new(),
    }
}

fn finish_refresh(context: RefreshContext<'_>, save_mode: SaveMode) -> PartialResult<Changes> {
    let RefreshContext { scan, mut changes, errors, warnings, .. } = context;
    let report = if save_mode == SaveMode::Defer { scan.defer() } else { scan.commit() };
    retain_final_changes(&mut changes);
    PartialResult { value: changes, outcome: ScanOutcome { report, errors, warnings } }
}

/// Drops the removal of a session that was then added again.
fn retain_final_changes(changes: &mut Changes) {
    if !changes.removed.is_empty() {
        let updated: HashSet<_> =
            changes.updated.iter().map(|session| (session.source.get_name(), session.path.as_os_str())).collect();
        changes.removed.retain(|session| !updated.contains(&(session.source.get_name(), session.path.as_os_str())));
    }
}

fn run_on_files<T>(files: &[ListedFile], window: Window, run: impl FnOnce(FoldRequest<'_>) -> T) -> T {
    let files: Vec<_> = files.iter().map(|listed| listed.file.clone()).collect();
    run(FoldRequest { files: &files, window, pass: Pass::First })
}

/// Returns the path and the finding of each of `files` that has one, and adds the failures to `errors`.
fn collect_findings<T, U>(
    files: &[ListedFile],
    results: FileResults<T>,
    errors: &mut Vec<ReadError>,
    to_finding: impl Fn(T) -> Option<U>,
) -> Vec<(PathBuf, U)> {
    let mut findings = Vec::new();
    for (listed, result) in files.iter().zip(results) {
        match result {
            Ok(value) => {
                findings.extend(value.and_then(&to_finding).map(|finding| (listed.file.get_path().to_owned(), finding)))
            }
            Err(error) => errors.push(error),
        }
    }
    findings
}
