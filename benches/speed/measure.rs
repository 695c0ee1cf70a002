//! Measures elapsed time, peak memory and I/O.

use std::fs;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

pub const PEAK_MEMORY_FLAG: &str = "--peak-memory";

/// A comparison takes at least this long, and at least [`MIN_ROUND_COUNT`] rounds.
const MIN_DURATION: Duration = Duration::from_secs(1);
const MIN_ROUND_COUNT: usize = 5;

/// Runs an operation once, and returns its duration without that of its setup.
pub type Trial<'a> = Box<dyn Fn() -> Result<Duration> + 'a>;

/// Returns the median duration of each of `trials`. They run in turn, so that all are subject to the same noise.
pub fn measure_medians(trials: &[&Trial<'_>]) -> Result<Vec<Duration>> {
    let start = Instant::now();
    let mut rounds: Vec<Vec<Duration>> = Vec::new();
    while rounds.len() < MIN_ROUND_COUNT || start.elapsed() < MIN_DURATION {
        rounds.push(trials.iter().map(|trial| trial()).collect::<Result<_>>()?);
    }
    let compute_median = |index: usize| {
        let mut durations: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        *durations.select_nth_unstable(rounds.len() / 2).1
    };
    Ok((0..trials.len()).map(compute_median).collect())
}

pub fn time_call<T>(operation: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    std::hint::black_box(operation()?);
    Ok(start.elapsed())
}

/// Runs `commands` concurrently, and returns the time until the last one has exited.
pub fn time_commands(commands: impl IntoIterator<Item = Command>) -> Result<Duration> {
    let mut commands = Vec::from_iter(commands);
    time_call(|| {
        let children = commands.iter_mut().map(|command| command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn());
        let children = children.collect::<Result<Vec<_>, _>>()?;
        commands.iter().zip(children).try_for_each(|(command, child)| check_status(command, &child.wait_with_output()?))
    })
}

/// Runs `command`, and parses its standard output.
pub fn read_json(mut command: Command) -> Result<serde_json::Value> {
    let output = command.output()?;
    check_status(&command, &output)?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn check_status(command: &Command, output: &Output) -> Result<()> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed with {}: {stderr}", command.get_program().display(), output.status);
    Ok(())
}

/// Returns the peak resident size of `command`, in bytes.
///
/// A child's peak includes its parent's size at the fork, so a new process of this program is the parent.
pub fn measure_peak_memory(command: &Command) -> Result<u64> {
    let mut parent = Command::new(std::env::current_exe()?);
    parent.arg(PEAK_MEMORY_FLAG).arg(command.get_program()).args(command.get_args());
    parent.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    read_json(parent)?.as_u64().context("expected a byte count")
}

pub fn print_peak_memory(program: &str, arguments: &[String]) -> Result<()> {
    let usage = Command::new(program).args(arguments).stdout(Stdio::null()).spawn()?.wait4()?;
    ensure!(usage.status.success(), "{program} failed with {}", usage.status);
    println!("{}", usage.rusage.maxrss);
    Ok(())
}

/// Returns how much `command` adds to `counter` in `/proc/self/io`, which includes the children that have exited.
///
/// `rchar` is the bytes read and `wchar` the bytes written, over all files.
pub fn measure_io(command: Command, counter: &str) -> Result<u64> {
    let initial_count = read_proc_field("/proc/self/io", counter)?;
    time_commands([command])?;
    Ok(read_proc_field("/proc/self/io", counter)? - initial_count)
}

/// Returns the number on the line `name: number` of the file at `path`.
pub fn read_proc_field(path: &str, name: &str) -> Result<u64> {
    let content = fs::read_to_string(path)?;
    let value = content.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.with_context(|| format!("{path} has no field {name}"))?.parse()?)
}
