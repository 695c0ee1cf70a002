//! A home directory with transcripts of one format.

use std::cmp::Reverse;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::settings::{KEEPS_FLEETS, SCRATCH_DIRECTORY};

/// What the benchmark needs to know of a transcript format.
pub struct Format {
    /// The value of `--source`.
    pub source_name: &'static str,
    /// The directory that contains the transcripts, relative to the home directory.
    pub root: &'static str,
    /// The file name of every transcript, if each session is a directory.
    pub transcript_name: Option<&'static str>,
    /// The variable that must name `root` for ccusage.
    pub ccusage_variable: Option<&'static str>,
    /// Returns a line that reports a new call at the current time.
    pub format_call: fn() -> String,
}

/// Dropping it removes the directory, unless `BENCH_KEEP` is set.
pub struct Fleet {
    pub format: &'static Format,
    pub home_directory: PathBuf,
    /// Largest first.
    pub transcripts: Vec<PathBuf>,
    _directory_guard: TempDir,
}

impl Fleet {
    /// Calls `write_files` with the root of a new home directory. It must return the paths of the transcripts.
    pub fn create(
        title: &str,
        format: &'static Format,
        write_files: impl FnOnce(&Path) -> Result<Vec<PathBuf>>,
    ) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix(&format!("{}-", format.source_name))
            .disable_cleanup(*KEEPS_FLEETS)
            .tempdir_in(SCRATCH_DIRECTORY)?;
        let home_directory = directory.path().canonicalize()?;
        let mut transcripts = write_files(&home_directory.join(format.root))?;
        transcripts.sort_by_cached_key(|path| Reverse(get_file_size(path)));
        // Writeback would otherwise take a core from the trials.
        rustix::fs::sync();

        let byte_count: u64 = transcripts.iter().map(|path| get_file_size(path)).sum();
        println!("{title}: {} files, {:.3} GB", transcripts.len(), byte_count as f64 / 1e9);
        if *KEEPS_FLEETS {
            println!("kept in {}", home_directory.display());
        }
        Ok(Self { format, home_directory, transcripts, _directory_guard: directory })
    }

    pub fn get_root(&self) -> PathBuf {
        self.home_directory.join(self.format.root)
    }

    /// Returns the transcript of median size.
    pub fn get_median_transcript(&self) -> &Path {
        &self.transcripts[self.transcripts.len() / 2]
    }

    pub fn append_call(&self, transcript: &Path) -> Result<()> {
        append_line(transcript, &(self.format.format_call)())
    }
}

/// Appends `line` and a newline in one write.
pub fn append_line(path: &Path, line: &str) -> Result<()> {
    Ok(OpenOptions::new().append(true).open(path)?.write_all(format!("{line}\n").as_bytes())?)
}

pub fn get_file_size(path: &Path) -> u64 {
    path.metadata().unwrap_or_else(|error| panic!("{}: {error}", path.display())).len()
}
