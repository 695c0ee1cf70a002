//! First scans of large construct fleets, against `wc -l`.

use std::fs;

use anyhow::Result;

use super::GB;
use crate::baselines::Baseline;
use crate::fleets::construct::{self, Workload};
use crate::fleets::{Fleet, FleetSize};
use crate::home::Home;

const SESSION_COUNT: u64 = 340;

pub fn measure_terminal_output() -> Result<()> {
    let home = create_home("terminal output", Workload::Terminal, 7 * GB)?;
    home.compare_first_run("scan", &Baseline::count_lines(&home.fleet), Some(1.4))?;
    home.print_sizes("scan")?;
    home.compare_unchanged("scan", &Baseline::list_and_stat(&home.fleet), Some(1.9))?;
    home.compare_unchanged("list --json", &Baseline::list_and_stat(&home.fleet), None)?;

    let linked_home = Home::new(Fleet::create("10 hard links to each transcript", &construct::FORMAT, |root| {
        let create_link = |(index, path)| {
            let directory = root.join(format!("s{index:032x}"));
            let link = directory.join(construct::TRANSCRIPT_NAME);
            fs::create_dir_all(directory)?;
            fs::hard_link(path, &link)?;
            Ok(link)
        };
        home.fleet.transcripts.iter().flat_map(|path| [path; 10]).enumerate().map(create_link).collect()
    })?)?;
    linked_home.print_sizes("scan")?;
    linked_home.compare_unchanged("scan", &Baseline::list_and_stat(&linked_home.fleet), None)
}

pub fn measure_chat() -> Result<()> {
    let home = create_home("streamed chat", Workload::Chat, GB)?;
    home.compare_first_run("scan", &Baseline::count_lines(&home.fleet), Some(4.5))?;
    home.compare_unchanged("scan", &Baseline::list_and_stat(&home.fleet), Some(1.9))?;
    home.print_sizes("scan")
}

pub fn measure_reformatted_chat() -> Result<()> {
    let home = create_home("chat with other spacing and key order", Workload::ReformattedChat, GB)?;
    home.compare_first_run("scan", &Baseline::count_lines(&home.fleet), None)
}

pub fn measure_cold_page_cache() -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        let home = create_home("terminal output that is not in the page cache", Workload::Terminal, GB)?;
        let evict_pages = || {
            home.fleet.transcripts.iter().try_for_each(|path| -> Result<()> {
                Ok(rustix::fs::fadvise(fs::File::open(path)?, 0, None, rustix::fs::Advice::DontNeed)?)
            })
        };
        let Baseline { name, trial } = Baseline::count_lines(&home.fleet);
        let baseline = Baseline { name, trial: Box::new(move || evict_pages().and_then(|()| trial())) };
        home.compare_programs("empty cache: scan", &baseline, None, |program| {
            evict_pages()?;
            program.time_first_command("scan")
        })?;
    }
    Ok(())
}

fn create_home(title: &str, workload: Workload, byte_count: u64) -> Result<Home> {
    Home::new(construct::create_fleet(title, workload, FleetSize::new(SESSION_COUNT, byte_count))?)
}
