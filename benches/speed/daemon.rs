//! A running daemon, and a client of its socket.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use serde_json::json;
use tempfile::TempDir;

use crate::measure::{read_json, read_proc_field, time_call, time_commands};
use crate::program::Program;

const READ_TIMEOUT: Duration = Duration::from_mins(1);
/// The unit of the times in `/proc/PID/stat`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Dropping it stops the daemon.
pub struct Daemon<'a> {
    program: &'a Program,
    /// A socket's path is limited to about 100 bytes, which the home directory may exceed.
    socket_directory: TempDir,
}

impl<'a> Daemon<'a> {
    pub fn start(program: &'a Program) -> Result<Self> {
        let daemon = Self { program, socket_directory: tempfile::tempdir()? };
        daemon.time_action("start")?;
        Ok(daemon)
    }

    /// Times `construct daemon ACTION`.
    pub fn time_action(&self, action: &str) -> Result<Duration> {
        time_commands([self.build_command(action)])
    }

    pub fn connect_client(&self) -> Result<Client> {
        let stream = UnixStream::connect(self.get_socket_path())?;
        stream.set_read_timeout(Some(READ_TIMEOUT))?;
        Ok(Client { reader: BufReader::with_capacity(1 << 16, stream), line: Vec::new() })
    }

    /// Returns the user and system time of all of its threads so far.
    pub fn read_cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(self.find_proc_path("stat")?)?;
        let (_, fields) = stat.rsplit_once(") ").context("no command name in /proc/PID/stat")?;
        let tick_count: u32 = fields.split(' ').skip(11).take(2).map(str::parse::<u32>).sum::<Result<_, _>>()?;
        Ok(CLOCK_TICK * tick_count)
    }

    /// Returns its peak resident size so far, in bytes.
    pub fn read_peak_memory(&self) -> Result<u64> {
        Ok(read_proc_field(&self.find_proc_path("status")?, "VmHWM")? * 1024)
    }

    fn find_proc_path(&self, file_name: &str) -> Result<String> {
        Ok(format!("/proc/{}/{file_name}", read_json(self.build_command("status --json"))?["pid"]))
    }

    fn get_socket_path(&self) -> PathBuf {
        self.socket_directory.path().join("bench.sock")
    }

    fn build_command(&self, action: &str) -> Command {
        let mut command = self.program.build_command(&format!("daemon {action} --socket"));
        command.arg(self.get_socket_path());
        command
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.time_action("stop") {
            eprintln!("cannot stop the daemon: {error}");
        }
    }
}

pub struct Client {
    reader: BufReader<UnixStream>,
    line: Vec<u8>,
}

impl Client {
    /// Times a request for `method`, until the last byte of its result.
    pub fn time_request(&mut self, method: &str) -> Result<Duration> {
        let params = json!({"window_secs": 43_200, "max_samples": 20_000});
        let request = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        time_call(|| {
            self.reader.get_ref().write_all(request.as_bytes())?;
            self.wait_for_text(r#""result":"#)
        })
    }

    /// Reads lines until one contains `text`.
    pub fn wait_for_text(&mut self, text: &str) -> Result<()> {
        loop {
            self.line.clear();
            let byte_count = self.reader.read_until(b'\n', &mut self.line);
            let byte_count = byte_count.with_context(|| format!("the daemon sent no line with {text}"))?;
            ensure!(byte_count > 0, "the daemon closed the connection before it sent {text}");
            if memmem::find(&self.line, text.as_bytes()).is_some() {
                return Ok(());
            }
        }
    }
}
