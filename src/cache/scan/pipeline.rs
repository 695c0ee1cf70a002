//! [`Scan`], which runs the stages for one or more folds.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use foldhash::HashMap;

use super::commit::{count_result, take_row_change};
use super::execute::{TaskResult, execute_plan};
use super::load::{Pass, PlanInputs, load_inputs};
use super::plan::{FoldTask, plan_tasks};
use super::resume_point::Decoding;
use super::settings::ScanSettings;
use super::sweep::{Sweep, sweep_unlisted_rows};
use super::task::{FileOutline, FoldedFile, TaskContext, TaskOutcome, refresh_task, run_task};
use super::transaction::{Access, ScanTransaction};
use super::verify::{Difference, StaleCheckpoint, inspect_task, verify_task};
use crate::cache::calls::CallReport;
use crate::cache::file::{TranscriptFile, resolve_existing_ancestor, resolve_files};
use crate::cache::fold::Fold;
use crate::cache::report::{ReadError, Report, Warning};
use crate::cache::store::{Memo, OutputDigest, OutputUpdate, RowDetail, Store};
use crate::cache::write_back::WriteBackCache;

/// One result for each transcript, in order. `None` stands for a missing file.
pub type FileResults<T> = Vec<Result<Option<T>, ReadError>>;

/// The transcripts that one fold is run over.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transcripts<'a> {
    /// The files, by any route. One that ends in `.zst` is decompressed.
    pub paths: &'a [PathBuf],
    /// Directories of which `paths` is the complete list. The fold's rows for other files below them are deleted.
    pub roots: &'a [PathBuf],
}

/// A scan in progress, made by [`Cache::begin`](crate::Cache::begin). It may run several folds, and saves them together.
#[derive(Debug)]
#[must_use = "nothing is saved until `commit`"]
pub struct Scan<'a> {
    transaction: ScanTransaction<'a>,
    settings: &'a mut ScanSettings,
    pub(crate) sweep: Sweep,
    pub(crate) report: Report,
    /// The greatest access of any operation so far. A scan that has only inspected writes nothing.
    access: Option<Access>,
    started_at: Instant,
}

/// What an operation needs of the stages.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ScanMode {
    Inspect,
    Refresh,
    Decode,
}

impl<'a> Scan<'a> {
    pub(in crate::cache) fn new(cache: &'a mut WriteBackCache, settings: &'a mut ScanSettings) -> Self {
        let transaction = ScanTransaction::new(cache);
        Self {
            transaction,
            settings,
            sweep: Sweep::default(),
            report: Report::default(),
            access: None,
            started_at: Instant::now(),
        }
    }

    /// Returns each transcript's state, in order. A missing file has the default state.
    pub fn fold<F: Fold>(&mut self, fold: &F, transcripts: Transcripts<'_>) -> Vec<Result<F::State, ReadError>> {
        let files = self.register_transcripts(F::NAME, transcripts);
        fill_missing(self.fold_files(fold, &files, Pass::First, |_, folded| folded.state))
    }

    /// Like [`fold`](Scan::fold), with each transcript's call reports in the order in which they were emitted.
    #[expect(clippy::type_complexity, reason = "an alias would hide the shape that callers match on")]
    pub fn fold_with_calls<F: Fold>(
        &mut self,
        fold: &F,
        transcripts: Transcripts<'_>,
    ) -> Vec<Result<(F::State, Vec<CallReport>), ReadError>> {
        let files = self.register_transcripts(F::NAME, transcripts);
        fill_missing(self.fold_files(fold, &files, Pass::First, |_, folded| (folded.state, folded.reports)))
    }

    /// Brings the checkpoints up to date, without the cost of decoding those that already are.
    pub fn refresh<F: Fold>(&mut self, fold: &F, transcripts: Transcripts<'_>) -> Vec<Result<(), ReadError>> {
        let files = self.register_transcripts(F::NAME, transcripts);
        fill_missing(self.refresh_files(fold, &files, Pass::First, |_, _| ()))
    }

