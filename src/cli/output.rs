//! Standard output and error, and the exit code that a report earns.

use std::{
    env,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    time::Duration,
};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish};
use terminal_size::{Width, terminal_size};

use super::outcome::{CliError, Exit};
use crate::{
    finding::Gravity,
    report::{
        self, Format,
        baseline::Baseline,
        subject::{Part, Subject},
        text::Style,
        threshold,
    },
    text::with_causes,
};

#[derive(Debug, Args)]
pub struct ThresholdArgs {
    /// The mildest finding that makes the exit code 1; a risk is a warning that could be an error
    #[arg(long, value_enum, default_value_t, value_name = "SEVERITY")]
    pub fail_on: FailOn,
}

#[derive(Debug, Args)]
pub struct Output {
    /// The output format
    #[arg(long = "output", short = 'o', value_enum, default_value_t)]
    pub format: Format,
    /// An earlier JSON report: only findings that it lacks make the exit code 1
    #[arg(long, value_name = "REPORT.json")]
    pub baseline: Option<PathBuf>,
}

impl Output {
    pub fn is_diff(&self) -> bool {
        matches!(self.format, Format::Diff)
    }
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum FailOn {
    #[default]
    Error,
    Risk,
    Warning,
    Never,
}

impl FailOn {
    /// The mildest finding that fails, if any does.
    pub fn least(self) -> Option<Gravity> {
        match self {
            Self::Error => Some(Gravity::Error),
            Self::Risk => Some(Gravity::Risk),
            Self::Warning => Some(Gravity::Advice),
            Self::Never => None,
        }
    }
}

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

fn style_for(stream: &impl IsTerminal) -> Style {
    let is_declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb");
    let asked = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width = match asked {
        Some(columns @ 1..) => Some(columns),
        _ if stream.is_terminal() => terminal_size().map(|(Width(columns), _)| columns.into()),
        _ => None,
    };
    Style { colour: stream.is_terminal() && !is_declined, width, is_brief: false }
}

/// Shows what is being read, on standard error if that is a terminal, until it is dropped.
pub fn progress() -> impl Fn(&str) + Send + Sync {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    move |what| spinner.set_message(format!("Reading {what}"))
}

/// Made before the work, so that a bad baseline is refused at once.
pub struct Printer {
    format: Format,
    threshold: threshold::Threshold,
    is_brief: bool,
}

impl Printer {
    pub fn new(threshold: &ThresholdArgs, output: &Output) -> Result<Self, CliError> {
        let baseline = output.baseline.as_deref().map(Baseline::load).transpose();
        let mut printer = Self { format: output.format, ..Self::of_text(threshold) };
        printer.threshold.baseline =
            baseline.map_err(|error| CliError::Input(with_causes(&error)))?;
        Ok(printer)
    }

    pub fn of_text(threshold: &ThresholdArgs) -> Self {
        let threshold = threshold::Threshold { least: threshold.fail_on.least(), baseline: None };
        Self { format: Format::Text, threshold, is_brief: false }
    }

    pub fn brief_unless(self, is_verbose: bool) -> Self {
        Self { is_brief: !is_verbose, ..self }
    }

    pub fn print(&self, subject: Subject<'_>) -> Result<Exit, CliError> {
        to_stdout(self.for_stdout(subject).as_bytes())?;
        Ok(self.exit_for(subject))
    }

    pub fn for_stdout(&self, subject: Subject<'_>) -> String {
        let style = Style { is_brief: self.is_brief, ..style_for(&io::stdout()) };
        report::render(subject, self.format, &self.threshold, style)
    }

    /// In full, since its reader cannot ask for more with `--verbose`.
    pub fn for_others(&self, subject: Subject<'_>) -> String {
        report::render_for_others(subject, self.format, &self.threshold)
    }

    pub fn extension(&self) -> &'static str {
        self.format.extension()
    }

    pub fn is_text(&self) -> bool {
        matches!(self.format, Format::Text)
    }

    pub fn text(&self, subject: Subject<'_>) -> String {
        report::render(subject, Format::Text, &self.threshold, style_for(&io::stdout()))
    }

    pub fn print_to_stderr(&self, subject: Subject<'_>) {
        to_stderr(&report::render(subject, self.format, &self.threshold, style_for(&io::stderr())));
    }

    /// The highest that any of its installs or clusters would earn alone.
    pub fn exit_for(&self, subject: Subject<'_>) -> Exit {
        let parts = subject.parts();
        let fails = |part: &Part<'_>| self.threshold.fails(*part);
        // A part that fails has its answer, whatever else could not be checked in it.
        let lacks_an_answer = parts.iter().any(|part| !fails(part) && !part.report.is_complete());
        if lacks_an_answer || subject.unreachable().next().is_some() || subject.unbuilt_count() > 0
        {
            Exit::CouldNotCheck
        } else if parts.iter().any(fails) {
            Exit::Findings
        } else {
            Exit::Clean
        }
    }
}
