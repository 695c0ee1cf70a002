//! `Cache::find_line_offset`.

use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::time::Duration;

use construct_cache::Cache;

use super::LastLine;
use crate::support::{Home, append_file, get_seeds};

const BLOCK_BYTES: u32 = 64;

fn create_cache(home: &Home) -> Cache {
    Cache::new(home.get_database_path())
        .with_block_size(NonZero::new(BLOCK_BYTES).unwrap())
        .with_clock_tick(Duration::ZERO)
}

#[track_caller]
fn assert_every_offset(cache: &Cache, path: &Path, seed: u64) {
    let bytes = fs::read(path).unwrap();
    let mut expected_offsets = Vec::new();
    let mut offset = 0;
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let text = line.strip_prefix("\u{feff}".as_bytes()).filter(|_| offset == 0).unwrap_or(line);
        expected_offsets.extend((!text.trim_ascii().is_empty()).then_some(Some(offset)));
        offset += line.len() as u64;
    }
    expected_offsets.extend([None, None]);
    let offsets: Vec<_> =
        (0..expected_offsets.len() as u64).map(|index| cache.find_line_offset(path, index).unwrap()).collect();
    assert_eq!(offsets, expected_offsets, "seed {seed}");
}

#[test]
fn every_line_is_found_with_any_checkpoint_or_none() {
    for seed in get_seeds(40) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut generate_text = |piece_count| -> String {
            let pieces = ["\n", "\n", "\r\n", " ", "x", "line\n", &"y".repeat(63), &"z".repeat(150), &" ".repeat(70)];
            (0..piece_count).map(|_| pieces[rng.usize(..pieces.len())]).collect()
        };
        let home = Home::new();
        let mut cache = create_cache(&home);
        let paths =
            [home.write_file("log", if seed % 2 == 0 { "\u{feff}" } else { "" }.to_owned() + &generate_text(seed))];
        assert_every_offset(&cache, &paths[0], seed);
        for _ in 0..2 {
            cache.scan(&LastLine, &paths);
            assert_every_offset(&cache, &paths[0], seed);
            append_file(&paths[0], generate_text(9));
            assert_every_offset(&cache, &paths[0], seed);
        }
        cache.scan(&LastLine, &paths);
        fs::write(&paths[0], fs::read_to_string(&paths[0]).unwrap().replacen('\n', "x", 1)).unwrap();
        assert_every_offset(&cache, &paths[0], seed);
        fs::write(&paths[0], generate_text(99)).unwrap();
        assert_every_offset(&cache, &paths[0], seed);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_late_line_costs_one_block() {
    let count_bytes_read = || -> u64 {
        let counters = fs::read_to_string("/proc/thread-self/io").unwrap();
        counters.split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let home = Home::new();
    let paths = [home.write_file("log", ("x".repeat(99) + "\n").repeat(200_000))];
    let mut cache = Cache::new(home.get_database_path());
    cache.scan(&LastLine, &paths);
    append_file(&paths[0], "more\n");
    let bytes_before = count_bytes_read();
    assert_eq!(cache.find_line_offset(&paths[0], 190_000).unwrap(), Some(19_000_000));
    assert!(count_bytes_read() - bytes_before < 1_300_000);
}

#[test]
fn a_missing_file_has_no_lines_and_a_compressed_one_is_an_error() {
    let home = Home::new();
    let cache = create_cache(&home);
    assert_eq!(cache.find_line_offset(home.join_path("missing"), 0).unwrap(), None);
    let error = cache.find_line_offset(home.write_file("log.zst", ""), 0).unwrap_err();
    assert!(error.to_string().contains("log.zst: a line in a compressed file has no byte offset"), "{error}");
}
