//! The program's two names, its help, completions and argument errors.

use std::path::Path;

use super::assert_contains;
use crate::support::{Home, Output};

const PROGRAMS: [(&str, &str); 2] =
    [(env!("CARGO_BIN_EXE_construct"), "construct"), (env!("CARGO_BIN_EXE_construct-cache"), "construct-cache")];

#[test]
fn misuse_exits_with_2_and_says_what_is_expected() {
    let home = Home::new();
    let cases = [
        ("", "requires a subcommand"),
        ("--now yesterday scan", "such as 2027-01-04T18:00:00Z"),
        ("usage --window 0s", "such as 90m"),
        ("usage --window 5", "such as 90m"),
        ("usage --since 2027-01-01", "--by"),
        ("usage --by day,color", "session"),
        ("usage --by day --since 2027-01-02 --until 2027-01-01", "is after --until"),
        ("list --since today --until yesterday", "is after --until"),
        ("list --since soon", "today, yesterday"),
        ("list --timezone Mars/Olympus", "Europe/Paris"),
        ("list --source other", "gemini"),
        ("--json list --csv", "either --json or --csv"),
        ("list --resume --json", "omit --json"),
        ("scan --csv", "prints no rows"),
        ("cache clear --no-cache", "omit --no-cache"),
    ];
    for (arguments, expected_message) in cases {
        let output = home.run_command(arguments);
        assert_eq!(output.code, 2, "{arguments}");
        assert_eq!(output.stdout, "", "{arguments}");
        assert_contains(&output.stderr, expected_message);
    }
}

#[test]
fn help_and_completions_use_the_name_that_the_program_was_run_by() {
    let home = Home::new();
    for (program, name) in PROGRAMS {
        let get_stdout =
            |arguments: &str| Output::capture(home.build_program(program).args(arguments.split(' '))).stdout;
        assert!(get_stdout("--version").starts_with("construct-cache 0."));
        assert!(get_stdout("completions zsh").starts_with(&format!("#compdef {name}\n")));
        assert_contains(&get_stdout("statusline --help"), &format!("\"{name} statusline\""));
        for command in ["", "scan ", "list ", "show ", "usage ", "limits ", "cache ", "daemon ", "completions "] {
            let help = get_stdout(&format!("{command}--help"));
            let (_, examples) = help.split_once("Examples:\n").unwrap();
            assert!(
                examples.lines().all(|line| line.starts_with(format!("  {name} {command}").trim_end())),
                "{examples}"
            );
        }
    }
}

#[test]
fn bash_completes_after_a_subcommand_under_both_names() {
    // Calls the function that is registered for the name, as readline does.
    const SCRIPT: &str = r#"
        eval "$("$1" completions bash)"
        COMP_WORDS=("$1" $2)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        specification=$(complete -p "$1")
        function_name=${specification#*-F }
        ${function_name%% *} "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        echo "${COMPREPLY[@]}"
    "#;
    let home = Home::new();
    let cases =
        [("stat", "statusline"), ("cache ver", "verify"), ("list --sea", "--search"), ("list --sort c", "cost")];
    for (program, name) in PROGRAMS {
        let search_path = format!("{}:/usr/bin:/bin", Path::new(program).parent().unwrap().display());
        for (words, expected) in cases {
            let mut command = home.build_program("bash");
            let output = Output::capture(command.env("PATH", &search_path).args(["-c", SCRIPT, "bash", name, words]));
            assert_eq!(output.stdout.trim_end(), expected, "{name} {words}: {}", output.stderr);
        }
    }
}
