//! The fixes as changes to the files of a repository.

use std::path::PathBuf;

use super::Finding;

#[derive(Debug, Default)]
pub struct SourcePatch {
    pub files: Vec<ChangedFile>,
    /// One for each finding of the run.
    pub entries: Vec<PatchEntry>,
}

#[derive(Debug)]
pub struct ChangedFile {
    /// From the top of the repository.
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

#[derive(Debug)]
pub struct PatchEntry {
    /// The name of the finding's install or cluster.
    pub part: Option<String>,
    pub finding: Finding,
    /// The error completes "No patch, because …".
    pub outcome: Result<Mended, String>,
}

#[derive(Clone, Debug)]
pub struct Mended {
    /// From the top of the repository.
    pub files: Vec<PathBuf>,
    /// Why the field is overridden, and not changed where it is set.
    pub overridden_because: Option<String>,
}
