//! The short form of an audit's text: advice as one line for each rule, and notes folded together.

use super::{
    digest::{Digest, FindingGroup},
    grouping::{distinct, grouped},
    notes::{Note, Topic},
    subject::within,
};
use crate::{
    config::Config,
    finding::{Finding, Gravity},
    k8s::identity::{Kind, ObjectRef},
    text::{list, printable},
};

const MOST_OBJECTS: usize = 3;
const MOST_SUBJECTS: usize = 5;
const MOST_ADDONS: usize = 12;

/// Whether one line will do. Advice that decides the exit code is told in full.
pub fn is_folded(digest: &Digest<'_>, group: &FindingGroup<'_, '_>) -> bool {
    let decides_exit =
        digest.threshold.least == Some(Gravity::Advice) && !group.first.is_in_baseline;
    group.first.finding.gravity() == Gravity::Advice && !decides_exit
}

pub fn advice_line(group: &FindingGroup<'_, '_>) -> String {
    let first = group.first.finding;
    let objects = distinct(group.entries().flat_map(|entry| objects_of(entry.finding)));
    let clusters = distinct(group.entries().flat_map(|entry| entry.parts()));
    let mut line = format!("{}[{}]: {}", first.severity.name(), first.rule, group.title());
    if !objects.is_empty() {
        line += &format!(": {}", list(objects, MOST_OBJECTS));
    }
    printable(&(line + &within(&clusters))).into()
}

/// A finding about the cluster as a whole is best known by the objects that it concerns.
fn objects_of(finding: &Finding) -> &[ObjectRef] {
    if finding.object.kind == Kind::CLUSTER {
        &finding.related
    } else {
        std::slice::from_ref(&finding.object)
    }
}

pub fn notes<'a>(digest: &Digest<'a>) -> Vec<Note<'a>> {
    let mut notes = Vec::new();
    for topic in Topic::ALL {
        let all = digest.notes_on(topic);
        match topic {
            // Without a label these are namespaces, which the findings above have named.
            Topic::Team => {
                if digest.subject.parts().iter().any(|part| part.report.teams.label.is_some()) {
                    notes.extend(all.cloned());
                }
            }
            Topic::Config => {
                notes.extend(all.filter(|note| note.text != Config::DEFAULTS).cloned())
            }
            Topic::AddOn => notes.extend(addons(digest)),
            Topic::Exempted | Topic::Unchecked => {
                let alike = grouped(all, |&note| (note.blocks_verdict, &note.rules, &note.text));
                notes.extend(alike.iter().map(|alike| merged(alike)));
            }
            Topic::AlreadyBroken | Topic::Rollout | Topic::Support | Topic::Skipped => {
                notes.extend(all.cloned())
            }
        }
    }
    // What stands in the way of "safe" comes last, just above the verdict.
    notes.sort_by_key(|note| note.blocks_verdict);
    notes
}

/// Of notes that differ only in their subjects.
fn merged<'a>(alike: &[&Note<'a>]) -> Note<'a> {
    let subjects = distinct(alike.iter().filter_map(|note| note.subject.as_deref()));
    let most = if alike[0].blocks_verdict { usize::MAX } else { MOST_SUBJECTS };
    let subject = (!subjects.is_empty()).then(|| list(subjects, most));
    Note { subject, ..alike[0].clone() }
}

/// One that needs something done has a finding of its own.
fn addons<'a>(digest: &Digest<'a>) -> Option<Note<'a>> {
    let found = digest.subject.parts().into_iter().flat_map(|part| &part.report.addons);
    let mut names = distinct(found.map(|addon| match &addon.version {
        Some(version) => format!("{} {version}", addon.name),
        None => addon.name.clone(),
    }));
    names.sort_by_key(|name| name.to_lowercase());
    (!names.is_empty()).then(|| Note::new(Topic::AddOn, &list(names, MOST_ADDONS)))
}
