//! Shows an upgrade as it goes on: redrawn on a terminal, and elsewhere as a line for each change.

use std::io::{self, IsTerminal};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use super::output::{self, Printer};
use crate::{
    finding::report::Report,
    report::{progress, subject::Subject},
};

pub struct Ticker<'a> {
    printer: &'a Printer,
    screen: Option<ProgressBar>,
    shown: Vec<String>,
}

impl<'a> Ticker<'a> {
    pub fn new(printer: &'a Printer) -> Self {
        let screen = (printer.is_text() && io::stdout().is_terminal()).then(|| {
            let style =
                ProgressStyle::with_template("{msg}").unwrap_or(ProgressStyle::default_spinner());
            let screen = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
            screen.with_style(style).with_finish(ProgressFinish::AndClear)
        });
        Self { printer, screen, shown: Vec::new() }
    }

    pub fn show(&mut self, report: &Report) {
        match &self.screen {
            Some(screen) => screen.set_message(self.printer.text(Subject::Audit(report))),
            None => self.print_changes(report.progress.iter().flat_map(progress::lines).collect()),
        }
    }

    pub fn show_outage(&mut self) {
        const WORDS: &str = "waiting for the API server";
        match &self.screen {
            Some(screen) if screen.message().ends_with(WORDS) => {}
            Some(screen) => screen.set_message(screen.message() + WORDS),
            None => self.print_changes([&self.shown[..], &[WORDS.into()]].concat()),
        }
    }

    fn print_changes(&mut self, mut lines: Vec<String>) {
        lines.dedup();
        for line in lines.iter().filter(|line| !self.shown.contains(line)) {
            let line = format!("{} {line}\n", Timestamp::now().strftime("%H:%M:%SZ"));
            // Any other format is one document, which these lines would spoil.
            match self.printer.is_text() {
                true => output::to_stdout(line.as_bytes()).unwrap_or_default(),
                false => output::to_stderr(&line),
            }
        }
        self.shown = lines;
    }
}
