//! Each command, library call and socket method, against listing the sessions and calling `stat` on each.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use construct_cache::Cache;
use construct_cache::cache::Transcripts;
use construct_cache::fleet::{AnySource, Query, SessionIndex, SourceConfig};
use construct_cache::formats::construct::{Construct, ConstructSource};
use construct_cache::usage::PriceTable;

use crate::baselines::Baseline;
use crate::daemon::Daemon;
use crate::fleets::construct::{self, Workload};
use crate::fleets::{Fleet, FleetSize, append_line, claude, codex};
use crate::home::Home;
use crate::measure::time_call;
use crate::program::Program;
use crate::report::{self, Row, Target};

const BYTES_PER_SESSION: u64 = 20_000;
const MEDIUM_SESSION_COUNT: u64 = 340;
const LARGE_SESSION_COUNT: u64 = 34_000;
/// The time without changes before each notification is timed.
const IDLE_INTERVAL: Duration = Duration::from_millis(500);

/// The notification latency at [`MEDIUM_SESSION_COUNT`], if that group has run.
static MEDIUM_FLEET_LATENCY: OnceLock<Duration> = OnceLock::new();

pub fn measure_interfaces(session_count: u64) -> Result<()> {
    let size = FleetSize::new(session_count, session_count * BYTES_PER_SESSION);
    measure_construct_fleet(size, session_count)?;

    let fleet = Fleet::create("short Claude Code sessions", &claude::FORMAT, |root| claude::write_fleet(root, size))?;
    Home::new(fleet)?.compare_status_line(None)?;

    let fleet = Fleet::create("short Codex sessions", &codex::FORMAT, |root| codex::write_fleet(root, size))?;
    let home = Home::new(fleet)?;
    home.compare_unchanged("limits", &Baseline::list_and_stat(&home.fleet), None)
}

fn measure_construct_fleet(size: FleetSize, session_count: u64) -> Result<()> {
    let home = Home::new(construct::create_fleet("short construct sessions", Workload::Chat, size)?)?;
    let baseline = Baseline::list_and_stat(&home.fleet);
    measure_commands(&home, &baseline, session_count)?;
    measure_library(&home, &baseline)?;
    for program in home.iter_programs() {
        measure_socket(&home.fleet, program, &baseline, session_count)?;
    }
    home.print_sizes("list --json")
}

fn get_large_fleet_target(session_count: u64, ratio: f64) -> Target {
    (session_count == LARGE_SESSION_COUNT).then_some(ratio)
}

fn measure_commands(home: &Home, baseline: &Baseline<'_>, session_count: u64) -> Result<()> {
    let scan_target = get_large_fleet_target(session_count, 1.25);
    home.compare_unchanged("scan", baseline, scan_target.or((session_count == MEDIUM_SESSION_COUNT).then_some(1.9)))?;
    home.compare_unchanged("list", baseline, get_large_fleet_target(session_count, 4.0))?;
    home.compare_unchanged("list --limit 20", baseline, get_large_fleet_target(session_count, 1.6))?;
    let show_arguments = format!("show {}", construct::get_session_id(&home.fleet.transcripts[0]));
    home.compare_programs("no change: show ID", baseline, None, |program| program.time_command(&show_arguments))?;
    for arguments in [
        "list --json",
        "list --csv",
        "list --sort cost --limit 20",
        "list --search cargo --since 7d",
        "usage",
        "usage --by day",
        "usage --by day,model --since 7d",
        "usage --by hour",
        "usage --by session",
        "cache status",
        "cache verify",
    ] {
        home.compare_unchanged(arguments, baseline, None)?;
    }
    home.compare_after_append("scan", baseline, None)?;
    home.compare_programs("cache clear", baseline, None, |program| {
        program.time_command("scan")?;
        program.time_command("cache clear")
    })?;
    home.compare_first_run("scan", baseline, None)
}

