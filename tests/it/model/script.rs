//! The file operations of a script, and the caches that scan the files.

use std::fs::{self, File};
use std::num::NonZero;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use construct_cache::Cache;
use fastrand::Rng;
use tempfile::TempDir;

use crate::support::random::{LineGenerator, generate_transcript};
use crate::support::{append_file, write_file};

/// With this block size most files have over 8 blocks, so their verification takes several scans.
const SMALL_BLOCK_BYTES: u32 = 512;
const INNER_BLOCKS_PER_SCAN: u64 = 6;

#[derive(Clone, Copy, Debug)]
pub enum FileStep {
    Append,
    AppendPartialLine,
    AppendWithoutNewline,
    Truncate,
    RewriteShorter,
    RewriteToSameSize,
    RewriteLonger,
    RewriteKeepingPrefix,
    EditKeepingSizeAndMtime,
    EditAndAppend,
    Touch,
    Delete,
    DeleteAndRecreate,
    ReplaceByRename,
    CopyToOtherFile,
    Swap,
    ClearCache,
}

use FileStep::*;

#[rustfmt::skip]
const STEP_CHOICES: [FileStep; 23] = [
    Append, Append, Append, Append, Append, AppendPartialLine, AppendWithoutNewline, Truncate, RewriteShorter,
    RewriteToSameSize, RewriteLonger, RewriteKeepingPrefix, EditKeepingSizeAndMtime, EditAndAppend, EditAndAppend, Touch,
    Delete, DeleteAndRecreate, ReplaceByRename, CopyToOtherFile, CopyToOtherFile, Swap, ClearCache,
];

/// The transcripts of one script.
pub struct Script {
    pub rng: Rng,
    pub paths: Vec<PathBuf>,
    /// The seed and the steps so far, for a failure's message.
    pub log: String,
    directory: TempDir,
    generate_line: LineGenerator,
    has_small_blocks: bool,
    /// The rest of a partly written line of each file.
    unwritten_bytes: Vec<Vec<u8>>,
}

impl Script {
    pub fn new(seed: u64, generate_line: LineGenerator, relative_paths: &[&str]) -> Self {
        let directory = tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        let mut script = Self {
            rng: Rng::with_seed(seed),
            paths: relative_paths.iter().map(|path| directory.path().join(path)).collect(),
            log: format!("seed {seed}:"),
            directory,
            generate_line,
            has_small_blocks: seed % 2 == 1,
            unwritten_bytes: vec![Vec::new(); relative_paths.len()],
        };
        let lines = script.generate_lines(20);
        write_file(&script.paths[0], lines);
        script.wait_for_clock_tick();
        script
    }

