//! Shows an upgrade as it goes on: redrawn on a terminal, and elsewhere as a line for each change.

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use super::output::{self, Printer};
use crate::{
    finding::report::Report,
    report::{progress, subject::Subject, summary},
    text::printable,
};

pub struct Ticker<'a> {
    printer: &'a Printer,
    screen: Option<ProgressBar>,
    /// Set for one cluster of a fleet. Its lines begin with it, and it draws nothing.
    context: Option<String>,
    /// What the last report showed.
    progress: Vec<String>,
    printed: HashSet<String>,
}

impl<'a> Ticker<'a> {
    pub fn new(printer: &'a Printer) -> Self {
        let screen = (printer.is_text() && io::stdout().is_terminal()).then(|| {
            let style =
                ProgressStyle::with_template("{msg}").unwrap_or(ProgressStyle::default_spinner());
            let screen = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
            screen.with_style(style).with_finish(ProgressFinish::AndClear)
        });
        Self { printer, screen, context: None, progress: Vec::new(), printed: HashSet::new() }
    }

    pub fn of_context(printer: &'a Printer, context: &str) -> Self {
        let context = Some(printable(context).into());
        Self { printer, screen: None, context, progress: Vec::new(), printed: HashSet::new() }
    }

    /// Shows what is being read, until it is dropped.
    pub fn spinner(&self) -> Box<dyn Fn(&str) + Sync> {
        match self.context {
            Some(_) => Box::new(|_| {}),
            None => Box::new(output::progress()),
        }
    }

    /// A fleet's report waits for its last cluster, so each says at once how it ended.
    pub fn show_end(&self, outcome: &Result<Report, String>) {
        match outcome {
            Ok(report) => {
                self.print(&summary::headline(Subject::Audit(report)));
                let errors = report.findings.iter().filter(|finding| finding.is_error());
                errors.for_each(|error| self.print(&error.message));
            }
            Err(reason) => self.print(reason),
        }
    }

    pub fn show(&mut self, report: &Report) {
        self.progress = match self.screen {
            Some(_) => vec![self.printer.text(Subject::Audit(report))],
            None => report.progress.iter().flat_map(progress::lines).collect(),
        };
        // The screen has the whole report, and so these too.
        if self.screen.is_none() {
            let skipped = report.skipped.iter().map(|skipped| &skipped.reason);
            let blocking = report.unchecked.iter().filter(|entry| entry.blocks_verdict);
            let reasons = skipped.chain(blocking.map(|entry| &entry.reason));
            self.progress.extend(reasons.map(|reason| format!("not read: {reason}")));
            // An error ends the watch, and is printed then. A risk may keep it waiting for hours.
            self.progress.extend(report.risks().map(|risk| risk.message.clone()));
        }
        self.draw(self.progress.clone());
    }

    /// Keeps the last progress, and says why there is no news.
    pub fn show_outage(&mut self, reason: &str) {
        let mut lines = self.progress.clone();
        lines.push(format!("waiting for the API server: {}", printable(reason)));
        self.draw(lines);
    }

    fn draw(&mut self, lines: Vec<String>) {
        if let Some(screen) = &self.screen {
            return screen.set_message(lines.concat());
        }
        for line in &lines {
            if self.printed.insert(line.clone()) {
                self.print(line);
            }
        }
        // A line that goes and comes back is news again.
        self.printed = lines.into_iter().collect();
    }

    fn print(&self, line: &str) {
        let context = self.context.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let line = format!("{} {context}{line}\n", Timestamp::now().strftime("%H:%M:%SZ"));
        if self.printer.is_text() {
            output::to_stdout(line.as_bytes()).ok();
        } else {
            // Any other format is one document, which these lines would spoil.
            output::to_stderr(&line);
        }
    }
}