fn measure_library(home: &Home, baseline: &Baseline<'_>) -> Result<()> {
    let compare = |name: &str, run_trial: &dyn Fn() -> Result<Duration>| {
        baseline.compare_trial(Row::new(&format!("library: {name}"), None), run_trial)
    };
    let open_cache = || Cache::new(home.program.get_database_path());
    let paths = &home.fleet.transcripts;
    compare("Cache::scan", &|| time_call(|| Ok(open_cache().scan(&Construct::default(), paths))))?;
    compare("Scan::refresh", &|| {
        time_call(|| {
            let mut cache = open_cache();
            let mut scan = cache.begin();
            scan.refresh(&Construct::default(), Transcripts { paths, roots: &[] });
            Ok(scan.commit())
        })
    })?;
    let changed_path = home.fleet.get_median_transcript();
    compare("Cache::remove", &|| {
        let mut cache = open_cache();
        let duration = time_call(|| Ok(cache.remove(changed_path)?));
        cache.scan(&Construct::default(), &[changed_path.to_owned()]);
        duration
    })?;

    let query = Query::default();
    let load_index = || {
        let source = SourceConfig::with_roots(AnySource::new(ConstructSource), vec![home.fleet.get_root()]);
        let mut index = SessionIndex::new(open_cache(), vec![source]).with_pricer(Arc::new(PriceTable::new()));
        index.refresh_all(&query);
        ensure!(index.iter_sessions().count() == paths.len(), "the index did not load {} sessions", paths.len());
        Ok(index)
    };
    compare("new SessionIndex, refresh_all", &|| time_call(load_index))?;
    let index = RefCell::new(load_index()?);
    compare("refresh_all, no change", &|| time_call(|| Ok(index.borrow_mut().refresh_all(&query))))?;
    compare("refresh_paths, after an append", &|| {
        home.fleet.append_call(changed_path)?;
        time_call(|| Ok(index.borrow_mut().refresh_paths(&[changed_path.to_owned()], &query)))
    })?;
    Ok(())
}

fn measure_socket(fleet: &Fleet, program: &Program, baseline: &Baseline<'_>, session_count: u64) -> Result<()> {
    let daemon = Daemon::start(program)?;
    baseline.compare_trial(program.build_row("daemon start", None), || {
        daemon.time_action("stop")?;
        daemon.time_action("start")
    })?;

    let client = RefCell::new(daemon.connect_client()?);
    let time_request = |method| client.borrow_mut().time_request(method);
    let list_target = get_large_fleet_target(session_count, 3.0);
    for (method, target) in [("ping", None), ("session.list", list_target), ("usage.token_history", None)] {
        baseline.compare_trial(program.build_row(&format!("socket: {method}"), target), || time_request(method))?;
    }
    baseline.compare_trial(program.build_row("socket: subscribe.events", None), || {
        time_request("unsubscribe.events")?;
        time_request("subscribe.events")
    })?;

    let name = "socket: from a write to its notification";
    let latency =
        baseline.compare_trial(program.build_row(name, get_large_fleet_target(session_count, 0.25)), || {
            // The message identifies the notification of this write.
            let message = format!("message {}", fastrand::u64(..));
            let lines = [(fleet.format.format_call)(), construct::format_user_message(&message)].join("\n");
            thread::sleep(IDLE_INTERVAL);
            time_call(|| {
                append_line(fleet.get_median_transcript(), &lines)?;
                client.borrow_mut().wait_for_text(&message)
            })
        })?;
    match (session_count, MEDIUM_FLEET_LATENCY.get()) {
        _ if program.is_other_binary => {}
        (MEDIUM_SESSION_COUNT, _) => _ = MEDIUM_FLEET_LATENCY.set(latency),
        // The latency must not grow with the fleet. The target allows for noise.
        (LARGE_SESSION_COUNT, Some(&medium_latency)) => {
            report::print_ratio(Row::new(name, Some(1.25)), latency, "at 340 sessions", medium_latency);
        }
        _ => {}
    }
    if cfg!(target_os = "linux") {
        report::print_size(program.build_row("peak memory: daemon", None), daemon.read_peak_memory()?);
    }
    Ok(())
}
