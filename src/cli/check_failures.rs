//! Words the failures of builds. One cause is one message, however many installs it fails.

use indexmap::{IndexMap, IndexSet};

use super::output;
use crate::{
    finding::report::Unchecked,
    manifest::{
        repository::install::{BuildFailure, Install},
        unfollowed,
    },
    text::{counted, list, printable, shell_word, with_causes},
};

/// With more, the flags would bury the cause.
const MOST_EXCLUDES: usize = 3;

/// By the cause's message.
pub struct FailureNotes(IndexMap<String, Unchecked>);

#[derive(Default)]
struct Affected<'a> {
    installs: usize,
    excludes: IndexSet<&'a str>,
}

impl FailureNotes {
    pub fn of(installs: &[Install]) -> Self {
        let mut by_cause: IndexMap<String, Affected<'_>> = IndexMap::new();
        for BuildFailure { error, exclude } in installs.iter().flat_map(|install| &install.failures)
        {
            let affected = by_cause.entry(with_causes(error)).or_default();
            affected.installs += 1;
            affected.excludes.insert(exclude);
        }
        let with_note = |(cause, affected): (String, Affected<'_>)| {
            let note = affected.note(&cause);
            (cause, note)
        };
        Self(by_cause.into_iter().map(with_note).collect())
    }

    /// The report may be going to a file, and a CI log should say why the job failed.
    pub fn print(&self) {
        for note in self.0.values() {
            output::to_stderr(&format!("upgate: {}\n", printable(&note.reason)));
        }
    }

    /// Installs with the same cause get equal notes, which a report shows as one.
    pub fn about(&self, install: &Install) -> impl Iterator<Item = Unchecked> {
        let causes = install.failures.iter().map(|failure| with_causes(&failure.error));
        causes.filter_map(|cause| self.0.get(&cause).cloned())
    }
}

impl Affected<'_> {
    fn note(&self, cause: &str) -> Unchecked {
        let flags = self.excludes.iter().map(|path| format!("--exclude {}", shell_word(path)));
        let flags = flags.collect::<Vec<_>>().join(" ");
        let folders = list(&self.excludes, MOST_EXCLUDES);
        if self.installs == 1 {
            let reason = format!("{cause}. To leave it out, add {flags}");
            return unfollowed::entry(&folders, &reason, true);
        }
        let installs = counted(self.installs, "install");
        let reason = if self.excludes.len() <= MOST_EXCLUDES {
            format!("{cause}. That fails {installs}. To leave them out, add {flags}")
        } else {
            format!("{cause}. That fails {installs}. To leave them out, --exclude their folders")
        };
        unfollowed::entry(&folders, &reason, true)
    }
}
