//! The files that Flux leaves out when it packs a Git repository.
//!
//! <https://github.com/fluxcd/pkg/blob/main/sourceignore/sourceignore.go>

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::manifest::repository::{
    checkout::Checkout,
    pattern::{FilePattern, Star},
    spec,
};

const FILE_NAME: &str = ".sourceignore";
/// Those of Flux's defaults that can match YAML. Any pattern of the user's turns them off.
const DEFAULT_PATTERNS: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n\
    .drone.yml\ncloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n\
    .sops.yaml\n.flux.yaml";

pub struct SourceIgnore<'a> {
    checkout: &'a Checkout,
    /// Of each folder's `.sourceignore`, by the folder's path from the top of the repository.
    by_folder: HashMap<PathBuf, Vec<IgnoreLine>>,
    /// The source's `spec.ignore`, which comes after all files.
    inline: Vec<IgnoreLine>,
    /// The source's `spec.sparseCheckout`. Without any, every folder is checked out.
    checked_out: Vec<PathBuf>,
}

/// A line in the syntax of `.gitignore`.
struct IgnoreLine {
    pattern: FilePattern,
    is_exception: bool,
    is_for_folders: bool,
}

impl<'a> SourceIgnore<'a> {
    pub fn new(checkout: &'a Checkout, inline: &str, checked_out: &[String]) -> Self {
        let tidy = |folder: &String| folder.trim_start_matches("./").into();
        Self {
            checkout,
            by_folder: HashMap::new(),
            inline: lines_of(inline),
            checked_out: checked_out.iter().map(tidy).collect(),
        }
    }

    /// The last line that matches the file, or a folder above it, decides.
    pub fn has(&mut self, file: &Path) -> bool {
        let file = self.checkout.relative(file);
        let is_checked_out = self.checked_out.is_empty()
            || self.checked_out.iter().any(|folder| file.starts_with(folder));
        if !is_checked_out {
            return true;
        }
        let mut has_lines = !self.inline.is_empty();
        let mut decision = decide(&self.inline, file);
        for folder in file.ancestors().skip(1) {
            let lines = self.lines_in(folder);
            has_lines |= !lines.is_empty();
            decision = decision.or_else(|| decide(lines, file.strip_prefix(folder).ok()?));
        }
        if !has_lines {
            decision = decide(&lines_of(DEFAULT_PATTERNS), file);
        }
        decision.unwrap_or(false)
    }

    fn lines_in(&mut self, folder: &Path) -> &[IgnoreLine] {
        self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
            let path = self.checkout.resolve_from_root(&folder.join(FILE_NAME).to_string_lossy());
            lines_of(&path.and_then(|path| spec::read_text(&path).ok()).unwrap_or_default())
        })
    }
}

/// Whether the file is ignored, or `None` if no line speaks of it.
fn decide(lines: &[IgnoreLine], file: &Path) -> Option<bool> {
    let is_about_file = |line: &&IgnoreLine| {
        let mut paths = file.ancestors().skip(usize::from(line.is_for_folders));
        paths.any(|path| path != Path::new("") && line.pattern.matches(path))
    };
    lines.iter().rfind(is_about_file).map(|line| !line.is_exception)
}

fn lines_of(text: &str) -> Vec<IgnoreLine> {
    let lines = text.lines().map(str::trim_end);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(IgnoreLine::parse).collect()
}

impl IgnoreLine {
    fn parse(line: &str) -> Self {
        let path = line.strip_prefix('!').unwrap_or(line).trim_end_matches('/');
        // A pattern with a slash begins at its file's folder. Any other matches at every depth.
        let pattern = if path.contains('/') {
            path.trim_start_matches('/').to_owned()
        } else {
            format!("**/{path}")
        };
        let without_braces = pattern.replace('{', "[{]").replace('}', "[}]");
        Self {
            pattern: FilePattern::new(&without_braces, Star::PartOfName),
            is_exception: line.starts_with('!'),
            is_for_folders: line.ends_with('/'),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_that_matches_a_file_or_its_folder_decides() {
        for (text, file, is_ignored) in [
            ("attic/", "apps/attic/job.yaml", Some(true)),
            ("attic/", "apps/attic", None),
            ("/attic", "apps/attic/job.yaml", None),
            ("apps/*.yaml", "apps/live/job.yaml", None),
            ("apps/**/old-*", "apps/live/old-job.yaml", Some(true)),
            ("# All but apps.\r\n/*\r\n!/apps/ \r\n", "apps/job.yaml", Some(false)),
            ("/*\n!/apps/", "docs/job.yaml", Some(true)),
            ("/*\n!/apps/live", "apps/live/job.yaml", Some(false)),
            ("{a,b}.yaml", "a.yaml", None),
        ] {
            assert_eq!(decide(&lines_of(text), Path::new(file)), is_ignored, "{text} {file}");
        }
    }
}
