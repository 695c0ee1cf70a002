//! Help text that names the program as it was run.

use std::path::PathBuf;

/// Returns the file name that the program was run by. It is installed under two.
pub fn get_program_name() -> String {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    program.file_name().map_or_else(|| "construct".to_owned(), |name| name.to_string_lossy().into_owned())
}

/// Formats a help section from pairs of arguments and their description.
pub fn format_examples(examples: &[(&str, &str)]) -> String {
    let program_name = get_program_name();
    let width = examples.iter().map(|(arguments, _)| arguments.len()).max().unwrap_or(0);
    examples.iter().fold("Examples:".to_owned(), |text, (arguments, description)| {
        text + format!("\n  {program_name} {arguments:width$}  {description}").trim_end()
    })
}
