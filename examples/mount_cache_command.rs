//! A host's command line with `cache status`, `cache verify`, `cache clear` and `cache path` mounted in it.
//!
//! `cargo run --example mount_cache_command --no-default-features --features commands -- cache path`

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use construct_cache::commands::{CacheCommand, CacheOptions};

#[derive(Parser)]
#[command(name = "host")]
enum Command {
    /// A subcommand of the host's own
    Ping,
    #[command(subcommand)]
    Cache(CacheCommand),
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    match Command::parse() {
        Command::Ping => {
            println!("pong");
            Ok(ExitCode::SUCCESS)
        }
        Command::Cache(command) => Ok(command.run(&CacheOptions::default())?.print_result()?.into()),
    }
}