    pub fn join_path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join(relative_path)
    }

    /// No `stat` is racy, since [`apply_step`](Self::apply_step) waits for the file system's clock.
    pub fn create_cache(&self) -> Cache {
        let cache = Cache::new(self.join_path("checkpoints.db")).with_clock_tick(Duration::ZERO);
        if self.has_small_blocks { cache.with_block_size(NonZero::new(SMALL_BLOCK_BYTES).unwrap()) } else { cache }
    }

    /// Calls `scan`, which returns the bytes that it verified, until that is 0. Fails if that exceeds the stated bound.
    pub fn finish_verification(&self, mut scan: impl FnMut() -> u64) {
        if self.has_small_blocks {
            let max_size = self.paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).max();
            let scan_limit = max_size.unwrap_or(0).div_ceil(u64::from(SMALL_BLOCK_BYTES) * INNER_BLOCKS_PER_SCAN);
            assert!((0..=scan_limit + 1).any(|_| scan() == 0), "{}", self.log);
        }
    }

    /// Applies a random step, and returns the transcripts that it may have changed.
    pub fn apply_step(&mut self) -> Vec<PathBuf> {
        let step = STEP_CHOICES[self.rng.usize(..STEP_CHOICES.len())];
        let index = self.rng.usize(..self.paths.len());
        let path = self.paths[index].clone();
        let other_path = self.paths[(index + self.rng.usize(1..self.paths.len())) % self.paths.len()].clone();
        self.log += &format!(" {step:?}({index})");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        self.modify_files(step, index, &other_path);
        self.wait_for_clock_tick();
        if matches!(step, CopyToOtherFile | Swap) { vec![path, other_path] } else { vec![path] }
    }

    fn modify_files(&mut self, step: FileStep, index: usize, other_path: &Path) {
        let path = &self.paths[index].clone();
        let temporary_path = &self.join_path("temporary");
        let old_bytes = fs::read(path).unwrap_or_default();
        let offset = self.rng.usize(..=old_bytes.len());
        let growth = self.rng.usize(1..3000);
        let open_file = || File::options().write(true).create(true).truncate(false).open(path).unwrap();
        let flip_digit = || {
            let digit = old_bytes[offset..].iter().position(u8::is_ascii_digit).map(|position| offset + position);
            digit.inspect(|digit| open_file().write_all_at(&[old_bytes[*digit] ^ 1], *digit as u64).unwrap());
        };
        match step {
            Append => {
                append_file(path, [std::mem::take(&mut self.unwritten_bytes[index]), self.generate_lines(4)].concat())
            }
            AppendPartialLine | AppendWithoutNewline => {
                let mut line = self.generate_lines(1);
                let end = if let AppendPartialLine = step { self.rng.usize(..line.len()) } else { line.len() - 1 };
                self.unwritten_bytes[index] = line.split_off(end);
                append_file(path, line);
            }
            Truncate => open_file().set_len(offset as u64).unwrap(),
            RewriteShorter => write_file(path, self.generate_bytes(offset)),
            RewriteToSameSize => write_file(path, self.generate_bytes(old_bytes.len())),
            RewriteLonger => write_file(path, self.generate_bytes(old_bytes.len() + growth)),
            RewriteKeepingPrefix => {
                write_file(
                    path,
                    [&old_bytes[..offset], &self.generate_bytes(old_bytes.len() - offset + growth)].concat(),
                );
            }
            EditKeepingSizeAndMtime => {
                let mtime = open_file().metadata().unwrap().modified().unwrap();
                flip_digit();
                open_file().set_modified(mtime).unwrap();
            }
            EditAndAppend => {
                flip_digit();
                append_file(path, self.generate_lines(1));
            }
            Touch => open_file().set_modified(std::time::SystemTime::now()).unwrap(),
            Delete => drop(fs::remove_file(path)),
            DeleteAndRecreate => {
                let _ = fs::remove_file(path);
                write_file(path, self.generate_bytes(offset + growth));
            }
            ReplaceByRename => {
                write_file(temporary_path, self.generate_bytes(offset + growth));
                fs::rename(temporary_path, path).unwrap();
            }
            CopyToOtherFile => write_file(other_path, &old_bytes),
            Swap => {
                fs::create_dir_all(other_path.parent().unwrap()).unwrap();
                for (from, to) in [(&**path, &**temporary_path), (other_path, path), (temporary_path, other_path)] {
                    let _ = fs::rename(from, to);
                }
            }
            ClearCache => drop(self.create_cache().clear().unwrap()),
        }
    }

    fn generate_lines(&mut self, line_count: usize) -> Vec<u8> {
        generate_transcript(self.generate_line, &mut self.rng, line_count)
    }

    fn generate_bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            bytes.extend(self.generate_lines(1));
        }
        bytes.truncate(length);
        bytes
    }

    /// Returns once a write would get a later ctime than any transcript has. Recent kernels ensure that at once.
    fn wait_for_clock_tick(&self) {
        let get_ctime = |path: &PathBuf| path.metadata().map(|file| (file.ctime(), file.ctime_nsec())).ok();
        let Some(latest_ctime) = self.paths.iter().filter_map(get_ctime).max() else { return };
        let probe_path = self.join_path("probe");
        while get_ctime(&probe_path) <= Some(latest_ctime) {
            append_file(&probe_path, ".");
        }
    }
}
