//! Reads single keys during `--watch`, and restores the terminal's mode on every exit.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use nix::unistd::{getpgrp, tcgetpgrp};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::flag::register_usize;
use signal_hook::low_level::emulate_default_handler;

/// The terminal on stdin, with line buffering and echo off until this is dropped.
pub struct Keyboard {
    original_mode: Termios,
    /// The signal whose default action is deferred until the mode has been restored, or 0.
    pending_signal: Arc<AtomicUsize>,
}

/// What ended a wait.
pub enum WaitOutcome {
    Timeout,
    /// `q` was pressed, or the terminal was closed.
    Quit,
    /// The process was stopped and continued, so other programs may have written to the terminal.
    Continued,
}

impl Keyboard {
    /// Returns `None` unless stdin and stdout are terminals and this process is in the foreground.
    pub fn open() -> io::Result<Option<Self>> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() || is_background_process() {
            return Ok(None);
        }
        let keyboard = Self { original_mode: tcgetattr(io::stdin())?, pending_signal: Arc::default() };
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP] {
            register_usize(signal, Arc::clone(&keyboard.pending_signal), signal as usize)?;
        }
        keyboard.disable_line_buffering()?;
        Ok(Some(keyboard))
    }

    pub fn wait_for_key(&self, timeout: Duration) -> io::Result<WaitOutcome> {
        let deadline = Instant::now() + timeout;
        loop {
            if let signal @ 1.. = self.pending_signal.swap(0, Ordering::SeqCst) {
                self.restore_mode();
                // This returns only for a signal that stops the process.
                emulate_default_handler(signal as i32)?;
                self.disable_line_buffering()?;
                return Ok(WaitOutcome::Continued);
            }
            let remaining_time = deadline.saturating_duration_since(Instant::now()).try_into().ok();
            let mut keys = [0; 64];
            match poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], remaining_time.as_ref()) {
                Ok(0) => return Ok(WaitOutcome::Timeout),
                Ok(_) => match rustix::io::read(io::stdin(), &mut keys) {
                    Ok(1..) if !keys.contains(&b'q') => {}
                    _ => return Ok(WaitOutcome::Quit),
                },
                Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn disable_line_buffering(&self) -> io::Result<()> {
        let mut mode = self.original_mode.clone();
        mode.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        mode.special_codes[SpecialCodeIndex::VMIN] = 1;
        mode.special_codes[SpecialCodeIndex::VTIME] = 0;
        Ok(tcsetattr(io::stdin(), OptionalActions::Now, &mode)?)
    }

    fn restore_mode(&self) {
        // This fails only if the terminal has been closed.
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.original_mode);
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.restore_mode();
    }
}

/// A background process, such as one under `timeout`, is stopped if it changes the terminal's mode.
fn is_background_process() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|foreground_group| foreground_group != getpgrp())
}
