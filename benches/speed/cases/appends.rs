//! The cost of a small change to a large transcript or fleet.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use construct_cache::Cache;
use construct_cache::formats::construct::Construct;

use super::{GB, MB};
use crate::baselines::Baseline;
use crate::daemon::Daemon;
use crate::fleets::construct::{self, Workload};
use crate::fleets::{Fleet, FleetSize, append_line, claude};
use crate::home::Home;
use crate::measure::{Trial, measure_io, time_call};
use crate::report::{self, Row, Target, Unit};
use crate::settings::scale_count;

const COST_LINE_BYTES: u64 = 171;
const LINE_LOOKUP_COUNT: u64 = 16;
/// Two of the daemon's periodic saves fall within this many appends.
const LOAD_APPEND_COUNT: u64 = 100;
const LOAD_APPEND_INTERVAL: Duration = Duration::from_millis(200);

pub fn measure_long_transcript() -> Result<()> {
    let create_home = |title, byte_count| {
        Home::new(construct::create_fleet(title, Workload::Terminal, FleetSize::new(1, byte_count))?)
    };
    let short_home = create_home("a short transcript of terminal output", MB)?;
    let home = create_home("a long transcript of terminal output", GB)?;
    home.compare_first_run("scan", &Baseline::count_lines(&home.fleet), Some(1.5))?;

    // The time must not grow with the file. The target allows for noise.
    let baseline = Baseline { name: "the short transcript", trial: build_line_lookup_trial(&short_home)? };
    baseline.compare_trials([(Row::new("library: find_line_offset", Some(1.25)), build_line_lookup_trial(&home)?)])?;

    print_append_io(&home, "bytes read", "rchar", Unit::Mebibytes, Some(9.0))?;
    home.compare_after_append("scan", &Baseline::count_lines(&home.fleet), None)
}

pub fn measure_long_session() -> Result<()> {
    let call_count = scale_count(100_000);
    let title = format!("a Claude Code session of {call_count} calls");
    let home = Home::new(Fleet::create(&title, &claude::FORMAT, |root| claude::write_long_session(root, call_count))?)?;
    print_append_io(&home, "bytes written", "wchar", Unit::Kilobytes, Some(256.0))?;
    let baseline = Baseline::count_lines(&home.fleet);
    home.compare_after_append("scan", &baseline, None)?;
    home.compare_unchanged("usage --by day", &baseline, None)?;
    home.print_sizes("usage --by day")
}

pub fn measure_full_window() -> Result<()> {
    let size = FleetSize::new(1, 500_000 * COST_LINE_BYTES);
    let home = Home::new(construct::create_fleet("500,000 samples in the window", Workload::Samples, size)?)?;
    let baseline = Baseline::count_lines(&home.fleet);
    home.compare_first_run("scan", &baseline, None)?;
    for arguments in ["scan", "list --json", "usage", "usage --json"] {
        home.compare_unchanged(arguments, &baseline, None)?;
    }
    home.compare_after_append("scan", &baseline, None)?;
    home.print_sizes("usage --json")
}

pub fn measure_daemon_load() -> Result<()> {
    if !cfg!(target_os = "linux") {
        return Ok(());
    }
    let size = FleetSize::new(10_000, 500 * MB);
    let home = Home::new(Fleet::create("Claude Code", &claude::FORMAT, |root| claude::write_fleet(root, size))?)?;
    for program in home.iter_programs() {
        let daemon = Daemon::start(program)?;
        let mut client = daemon.connect_client()?;
        client.time_request("subscribe.events")?;
        let initial_cpu_time = daemon.read_cpu_time()?;
        let start = Instant::now();
        let append_count = scale_count(LOAD_APPEND_COUNT) as usize;
        let active_transcripts = home.fleet.transcripts.iter().step_by(home.fleet.transcripts.len().div_ceil(5));
        // The subscriber reads until the notification of the last append.
        let last_message = format!("message {}", fastrand::u64(..));
        let last_line = claude::format_user_message(&last_message);
        let subscriber = thread::spawn(move || client.wait_for_text(&last_message));
        for path in active_transcripts.cycle().take(append_count) {
            home.fleet.append_call(path)?;
            thread::sleep(LOAD_APPEND_INTERVAL);
        }
        append_line(&home.fleet.transcripts[0], &last_line)?;
        subscriber.join().expect("the subscriber thread panicked")?;

        let load = (daemon.read_cpu_time()? - initial_cpu_time).div_duration_f64(start.elapsed());
        let row = program.build_row("daemon CPU: 5 appends a second, 1 subscriber", Some(5.0));
        report::print_amount(row, load, Unit::Percent);
        report::print_size(program.build_row("peak memory: daemon", None), daemon.read_peak_memory()?);
    }
    Ok(())
}

/// Returns a trial whose result is the mean time to find one of several lines that are spread over the transcript.
fn build_line_lookup_trial(home: &Home) -> Result<Trial<'_>> {
    let mut cache = Cache::new(home.program.get_database_path());
    let line_count = cache.scan(&Construct::default(), &home.fleet.transcripts).0.remove(0)?.summary.seq;
    Ok(Box::new(move || {
        let find_line = |index| {
            let line_index = (2 * index + 1) * line_count / (2 * LINE_LOOKUP_COUNT);
            let offset = cache.find_line_offset(&home.fleet.transcripts[0], line_index)?;
            offset.map(drop).with_context(|| format!("line {line_index} of {line_count} was not found"))
        };
        Ok(time_call(|| (0..LINE_LOOKUP_COUNT).try_for_each(find_line))? / LINE_LOOKUP_COUNT as u32)
    }))
}

/// Prints the most that `scan` adds to the I/O `counter` after one appended call, over several appends.
fn print_append_io(home: &Home, name: &str, counter: &str, unit: Unit, target: Target) -> Result<()> {
    for program in home.iter_programs().filter(|_| cfg!(target_os = "linux")) {
        program.time_command("scan")?;
        let mut max_byte_count = 0;
        for _ in 0..5 {
            home.fleet.append_call(home.fleet.get_median_transcript())?;
            max_byte_count = max_byte_count.max(measure_io(program.build_command("scan"), counter)?);
        }
        let row = program.build_row(&format!("after an append: scan, {name}"), target);
        report::print_amount(row, max_byte_count as f64, unit);
    }
    Ok(())
}
