//! `construct completions`

use anyhow::Result;
use clap_complete::Shell;

use crate::cli::help::{format_examples, get_program_name};
use crate::cli::terminal::print_text;
use crate::commands::ExitStatus;

#[derive(clap::Args)]
#[command(after_help = format_examples(&[("completions bash >> ~/.bash_completion", "")]))]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

pub fn run_command(arguments: &Arguments, mut command_line: clap::Command) -> Result<ExitStatus> {
    let program_name = get_program_name();
    // clap_complete escapes a `-` in the name in two ways in a bash script, and then matches no subcommand.
    let script_name =
        if arguments.shell == Shell::Bash { program_name.replace('-', "_") } else { program_name.clone() };
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command_line, &script_name, &mut script);
    let [generated_target, actual_target] = [script_name, program_name].map(|name| format!("-o default {name}\n"));
    print_text(String::from_utf8(script)?.replace(&generated_target, &actual_target))?;
    Ok(ExitStatus::Success)
}
