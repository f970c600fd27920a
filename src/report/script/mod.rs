//! The fixes as a shell script, to review and then run.

mod step;
#[cfg(test)]
mod tests;
mod undo;

use self::step::ScriptStep;
use super::digest::Digest;
use crate::text::printable;

const HEADER: &str = "\
#!/bin/sh
# upgate's fixes. Read them before you run this.
# Only commands that mend an error, take no workload down and leave their object its purpose are
# run. The others are commented out, for you to decide. So is every patch of an object that Helm,
# Argo CD or another tool deploys: make that change in its source.
# A patch fails, and changes nothing, if what it would overwrite has changed since upgate read it.
# Each object is saved before it is changed, and the last line printed puts it all back.
status=0
";

pub fn render(digest: &Digest<'_>) -> String {
    let subject = digest.subject;
    let mut blocks = Vec::new();
    let mut changes = 0;
    for cluster in subject.unreachable() {
        blocks.push(comment(&format!("{} could not be audited: {}", cluster.name, cluster.reason)));
    }
    // Each cluster gets its own commands, so findings are not merged as in the other formats.
    for part in subject.parts() {
        if let Some(name) = part.name
            && !part.report.findings.is_empty()
        {
            blocks.push(comment(&format!("--- {} {name}", subject.noun())));
        }
        if !part.report.is_complete() {
            blocks.push(comment("Some rules could not run, so fixes may be missing."));
        }
        for step in ScriptStep::all_for(&part.report.findings) {
            blocks.push(render_step(&step, &mut changes));
        }
    }
    blocks.push(digest.notes.iter().map(|note| comment(&note.to_string())).collect());

    let body = blocks.join("\n");
    let (opening, closing) = if changes > 0 { (undo::OPENING, undo::CLOSING) } else { ("", "") };
    format!("{HEADER}{opening}\n{body}\n{closing}exit \"$status\"\n")
}

/// `changes` counts the steps that are run.
fn render_step(step: &ScriptStep<'_>, changes: &mut usize) -> String {
    let mut text = String::new();
    for finding in &step.findings {
        let severity = finding.severity.name();
        text += &comment(&format!("{severity}[{}]: {}", finding.rule, finding.message));
        text += &comment(&format!("Fix: {}", finding.fix));
    }
    let Some(command) = step.command() else { return text };
    let guarded = step::guarded(&command);
    if !step.is_run() {
        return text + &comment(&guarded.to_string());
    }
    *changes += 1;
    text + &undo::around(&guarded, &command, *changes)
}

fn comment(text: &str) -> String {
    format!("# {}\n", printable(text))
}
