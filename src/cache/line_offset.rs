//! Finds a line's offset through the blocks of any checkpoint of its file.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::checkpoint::Checkpoint;
use super::file::{FileStat, FileStatus, is_compressed, observe_file, open_file, resolve_key};
use super::reader::{BlockTable, LinePosition, find_line_from, find_line_in_block};
use super::resume::BLOCKS_PER_SCAN;
use super::write_back::WriteBackCache;

pub(super) fn find_line_offset(cache: &WriteBackCache, path: &Path, line_index: u64) -> io::Result<Option<u64>> {
    if is_compressed(path) {
        return Err(io::Error::new(ErrorKind::Unsupported, "a line in a compressed file has no byte offset"));
    }
    // The checkpoints are loaded first, so that none is newer than the `stat`.
    let checkpoints = load_checkpoints(cache, path);
    let stat = match observe_file(path, None) {
        FileStatus::Regular(observation) => observation.stat,
        FileStatus::Missing => return Ok(None),
        FileStatus::Irregular(error) | FileStatus::Unknown(error) => return Err(error),
    };
    let file = open_file(path)?;
    for checkpoint in checkpoints {
        if let Some(mut blocks) = checkpoint.decode_blocks()
            && is_prefix_valid(&file, &stat, &checkpoint, &mut blocks, line_index)?
            && let Some(offset) = find_line_in_block(&file, &blocks, line_index)?
        {
            return Ok(offset);
        }
    }
    find_line_from(&file, LinePosition::default(), line_index)
}

/// Returns the file's checkpoints of every kind, the longest first. A store that fails has none.
fn load_checkpoints(cache: &WriteBackCache, path: &Path) -> Vec<Checkpoint> {
    let key = resolve_key(path).into_os_string();
    let mut checkpoints: Vec<_> = cache.iter_staged_checkpoints(&key).cloned().collect();
    if let Some(store) = &cache.store {
        let rows = store.run_read_transaction(|snapshot| snapshot.load_intact_rows(Some(&key))).ok().flatten();
        store.close_read_connection();
        checkpoints.extend(rows.into_iter().flatten().map(|(_, _, row)| row.checkpoint));
    }
    checkpoints.sort_by_key(|checkpoint| std::cmp::Reverse(checkpoint.offset));
    checkpoints
}

/// Whether the blocks before that of `line_index` can be trusted, to the same standard as in a scan.
fn is_prefix_valid(
    file: &File,
    stat: &FileStat,
    checkpoint: &Checkpoint,
    blocks: &mut BlockTable,
    line_index: u64,
) -> io::Result<bool> {
    if checkpoint.verification.is_complete(stat) {
        return Ok(true);
    }
    if blocks.get_block_count() > BLOCKS_PER_SCAN {
        return Ok(!stat.is_modified_since(&checkpoint.stat));
    }
    let (_, block_index) = blocks.find_preceding_position(line_index);
    blocks.matches_file(file, &Vec::from_iter(0..block_index), &mut 0)
}
