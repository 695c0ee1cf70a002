//! A scratch home directory, and the real program run in it.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rusqlite::Connection;
use serde_json::Value;
use tempfile::TempDir;

use super::{NOW, SAMPLE_FLEET, wait_until, write_file};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_construct");
const NOBODY: u32 = 65_534;
/// Prices for the model names in fixtures, which would otherwise cause a warning. A token costs a microdollar.
const FIXTURE_PRICES: &str =
    r#"{"opus":{"input":1,"output":1},"gpt":{"input":1,"output":1},"own":{"input":1,"output":1}}"#;

pub struct Home {
    scratch: TempDir,
    /// Set once the program is to run as a user that permissions apply to.
    unprivileged_program: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn capture(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let decode_text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
        Self {
            code: output.status.code().expect("no signal"),
            stdout: decode_text(output.stdout),
            stderr: decode_text(output.stderr),
        }
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Home {
    /// Its path is short enough for a socket, and has the same length everywhere, so that tables are truncated alike.
    pub fn new() -> Self {
        let parent = Path::new("/tmp").canonicalize().unwrap();
        let scratch = tempfile::Builder::new().prefix("").rand_bytes(19 - parent.as_os_str().len()).tempdir_in(parent);
        let home = Self { scratch: scratch.unwrap(), unprivileged_program: None };
        home.write_file("config/prices.json", FIXTURE_PRICES);
        home
    }

    /// A home with a copy of the sample fleet, each file passed through `encode_file`.
    pub fn with_sample_fleet(encode_file: impl Fn(&Path, String) -> Vec<u8>) -> Self {
        let home = Self::new();
        copy_directory(SAMPLE_FLEET.as_ref(), &home.join_path("data"), &encode_file);
        home
    }

    /// A home with a copy of the sample transcripts of Claude Code and Codex.
    pub fn with_sample_agents() -> Self {
        let home = Self::new();
        for agent in ["claude", "codex"] {
            let source = Path::new(SAMPLE_FLEET).with_file_name(agent);
            copy_directory(&source, &home.join_path(format!(".{agent}")), &|_, text| text.into());
        }
        home
    }

    pub fn get_root_path(&self) -> &Path {
        self.scratch.path()
    }

    pub fn join_path(&self, relative_path: impl AsRef<Path>) -> PathBuf {
        self.get_root_path().join(relative_path)
    }

    pub fn get_database_path(&self) -> PathBuf {
        self.join_path("cache/checkpoints.db")
    }

    pub fn get_socket_path(&self) -> PathBuf {
        self.join_path("run/construct-cache.sock")
    }

    pub fn read_log(&self) -> String {
        fs::read_to_string(self.join_path("state/construct-cache.log")).unwrap()
    }

    pub fn get_transcript_path(&self, id: impl AsRef<Path>) -> PathBuf {
        self.join_path("data/sessions").join(id).join("transcript.jsonl")
    }

    /// Writes a construct session's transcript.
    pub fn write_session(&self, id: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        self.write_file(self.get_transcript_path(id), bytes)
    }

    pub fn write_file(&self, relative_path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join_path(relative_path);
        write_file(&path, bytes);
        path
    }

    /// Opens a connection with the default settings, as the `sqlite3` shell does.
    pub fn open_database(&self) -> Connection {
        Connection::open(self.get_database_path()).unwrap()
    }

    pub fn query_integer(&self, query: &str) -> i64 {
        self.open_database().query_row(query, [], |row| row.get(0)).unwrap()
    }

    pub fn build_program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.get_root_path())
            .env("CONSTRUCT_HOME", self.get_root_path())
            .env("TZ", "UTC0");
        command.current_dir(self.get_root_path()).stdin(Stdio::null());
        command
    }

    /// Runs the shell `script`, in which `$0` is the program.
    pub fn build_script(&self, script: &str) -> Command {
        let mut command = self.build_program("/bin/sh");
        command.args(["-c", script, PROGRAM]);
        command
    }

    /// `arguments` are split at spaces. `--now` is [`NOW`] unless they say otherwise.
    pub fn build_command(&self, arguments: &str) -> Command {
        let mut command = self.build_program(self.unprivileged_program.as_deref().unwrap_or(PROGRAM.as_ref()));
        if self.unprivileged_program.is_some() {
            command.uid(NOBODY).gid(NOBODY);
        }
        if !arguments.contains("--now") {
            command.args(["--now", NOW]);
        }
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run_command(&self, arguments: &str) -> Output {
        Output::capture(&mut self.build_command(arguments))
    }

    /// Runs a command with `--json`. Asserts that it succeeds, with no warning but that of a model with no price.
    #[track_caller]
    pub fn run_json(&self, arguments: &str) -> Value {
        let (json, stderr) = self.run_json_with_stderr(arguments);
        assert_eq!(stderr.lines().find(|line| !line.starts_with("warning: no price for ")), None, "{arguments}");
        json
    }

    /// Runs a command with `--json`, and asserts that it succeeds. It may print warnings, which are returned.
    #[track_caller]
    pub fn run_json_with_stderr(&self, arguments: &str) -> (Value, String) {
        let output = self.run_command(&format!("{arguments} --json"));
        assert_eq!(output.code, 0, "{arguments}: {}", output.stderr);
        (output.parse_json(), output.stderr)
    }

    /// Scans until no checkpoint is unverified, as one is that was saved within a clock tick of a write.
    pub fn scan_until_verified(&self) {
        wait_until("a scan verifies nothing", || {
            let report = self.run_json("scan");
            report["bytes_read"] == 0 && report["bytes_verified"] == 0
        });
    }

    /// Asserts that the checkpoints give the results of a full scan, and no warning about the cache.
    #[track_caller]
    pub fn assert_matches_full_scan(&self) {
        for arguments in ["list", "usage"] {
            let (expected_json, expected_stderr) = self.run_json_with_stderr(&format!("{arguments} --no-cache"));
            let (json, stderr) = self.run_json_with_stderr(arguments);
            assert_eq!(json, expected_json, "{arguments}");
            assert_eq!(stderr.lines().find(|line| !expected_stderr.contains(line)), None, "{arguments}");
        }
    }

    /// Root ignores permissions, so under root this gives the home to `nobody` and runs the program as that user.
    pub fn drop_privileges(&mut self) {
        if rustix::process::geteuid().is_root() {
            assert!(
                Command::new("chown")
                    .args(["-R", &NOBODY.to_string()])
                    .arg(self.get_root_path())
                    .status()
                    .unwrap()
                    .success()
            );
            // `cp`, since a file that this process had open for writing could not be run while its other forks hold it.
            let copy = self.join_path("construct");
            assert!(Command::new("cp").arg(PROGRAM).arg(&copy).status().unwrap().success());
            self.set_mode(&copy, 0o755);
            self.unprivileged_program = Some(copy);
        }
    }

    pub fn set_mode(&self, relative_path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.join_path(relative_path), Permissions::from_mode(mode)).unwrap();
    }

    pub fn get_mode(&self, relative_path: impl AsRef<Path>) -> u32 {
        self.join_path(relative_path).metadata().unwrap().permissions().mode() & 0o777
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if self.get_socket_path().exists() {
            let _ = self.build_command("daemon stop").output();
        }
    }
}

fn copy_directory(source: &Path, target: &Path, encode_file: &dyn Fn(&Path, String) -> Vec<u8>) {
    for entry in fs::read_dir(source).unwrap() {
        let path = entry.unwrap().path();
        let copy = target.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_directory(&path, &copy, encode_file);
        } else {
            write_file(&copy, encode_file(&path, fs::read_to_string(&path).unwrap()));
        }
    }
}