    /// Returns what [`fold`](Scan::fold) would have to read of each transcript. It changes nothing in the database.
    pub fn inspect<F: Fold>(
        &mut self,
        fold: &F,
        transcripts: Transcripts<'_>,
    ) -> Vec<Result<Option<StaleCheckpoint>, ReadError>> {
        fill_missing(self.inspect_files(fold, &resolve_files(transcripts.paths)))
    }

    /// Folds each transcript both from its checkpoint and from its first byte, and returns how the results differ.
    ///
    /// [`commit`](Scan::commit) then replaces the wrong rows, and other processes discard what they derived from them.
    pub fn verify<F: Fold>(
        &mut self,
        fold: &F,
        transcripts: Transcripts<'_>,
    ) -> Vec<Result<Vec<Difference>, ReadError>> {
        let files = self.register_transcripts(F::NAME, transcripts);
        fill_missing(self.verify_files(fold, &files))
    }

    /// Saves the new checkpoints in one transaction, and deletes those of deleted files. With no change it writes nothing.
    pub fn commit(self) -> Report {
        self.finish_scan(true)
    }

    /// Ends the scan without writing. The [`Cache`](crate::Cache) keeps the changes: later scans resume from them, and
    /// the next one to commit saves them.
    pub fn defer(self) -> Report {
        self.finish_scan(false)
    }

    /// Returns what `convert` makes of each file's index and state. It is called on the thread that decoded the state.
    pub(crate) fn fold_files<F: Fold, T: Send>(
        &mut self,
        fold: &F,
        files: &[TranscriptFile],
        pass: Pass,
        convert: impl Fn(usize, FoldedFile<F::State>) -> T + Sync,
    ) -> FileResults<T> {
        self.run_stages(fold, files, ScanMode::Decode, pass, |index, task, context| {
            run_task(fold, task, context, Decoding::StateAndCalls)
                .map(|(folded, outcome)| (convert(index, folded), outcome))
        })
    }

    /// Like [`fold_files`](Self::fold_files), but it decodes no state of a file that is unchanged.
    pub(crate) fn refresh_files<F: Fold>(
        &mut self,
        fold: &F,
        files: &[TranscriptFile],
        pass: Pass,
        receive: impl Fn(usize, FileOutline) + Sync,
    ) -> FileResults<()> {
        self.run_stages(fold, files, ScanMode::Refresh, pass, |index, task, context| {
            let (file_outline, outcome) = refresh_task(fold, task, context)?;
            Ok((receive(index, file_outline), outcome))
        })
    }

    pub(crate) fn inspect_files<F: Fold>(
        &mut self,
        fold: &F,
        files: &[TranscriptFile],
    ) -> FileResults<Option<StaleCheckpoint>> {
        self.run_stages(fold, files, ScanMode::Inspect, Pass::First, |_, task, _| inspect_task(fold, task))
    }

    pub(crate) fn verify_files<F: Fold>(&mut self, fold: &F, files: &[TranscriptFile]) -> FileResults<Vec<Difference>> {
        let results = self.run_stages(fold, files, ScanMode::Decode, Pass::First, |_, task, context| {
            verify_task(fold, task, context)
        });
        self.transaction.renews_epoch |= results.iter().flatten().flatten().any(|differences| !differences.is_empty());
        results
    }

    /// Returns `None` if the store cannot be read, in which case there are no output rows to maintain.
    pub(crate) fn get_output_digest(&mut self, source: &str) -> Option<OutputDigest> {
        self.transaction.read_store(Access::Repair, |snapshot| snapshot.get_output_digest(source))
    }

    pub(crate) fn load_output_revisions(&mut self, source: &str) -> Option<HashMap<i64, i64>> {
        self.transaction.read_store(Access::Repair, |snapshot| snapshot.load_output_revisions(source))
    }

