//! Standard output and error, and the exit code that a report earns.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish};

use super::{CliError, Exit, args::FailOn};
use crate::{
    model::finding::{Report, Severity},
    report::text::Style,
};

/// A reader that has gone away, as `head` does, is no failure.
pub fn to_stdout(bytes: &[u8]) -> Result<(), CliError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(CliError::Write(error)),
        _ => Ok(()),
    }
}

pub fn to_stderr(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

pub fn style_for(stream: &impl IsTerminal) -> Style {
    let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    Style { colour: stream.is_terminal() && !is_declined }
}

/// Shows what is being read, on standard error if that is a terminal, until it is dropped.
pub fn progress() -> impl Fn(&str) + Sync {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    move |what| spinner.set_message(format!("Reading {what}"))
}

pub fn exit_for(report: &Report, fail_on: FailOn) -> Exit {
    let fails = match fail_on {
        FailOn::Error => report.count(Severity::Error) > 0,
        FailOn::Warning => !report.findings.is_empty(),
        FailOn::Never => false,
    };
    match (fails, report.skipped.is_empty()) {
        (true, _) => Exit::Findings,
        (false, true) => Exit::Clean,
        (false, false) => Exit::CouldNotCheck,
    }
}
