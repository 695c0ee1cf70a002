//! Times the program, the socket and the library on generated fleets, each against a baseline in the same run.
//!
//! `cargo bench` runs every group, and `cargo bench -- chat codex` only those. Fleets are written under `target/tmp` and
//! removed after use. ccusage is a baseline if it is on the `PATH`. Rows that need `/proc` are measured only on Linux.
//!
//! | Variable | Effect |
//! |---|---|
//! | `BENCH_TRANSCRIPTS` | A directory of real transcripts, from which the `*-copies` groups build their fleets |
//! | `BENCH_OTHER_BINARY` | Another `construct` binary, which is timed in turn with this one, on its own database |
//! | `BENCH_SCALE_DOWN` | Divides the size of each fleet, to test the benchmark. The targets then do not apply |
//! | `BENCH_KEEP` | If set, the fleets are not removed |

mod baselines;
mod cases;
mod daemon;
mod fleets;
mod home;
mod measure;
#[path = "../../src/parallel.rs"]
#[allow(dead_code)]
mod parallel;
mod program;
mod report;
mod settings;

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::cases::{agents, appends, interfaces, reading};

type Group = (&'static str, fn() -> Result<()>);

const GROUPS: &[Group] = &[
    ("terminal", reading::measure_terminal_output),
    ("chat", reading::measure_chat),
    ("reformatted", reading::measure_reformatted_chat),
    ("cold", reading::measure_cold_page_cache),
    ("single", appends::measure_long_transcript),
    ("calls", appends::measure_long_session),
    ("samples", appends::measure_full_window),
    ("3", || interfaces::measure_interfaces(3)),
    ("340", || interfaces::measure_interfaces(340)),
    ("34000", || interfaces::measure_interfaces(34_000)),
    ("subscriber", appends::measure_daemon_load),
    ("claude", || agents::measure_generated_fleet(&agents::CLAUDE)),
    ("claude-copies", || agents::measure_copied_fleet(&agents::CLAUDE, fleets::copies::copy_claude_transcripts)),
    ("codex", || agents::measure_generated_fleet(&agents::CODEX)),
    ("codex-copies", || agents::measure_copied_fleet(&agents::CODEX, fleets::copies::copy_codex_transcripts)),
    ("pi", || agents::measure_generated_fleet(&agents::PI)),
    ("gemini", || agents::measure_generated_fleet(&agents::GEMINI)),
];

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, program, program_arguments @ ..] = arguments.as_slice()
        && flag == measure::PEAK_MEMORY_FLAG
    {
        return measure::print_peak_memory(program, program_arguments);
    }
    let names: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    for argument in &arguments {
        ensure!(names.contains(&argument.as_str()), "unknown group {argument:?}; expected one of {}", names.join(", "));
    }

    let start = Instant::now();
    for (name, run_group) in GROUPS {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            println!("\n## {name} (at {} s)", start.elapsed().as_secs());
            run_group().with_context(|| format!("the group {name} failed"))?;
        }
    }
    report::print_summary(start.elapsed());
    Ok(())
}