    pub(crate) fn stage_output(&mut self, update: OutputUpdate) {
        self.transaction.outputs.push(update);
    }

    pub(crate) fn load_memo(&mut self, name: &str) -> Option<Vec<u8>> {
        self.transaction.read_store(Access::Repair, |snapshot| snapshot.load_memo(name)).flatten()
    }

    /// Discards `memo` if writing it would block or fail, since no result depends on it.
    pub(crate) fn stage_memo(&mut self, memo: Memo) {
        if !self.transaction.cache.store.as_ref().is_some_and(Store::is_lock_held) && self.transaction.can_save() {
            self.transaction.memos.push(memo);
        }
    }

    fn register_transcripts(&mut self, kind: &'static str, transcripts: Transcripts<'_>) -> Vec<TranscriptFile> {
        for root in transcripts.roots.iter().map(|root| resolve_existing_ancestor(root)) {
            self.sweep.roots.push(root.clone());
            self.sweep.complete_roots.push((kind, root));
        }
        resolve_files(transcripts.paths)
    }

    fn run_stages<F: Fold, T: Send>(
        &mut self,
        fold: &F,
        files: &[TranscriptFile],
        mode: ScanMode,
        pass: Pass,
        job: impl Fn(usize, &FoldTask<'_>, &TaskContext<'_>) -> io::Result<(T, TaskOutcome)> + Sync,
    ) -> FileResults<T> {
        // A current checkpoint takes microseconds to decode, and nanoseconds otherwise.
        let (detail, batch_size) =
            if mode == ScanMode::Decode { (RowDetail::Body, 32) } else { (RowDetail::Outline, 2048) };
        let access = if mode == ScanMode::Inspect { Access::ReadOnly } else { Access::Create };
        self.access = self.access.max(Some(access));

        let PlanInputs { statuses, rows, verification_modes } =
            load_inputs(&mut self.transaction, self.settings, (F::NAME, files), (detail, access, pass));
        let plan = plan_tasks(fold, files, statuses, &rows, &verification_modes);
        let results = execute_plan(plan, self.settings, batch_size, &job);

        let record_result = |(index, mut result): (usize, TaskResult<T>)| {
            let file: &TranscriptFile = &files[index];
            if pass == Pass::First {
                count_result(&mut self.report, file, &result);
            }
            if access != Access::ReadOnly
                && let Some(change) = take_row_change(rows[index].as_ref(), &mut result)
            {
                self.transaction.cache.stage_row(F::NAME, file.key.clone(), change);
            }
            match result {
                TaskResult::Done(value, _) => Ok(Some(value)),
                TaskResult::Deleted(None) => Ok(None),
                TaskResult::Deleted(Some(cause)) | TaskResult::Failed(cause) => {
                    Err(ReadError { path: file.get_path().to_owned(), cause })
                }
            }
        };
        results.into_iter().enumerate().map(record_result).collect()
    }

    fn finish_scan(mut self, should_commit: bool) -> Report {
        let is_read_only = self.access == Some(Access::ReadOnly);
        if !is_read_only {
            self.report.bytes_verified += sweep_unlisted_rows(&mut self.transaction, self.settings, &self.sweep);
            if should_commit {
                self.report.rows_written = self.transaction.commit_changes();
            }
            // More rows than transcripts remain only if some are of files that this scan did not list.
            if !self.sweep.roots.is_empty() && self.transaction.cache.count_staged_rows() > self.report.transcripts() {
                self.transaction.cache.discard_deleted_files();
            }
        }
        let store_error = self.transaction.finish_transaction(should_commit && !is_read_only);
        self.report.warnings.extend(store_error.map(Warning::Store));
        Report { elapsed: self.started_at.elapsed(), ..self.report }
    }
}

fn fill_missing<T: Default>(results: FileResults<T>) -> Vec<Result<T, ReadError>> {
    results.into_iter().map(|result| result.map(Option::unwrap_or_default)).collect()
}
