//! Fleets of renumbered copies of real transcripts.
//!
//! Each copy has its own ids, times and input counts, so that no program deduplicates calls across copies. Within a
//! copy, equal values stay equal. Values are replaced in the text, which keeps each writer's spacing and key order.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use construct_cache::cache::hash_with_seed;
use jiff::{SignedDuration, Timestamp};

use super::fleet::get_file_size;
use super::writer::create_file;
use crate::parallel::map_items;

const CODEX_NAME_PREFIX: &str = "rollout-2027-01-04T10-00-00-";
const PROJECT_COUNT: u64 = 20;
/// Each copy is this much older than the one before it.
const TIME_SHIFT_SECONDS: i64 = 3661;

/// Fills `root` with about `byte_count` bytes of copies of the files that are below a `projects` in `directory`.
pub fn copy_claude_transcripts(directory: &Path, root: &Path, byte_count: u64) -> Result<Vec<PathBuf>> {
    write_copies(directory, byte_count, |path, copy_index| {
        let (_, relative_path) = path.to_str()?.rsplit_once("/projects/")?;
        let (project, session) = relative_path.strip_suffix(".jsonl")?.split_once('/')?;
        let renumber_name = |name| if name == "subagents" { String::from(name) } else { renumber_id(name, copy_index) };
        let session = Vec::from_iter(session.split('/').map(renumber_name)).join("/");
        Some(root.join(format!("{project}-{}/{session}.jsonl", copy_index % PROJECT_COUNT)))
    })
}

/// Fills `root` with about `byte_count` bytes of copies of the `rollout-*.jsonl` files below `directory`.
pub fn copy_codex_transcripts(directory: &Path, root: &Path, byte_count: u64) -> Result<Vec<PathBuf>> {
    write_copies(directory, byte_count, |path, copy_index| {
        let stem = path.file_name()?.to_str()?.strip_suffix(".jsonl").filter(|stem| stem.starts_with("rollout-"))?;
        let (prefix, id) = stem.split_at_checked(CODEX_NAME_PREFIX.len())?;
        Some(root.join(format!("2026/12/{:02}/{prefix}{}.jsonl", copy_index % 28 + 1, renumber_id(id, copy_index))))
    })
}

/// `build_path` returns the path of a copy of a file, or `None` if the file is not a transcript of this format.
fn write_copies(
    directory: &Path,
    byte_count: u64,
    build_path: impl Fn(&Path, u64) -> Option<PathBuf> + Sync,
) -> Result<Vec<PathBuf>> {
    let mut originals = list_files(directory)?;
    originals.retain(|path| build_path(path, 0).is_some());
    let original_bytes: u64 = originals.iter().map(|path| get_file_size(path)).sum();
    ensure!(original_bytes > 0, "{} contains no transcript of this format", directory.display());
    let copy_count = byte_count.div_ceil(original_bytes);

    let copies = (0..copy_count).flat_map(|copy_index| originals.iter().map(move |original| (original, copy_index)));
    let write_copy = |(original, copy_index): (&PathBuf, u64)| {
        let path = build_path(original, copy_index).context("a transcript has no path for its copy")?;
        let text = renumber_text(&String::from_utf8_lossy(&fs::read(original)?), copy_index);
        create_file(&path)?.write_all(text.as_bytes())?;
        Ok(path)
    };
    map_items(Vec::from_iter(copies), 1, write_copy).into_iter().collect()
}

fn list_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            paths.extend(list_files(&entry.path())?);
        } else {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

fn renumber_text(text: &str, copy_index: u64) -> String {
    let mut copy = String::with_capacity(text.len() * 101 / 100);
    let mut key = "";
    // Each part starts with the value of `key`, and ends with the next key. A key inside a string ends in a backslash.
    for part in text.split_inclusive("\":") {
        let value_and_rest = part.trim_start_matches([' ', '"']);
        let value_length = value_and_rest.find(['"', ',', '}']).unwrap_or(0);
        let (value, rest) = value_and_rest.split_at(value_length);
        let prefix = &part[..part.len() - value_and_rest.len()];
        match renumber_value(key, value, prefix.ends_with('"'), copy_index) {
            Some(value) => copy.extend([prefix, &value, rest]),
            None => copy.push_str(part),
        }
        key = part.rsplit('"').nth(1).unwrap_or_default();
    }
    copy
}

/// Returns the replacement for the `value` of `key`, if it has one.
fn renumber_value(key: &str, value: &str, is_string: bool, copy_index: u64) -> Option<String> {
    match key {
        "timestamp" => {
            let at =
                value.parse::<Timestamp>().ok()? - SignedDuration::from_secs(TIME_SHIFT_SECONDS * copy_index as i64);
            let precision = value.split_once('.').map_or(0, |(_, fraction)| fraction.len() - 1);
            Some(format!("{at:.precision$}"))
        }
        "input_tokens" | "total_tokens" => {
            value.parse::<u64>().ok().filter(|&count| count > 0).map(|count| (count + copy_index).to_string())
        }
        "id"
        | "uuid"
        | "parentUuid"
        | "sessionId"
        | "requestId"
        | "session_id"
        | "response_id"
        | "forked_from_id"
        | "parent_thread_id"
        | "compaction_response_id" => {
            (is_string && !value.is_empty() && !value.contains('\\')).then(|| renumber_id(value, copy_index))
        }
        _ => None,
    }
}

/// Replaces the last 8 bytes of `id` with a hash, which keeps its prefix and the format of a UUID.
fn renumber_id(id: &str, copy_index: u64) -> String {
    let prefix = &id[..id.floor_char_boundary(id.len().saturating_sub(8))];
    format!("{prefix}{:08x}", hash_with_seed(id.as_bytes(), copy_index) as u32)
}
