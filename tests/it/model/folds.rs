//! Each fold's resumed state and call reports equal those of a full scan, and those of parsing every line.

use std::fs;

use construct_cache::cache::{Reason, Report, Scan, Transcripts};
use construct_cache::formats::Window;
use construct_cache::formats::claude::Claude;
use construct_cache::formats::codex::Codex;
use construct_cache::formats::construct::Construct;
use construct_cache::formats::gemini::Gemini;
use construct_cache::formats::pi::Pi;
use construct_cache::{Cache, Fold};
use jiff::{SignedDuration, Timestamp};

use super::script::Script;
use crate::support::random::{self, LineGenerator};
use crate::support::{NOW, get_seeds, plain};

const STEP_COUNT: usize = 10;

#[test]
fn construct_resumes_to_the_result_of_a_full_scan() {
    run_scripts(random::generate_construct_line, Construct::new);
}

#[test]
fn claude_resumes_to_the_result_of_a_full_scan() {
    run_scripts(random::generate_claude_line, |_| Claude);
}

#[test]
fn codex_resumes_to_the_result_of_a_full_scan() {
    run_scripts(random::generate_codex_line, |_| Codex);
}

#[test]
fn pi_resumes_to_the_result_of_a_full_scan() {
    run_scripts(random::generate_pi_line, |_| Pi);
}

#[test]
fn gemini_resumes_to_the_result_of_a_full_scan() {
    run_scripts(random::generate_gemini_line, |_| Gemini);
}

fn run_scripts<F: Fold>(generate_line: LineGenerator, create_fold: impl Fn(Window) -> F) {
    let seeds = get_seeds(100);
    let resume_count: usize = seeds.clone().map(|seed| run_script(seed, generate_line, &create_fold)).sum();
    assert!(resume_count as u64 > seeds.end, "a cache that never resumes would pass");
}

/// Returns how many transcripts were resumed.
fn run_script<F: Fold>(seed: u64, generate_line: LineGenerator, create_fold: impl Fn(Window) -> F) -> usize {
    let mut script = Script::new(seed, generate_line, &["a.jsonl", "b.jsonl"]);
    let paths = script.paths.clone();
    let transcripts = Transcripts { paths: &paths, roots: &[] };
    let mut cache = script.create_cache();
    let mut clock: Timestamp = NOW.parse().unwrap();
    let mut window = Window::with_clock(clock, Window::DEFAULT_LENGTH, clock);
    let mut resume_count = 0;
    for _ in 0..STEP_COUNT {
        let hours = SignedDuration::from_hours(script.rng.i64(-40..40));
        match script.rng.u8(..16) {
            0 => cache = script.create_cache(),
            1 => clock += hours,
            2 => window = Window::with_clock(clock + hours, Window::DEFAULT_LENGTH, clock),
            3 => window = Window::with_clock(clock, hours.abs() * 2, clock),
            _ => {}
        }
        let fold = create_fold(window);
        let mut check_report = |report: Report, script: &Script| {
            assert_eq!(report.warnings, [], "{}", script.log);
            assert!(report.full.iter().all(|(_, reason)| *reason != Reason::Damaged), "{}", script.log);
            resume_count += report.tail;
            report.bytes_verified
        };

        // Another process reads before the step, and commits before or after this one.
        let mut other_cache = script.create_cache();
        let mut other_scan = (script.rng.u8(..4) == 0).then(|| other_cache.begin());
        if let Some(other_scan) = &mut other_scan {
            script.apply_step();
            other_scan.refresh(&fold, transcripts);
        }
        script.apply_step();
        if script.rng.bool() {
            let mut scan = cache.begin();
            scan.refresh(&fold, transcripts);
            other_scan.take_if(|_| script.rng.bool()).map(|scan| check_report(scan.commit(), &script));
            check_report(finish_scan(scan, script.rng.bool()), &script);
        }
        other_scan.map(|scan| check_report(scan.commit(), &script));
        // The next step then comes in the middle of a verification.
        if script.rng.u8(..4) == 0 {
            continue;
        }

        let should_commit = script.rng.u8(..4) > 0;
        script.finish_verification(|| {
            let mut scan = cache.begin();
            scan.refresh(&fold, transcripts);
            check_report(finish_scan(scan, should_commit), &script)
        });
        let mut scan = cache.begin();
        let resumed_results = scan.fold_with_calls(&fold, transcripts);
        check_report(finish_scan(scan, should_commit), &script);
        let full_results = Cache::in_memory().begin().fold_with_calls(&fold, transcripts);
        for ((resumed, full), path) in resumed_results.into_iter().zip(full_results).zip(&paths) {
            let (state, reports) = resumed.unwrap();
            let full_state = full.unwrap().0;
            assert_eq!(
                serde_json::to_string(&state).unwrap(),
                serde_json::to_string(&full_state).unwrap(),
                "{}",
                script.log
            );
            let expected = plain::fold_lines_with_calls(&fold, &fs::read(path).unwrap_or_default());
            assert_eq!((plain::to_comparable_json(&state), reports), expected, "{}", script.log);
        }
    }
    resume_count
}

fn finish_scan(scan: Scan<'_>, should_commit: bool) -> Report {
    if should_commit { scan.commit() } else { scan.defer() }
}
