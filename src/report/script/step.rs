//! Which commands the script runs, and how it joins and guards them.

use crate::{
    finding::{
        Finding,
        fix::{Action, Command, Effect, FieldEdit, LiveRevision, Patch},
    },
    k8s::identity::ObjectRef,
    report::grouping::grouped,
};

/// One command, and the findings that it mends.
pub struct ScriptStep<'a> {
    pub findings: Vec<&'a Finding>,
}

/// Findings with equal keys are mended by one command.
#[derive(PartialEq, Eq, Hash)]
enum StepKey<'a> {
    /// A second patch of one object would fail its guard, since the first changes the generation.
    Patch {
        object: &'a ObjectRef,
        subresource: Option<&'a str>,
    },
    OtherCommand(String),
    /// What is not run is never joined. This is the finding's position.
    NotRun(usize),
}

impl<'a> ScriptStep<'a> {
    pub fn all_for(findings: &'a [Finding]) -> Vec<Self> {
        let key = |&(position, finding): &(usize, &'a Finding)| {
            let Some(command) = command_to_run(finding) else { return StepKey::NotRun(position) };
            match &command.action {
                Action::Patch { object, subresource, .. } => {
                    StepKey::Patch { object, subresource: *subresource }
                }
                _ => StepKey::OtherCommand(command.to_string()),
            }
        };
        let groups = grouped(findings.iter().enumerate(), key).into_iter();
        groups
            .map(|group| Self { findings: group.iter().map(|(_, finding)| *finding).collect() })
            .collect()
    }

    pub fn is_run(&self) -> bool {
        self.findings.iter().all(|finding| command_to_run(finding).is_some())
    }

    /// If it is a patch, it has the edits of every finding.
    pub fn command(&self) -> Option<Command> {
        let commands = || self.findings.iter().filter_map(|finding| finding.fix.main_command());
        let mut patches: Vec<&Patch> = Vec::new();
        for patch in commands().filter_map(patch_of) {
            if !patches.contains(&patch) {
                patches.push(patch);
            }
        }
        Some(with_edits(commands().next()?, patches.into_iter().flat_map(Patch::edits).collect()))
    }
}

fn command_to_run(finding: &Finding) -> Option<&Command> {
    let command = finding.fix.main_command()?;
    let is_harmless = command.effect == Effect::Changes && command.contested_by.is_none();
    (finding.is_error() && is_harmless && fails_if_stale(command)).then_some(command)
}

/// Whether the command changes nothing if the cluster is no longer as the audit saw it.
fn fails_if_stale(command: &Command) -> bool {
    match &command.action {
        Action::Patch { patch, .. } => command.made_for.is_some() || tests_each_change(patch),
        Action::Create(..) => true,
        Action::Run(_) | Action::SetAside { .. } => false,
    }
}

/// That is what guards an object whose kind has no generation.
fn tests_each_change(patch: &Patch) -> bool {
    let (tests, changes): (Vec<_>, Vec<_>) =
        patch.edits().into_iter().partition(FieldEdit::is_test);
    changes.iter().all(|change| tests.iter().any(|test| test.path == change.path))
}

/// A patch begins with tests that its object is the one that was audited, and is unchanged.
pub fn guarded(command: &Command) -> Command {
    let mut edits = Vec::new();
    if let Some(LiveRevision { uid, generation }) = &command.made_for {
        edits.push(FieldEdit::test("/metadata/uid", uid));
        edits.push(FieldEdit::test("/metadata/generation", generation));
    }
    edits.extend(patch_of(command).into_iter().flat_map(Patch::edits));
    with_edits(command, edits)
}

fn patch_of(command: &Command) -> Option<&Patch> {
    if let Action::Patch { patch, .. } = &command.action { Some(patch) } else { None }
}

/// Any command but a patch stays as it is.
fn with_edits(command: &Command, edits: Vec<FieldEdit>) -> Command {
    let mut command = command.clone();
    if let Action::Patch { patch, .. } = &mut command.action {
        *patch = Patch::Edits(edits);
    }
    command
}
