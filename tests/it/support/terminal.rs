//! A pseudo-terminal for the program to draw on.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::wait_until;

/// It only keeps a failing test from hanging.
const READ_TIMEOUT: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

pub struct Terminal {
    controller: BufReader<File>,
    device: File,
    process: Child,
}

impl Terminal {
    /// Runs `command` with its standard streams on a new terminal, until that is dropped.
    pub fn spawn_command(command: &mut Command, column_count: u16, row_count: u16) -> Self {
        let controller = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&controller).and_then(|()| unlockpt(&controller)).unwrap();
        let name = ptsname(&controller, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        set_window_size(&device, column_count, row_count);
        let clone_device = || device.try_clone().unwrap();
        let process = command.stdin(clone_device()).stdout(clone_device()).stderr(clone_device()).spawn().unwrap();
        Self { controller: BufReader::new(controller.into()), device, process }
    }

    pub fn resize_window(&self, column_count: u16, row_count: u16) {
        set_window_size(&self.device, column_count, row_count);
    }

    /// Returns the output from here to the end of the line that has `text`.
    pub fn read_through(&mut self, text: &str) -> String {
        let mut output = String::new();
        while !output.contains(text) {
            if self.controller.buffer().is_empty() {
                let mut descriptors = [PollFd::new(self.controller.get_ref(), PollFlags::IN)];
                let ready_count = poll(&mut descriptors, Some(&READ_TIMEOUT)).unwrap();
                assert_eq!(ready_count, 1, "timed out waiting for {text:?} after {output:?}");
            }
            self.controller.read_line(&mut output).unwrap();
        }
        output.replace('\r', "")
    }

    pub fn type_keys(&mut self, keys: &str) {
        self.controller.get_mut().write_all(keys.as_bytes()).unwrap();
    }

    pub fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Whether echo and line buffering are on, as a shell expects.
    pub fn is_in_canonical_mode(&self) -> bool {
        tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the process exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn set_window_size(device: &File, column_count: u16, row_count: u16) {
    tcsetwinsize(device, Winsize { ws_col: column_count, ws_row: row_count, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}
