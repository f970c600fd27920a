//! The fixes as a patch for `git apply`, which passes over the comments before the first file.
//!
//! <https://git-scm.com/docs/git-diff#generate_patch_text_with_p>

use std::path::Path;

use similar::{Algorithm, DiffOp, capture_diff_slices, group_diff_ops};

use super::{digest::Digest, subject::within};
use crate::{
    finding::source_patch::{ChangedFile, Mended, PatchEntry, SourcePatch},
    text::{counted, list, printable},
};

const CONTEXT_LINES: usize = 3;
const MOST_FILES_NAMED: usize = 5;

pub fn render(digest: &Digest<'_>) -> String {
    let subject = digest.subject;
    let nothing = SourcePatch::default();
    let mut parts = subject.parts().into_iter();
    let patch = parts.find_map(|part| part.report.source_patch.as_deref()).unwrap_or(&nothing);

    let mended = patch.entries.iter().filter(|entry| entry.outcome.is_ok()).count();
    let mut lines = vec![format!(
        "upgate's fixes for {mended} of {}. Read them, and run `git apply` at the top of the \
         repository.",
        counted(patch.entries.len(), "finding")
    )];
    for entry in &patch.entries {
        lines.push(String::new());
        lines.extend(describe(entry));
    }
    if !digest.notes.is_empty() {
        lines.push(String::new());
        lines.extend(digest.notes.iter().map(ToString::to_string));
    }
    let comment = |line: &String| format!("# {}", printable(line)).trim_end().to_owned() + "\n";
    lines.iter().map(comment).chain(patch.files.iter().map(file_diff)).collect()
}

fn describe(PatchEntry { part, finding, outcome }: &PatchEntry) -> Vec<String> {
    let place = within(&Vec::from_iter(part.as_deref()));
    let severity = finding.severity.name();
    let mut lines = vec![format!("{severity}[{}]: {}{place}", finding.rule, finding.message)];
    match outcome {
        Ok(Mended { files, overridden_because }) => {
            let files = list(files.iter().map(|file| file.display()), MOST_FILES_NAMED);
            lines.push(match overridden_because {
                Some(reason) => format!("Overridden in {files}, because {reason}."),
                None => format!("Patched in {files}."),
            });
        }
        Err(reason) => {
            lines.push(format!("No patch, because {reason}."));
            lines.extend(finding.source.iter().map(|at| format!("At {}:{}", at.file, at.line)));
            lines.push(format!("Fix: {}", finding.fix));
        }
    }
    lines
}

fn file_diff(file: &ChangedFile) -> String {
    // To Git only a line feed ends a line.
    let [before, after] =
        [&file.before, &file.after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let [old_name, new_name] = ["a", "b"].map(|side| git_name(&Path::new(side).join(&file.path)));
    let mut diff = format!("diff --git {old_name} {new_name}\n--- {old_name}\n+++ {new_name}\n");
    // Myers alone takes the square of the number of edits.
    let operations = capture_diff_slices(Algorithm::Patience, &before, &after);
    for hunk in group_diff_ops(operations, CONTEXT_LINES) {
        diff += &hunk_text(&hunk, &before, &after);
    }
    diff
}

fn hunk_text(hunk: &[DiffOp], before: &[&str], after: &[&str]) -> String {
    let mut lines = String::new();
    for change in hunk.iter().flat_map(|operation| operation.iter_changes(before, after)) {
        lines += &format!("{}{}", change.tag(), change.value());
        if !change.value().ends_with('\n') {
            lines += "\n\\ No newline at end of file\n";
        }
    }
    let range = |side: fn(&DiffOp) -> std::ops::Range<usize>| {
        let start = hunk.first().map_or(0, |first| side(first).start);
        let length: usize = hunk.iter().map(|operation| side(operation).len()).sum();
        // An empty range is given by the line before it.
        format!("{},{length}", start + usize::from(length > 0))
    };
    format!("@@ -{} +{} @@\n{lines}", range(DiffOp::old_range), range(DiffOp::new_range))
}

/// Any unusual name is in quotes, with C's escapes.
fn git_name(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let escaped = |byte: &u8| match byte {
        byte if is_plain(byte) || *byte == b' ' => char::from(*byte).to_string(),
        byte => format!("\\{byte:03o}"),
    };
    let name: String = bytes.iter().map(escaped).collect();
    if bytes.iter().all(is_plain) { name } else { format!("\"{name}\"") }
}
