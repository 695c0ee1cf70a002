//! The program, under the name `construct-cache`.

fn main() -> std::process::ExitCode {
    construct_cache::cli::main()
}
