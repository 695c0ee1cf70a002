//! What is stored about one transcript and one fold.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::calls::CallChunks;
use super::file::{FileStat, Observation, open_file};
use super::fold::Outline;
use super::hash::{hash_bytes, hash_with_seed};
use super::reader::{BlockTable, compute_range_checksum};

/// A fold's state at an offset in a file, with the values needed to validate it later.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// Just past the last newline folded. For a compressed file, its size on disk.
    pub offset: u64,
    pub version: i64,
    /// The mark that `Fold::prune` returned.
    pub pruned: Option<i64>,
    /// Taken before the bytes were read.
    pub stat: FileStat,
    /// A hash of `stat` and `body`, which verification alone does not change.
    pub revision: u64,
    pub verification: VerificationState,
    pub outline: Outline,
    /// The checksum of the bytes from `offset` to `stat.size`, if there are any. The output tables can hold their text.
    pub last_line_checksum: Option<u64>,
    /// Why a compressed file could not be decompressed to its end.
    pub decompression_error: Option<String>,
    /// `None` if the row was loaded without it.
    pub body: Option<Arc<CheckpointBody>>,
}

/// The part of a checkpoint that an unchanged transcript does not need.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct CheckpointBody {
    pub model: Option<String>,
    /// The state at `offset`, as JSON.
    pub fold: Vec<u8>,
    /// The [`BlockTable`] of the bytes that were folded, encoded by postcard.
    pub blocks: Vec<u8>,
    pub calls: CallChunks,
    /// Why and when the file was last read from its first byte.
    pub full_scan_reason: String,
    pub full_scan_at: String,
}

/// How far the verification of a checkpoint's blocks has advanced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerificationState {
    /// The hash of the `stat` for which `remaining_blocks` was counted. `None` if that `stat` was racy.
    pub stat_hash: Option<u64>,
    pub remaining_blocks: u64,
    /// The block before this one is verified next. It is counted among those between the first and the last.
    pub cursor: u64,
}

/// A checkpoint as it was loaded, from the store or from the write-back cache.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub checkpoint: Checkpoint,
    /// Whether its checksums match, and each column has the right type.
    pub is_intact: bool,
    /// The `checksum` column of the stored row, which a commit compares. `None` if there is no stored row.
    pub stored_checksum: Option<i64>,
    /// The global keys of its calls, if it was loaded without its body.
    pub call_keys: Vec<u64>,
}

impl Checkpoint {
    /// Whether it covers every byte of the file that `stat` describes, and all of its blocks are verified.
    pub fn is_current(&self, stat: &FileStat) -> bool {
        self.stat == *stat && self.offset == stat.size && self.verification.is_complete(stat)
    }

    /// Whether the file at `path`, now at `stat`, no longer has the unterminated last line that it had.
    pub fn is_last_line_modified(&self, path: &Path, stat: &FileStat) -> io::Result<bool> {
        Ok(self.offset < self.stat.size
            && !self.verification.is_complete(stat)
            && compute_range_checksum(&open_file(path)?, self.offset..self.stat.size)? != self.last_line_checksum)
    }

    /// Sets `stat`, and the `revision` that depends on it.
    pub fn set_stat(&mut self, stat: FileStat) {
        self.stat = stat;
        self.revision = stat.compute_hash();
        if let Some(body) = &self.body {
            let seed = self.revision ^ body.calls.compute_sealed_checksum() ^ self.version.cast_unsigned();
            let parts = [&body.fold, &body.blocks, &body.calls.last];
            self.revision = parts.into_iter().fold(seed, |hash, part| hash_with_seed(part, hash));
        }
    }

    /// Returns `None` if the body is not loaded, or does not decode.
    pub fn decode_blocks(&self) -> Option<BlockTable> {
        postcard::from_bytes(self.get_encoded_blocks()?).ok()
    }

    pub fn get_encoded_blocks(&self) -> Option<&[u8]> {
        Some(&self.body.as_ref()?.blocks)
    }
}

impl VerificationState {
    /// Returns the state after a read from the first byte, which verifies every block.
    pub fn from_full_read(Observation { stat, is_racy }: Observation) -> Self {
        Self { stat_hash: (!is_racy).then(|| stat.compute_hash()), remaining_blocks: 0, cursor: 0 }
    }

    /// Whether every block has been verified since the file got the status `stat`.
    pub fn is_complete(&self, stat: &FileStat) -> bool {
        self.remaining_blocks == 0 && self.stat_hash == Some(stat.compute_hash())
    }
}

/// Returns the number under which other tables refer to the checkpoint with this `kind` and `key`.
pub(crate) fn compute_transcript_id(kind: &str, key: &OsStr) -> i64 {
    hash_with_seed(key.as_encoded_bytes(), hash_bytes(kind.as_bytes())).cast_signed()
}

/// Converts a failure to encode a part of a checkpoint of the fold `kind`.
pub(super) fn describe_encoding_error(kind: &str, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the state of the fold `{kind}` cannot be encoded: {cause}"))
}
