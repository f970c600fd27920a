//! Runs another program to its end, within limits on its time and its output.

use std::{
    io::{self, Read},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// Of what a program writes to standard error. The rest is read and dropped.
const MOST_DIAGNOSTIC_BYTES: u64 = 1 << 20;
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(1);
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct ProgramLimits {
    pub time: Duration,
    pub output_mebibytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("it is not on the PATH")]
    NotFound,
    #[error("it did not end within {0:?}")]
    TimedOut(Duration),
    #[error("it stopped to ask something at the terminal; sign in before you run upgate")]
    Prompted,
    #[error("it printed more than {0} MiB")]
    TooMuchOutput(u64),
    /// With what it wrote to standard error, or else with its exit status.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What a successful program wrote to standard output. Past a limit, the program is killed, with
/// every process that it has started. So it is if upgate ends first, however that happens.
pub fn output(mut command: Command, limits: ProgramLimits) -> Result<Vec<u8>, ProgramError> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A group of its own can be killed as a whole.
    let watchdog = Watchdog::start();
    let group = watchdog.as_ref().map(|watchdog| Pid::from_child(&watchdog.0));
    command.process_group(Pid::as_raw(group));
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => ProgramError::NotFound,
        _ => ProgramError::Io(error),
    })?;
    let outcome = collect(&mut child, limits);
    if !matches!(outcome, Ok(_) | Err(ProgramError::Failed(_))) {
        // This fails only if all of them have ended already.
        kill_process_group(group.unwrap_or(Pid::from_child(&child)), Signal::KILL).ok();
        child.wait()?;
    }
    outcome
}

/// Leads a program's process group, and kills that group when upgate ends.
///
/// Ctrl-C reaches only the terminal's foreground group, and no handler sees the SIGKILL with which
/// CI cancels a job. But whatever ends upgate also closes the pipe that this shell is reading.
struct Watchdog(Child);

impl Watchdog {
    /// `None` on a system without a shell, where the program leads its group itself.
    fn start() -> Option<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r line; kill -s KILL 0"]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().ok().map(Self)
    }
}

impl Drop for Watchdog {
    /// Spares what a program that ended by itself has left running, such as an SSH agent.
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn collect(child: &mut Child, limits: ProgramLimits) -> Result<Vec<u8>, ProgramError> {
    let deadline = Instant::now() + limits.time;
    let most_bytes = limits.output_mebibytes << 20;
    let (Some(stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take()) else {
        return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
    };
    let output = in_background(move || read_up_to(stdout, most_bytes + 1))?;
    let diagnostics = in_background(move || {
        let kept = read_up_to(&mut stderr, MOST_DIAGNOSTIC_BYTES)?;
        io::copy(&mut stderr, &mut io::sink())?;
        Ok(kept)
    })?;
    let pid = Pid::from_child(child);
    let finished = |pipe: Receiver<io::Result<Vec<u8>>>| loop {
        match pipe.recv_timeout(STOP_POLL_INTERVAL) {
            Ok(bytes) => return bytes.map_err(ProgramError::Io),
            Err(_) if is_stopped(pid) => return Err(ProgramError::Prompted),
            Err(_) if Instant::now() >= deadline => {
                return Err(ProgramError::TimedOut(limits.time));
            }
            Err(_) => {}
        }
    };

    let output = finished(output)?;
    if output.len() as u64 > most_bytes {
        return Err(ProgramError::TooMuchOutput(limits.output_mebibytes));
    }
    let status = exit_status(child, deadline)?.ok_or(ProgramError::TimedOut(limits.time))?;
    if status.success() {
        return Ok(output);
    }
    let said = String::from_utf8_lossy(&finished(diagnostics)?).trim().to_owned();
    Err(ProgramError::Failed(if said.is_empty() { status.to_string() } else { said }))
}

/// Only the foreground group may read from the terminal. The system stops any other that tries, as
/// Git does for a password, and `aws` for an MFA code.
fn is_stopped(pid: Pid) -> bool {
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(pid), options).is_ok_and(|change| change.is_some())
}

fn read_up_to(pipe: impl Read, most_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(most_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<Receiver<T>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work()).ok())?;
    Ok(receiver)
}

/// `None` if it still runs at the deadline. Its output has ended, so the wait is usually short.
fn exit_status(child: &mut Child, deadline: Instant) -> io::Result<Option<ExitStatus>> {
    loop {
        let status = child.try_wait()?;
        if status.is_some() || Instant::now() >= deadline {
            return Ok(status);
        }
        thread::sleep(EXIT_POLL_INTERVAL);
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;
    use crate::text::shell_word;

    fn script(text: &str, time: Duration) -> Result<Vec<u8>, ProgramError> {
        let mut command = Command::new("sh");
        command.args(["-c", text]);
        output(command, ProgramLimits { time, output_mebibytes: 1 })
    }

    fn failure_of(text: &str) -> String {
        script(text, Duration::from_secs(60)).unwrap_err().to_string()
    }

    #[test]
    fn only_a_success_has_output() {
        let chatty = "head -c 3000000 /dev/zero >&2; echo done";
        assert_eq!(script(chatty, Duration::from_secs(60)).unwrap(), b"done\n");
        assert_eq!(failure_of("echo partial; echo broken >&2; exit 1"), "broken");
        assert_eq!(failure_of("exit 3"), "exit status: 3");
        assert!(failure_of("kill -STOP $$").starts_with("it stopped to ask"));
        assert_eq!(failure_of("yes"), "it printed more than 1 MiB");

        let limits = ProgramLimits { time: Duration::from_secs(60), output_mebibytes: 1 };
        let missing = output(Command::new("upgate-has-no-such-program"), limits);
        assert!(matches!(missing, Err(ProgramError::NotFound)));
    }

    #[test]
    fn a_hang_ends_at_the_deadline_even_with_its_output_closed() {
        for hang in ["sleep 600", "exec >&- 2>&-; sleep 600", "sleep 600 & exit 0"] {
            let outcome = script(hang, Duration::from_millis(100));
            assert!(matches!(outcome, Err(ProgramError::TimedOut(_))), "{hang}: {outcome:?}");
        }
    }

    #[test]
    fn the_programs_own_children_are_killed_with_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = shell_word(&file.path().to_string_lossy());
        // The child holds a lock for as long as it lives, and says when it has it.
        let text = format!("flock {path} sh -c 'head -c 2000000 /dev/zero; sleep 600' & wait");
        assert_eq!(failure_of(&text), "it printed more than 1 MiB");

        let lock = in_background(move || File::open(file.path())?.lock()).unwrap();
        lock.recv_timeout(Duration::from_secs(60)).unwrap().unwrap();
    }
}
