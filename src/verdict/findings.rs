//! Gives each fault its words, its owner and its exemption.

use std::{collections::BTreeSet, slice};

use jiff::Timestamp;

use super::evaluation::Graded;
use crate::{
    analysis::{
        fault::{Fault, Weight},
        harm::{self, Harm},
    },
    config::Config,
    finding::{
        Finding,
        fix::{Action, Command, Fix, LiveRevision},
        report::Report,
        teams::TeamDirectory,
    },
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        owner::Owner,
    },
    snapshot::Snapshot,
    text::{list, printable},
};

/// The kinds that a pod names or must fit in. A fault of one is mended for its workloads' sake.
const KINDS_THAT_PODS_NEED: [&str; 10] = [
    "ConfigMap",
    "LimitRange",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PriorityClass",
    "ResourceQuota",
    "RuntimeClass",
    "Secret",
    "ServiceAccount",
];

pub struct FindingWriter<'a> {
    pub config: &'a Config,
    pub now: Timestamp,
    pub snapshot: &'a Snapshot,
    pub incoming: &'a [Object],
}

impl FindingWriter<'_> {
    pub fn add(&self, faults: Vec<Graded>, report: &mut Report) {
        for graded in faults {
            let finding = self.finding(graded, &report.teams);
            match finding.exemption {
                Some(_) => report.exempted.push(finding),
                None => report.findings.push(finding),
            }
        }
    }

    fn finding(
        &self,
        Graded { rule, severity, fault, position }: Graded,
        teams: &TeamDirectory,
    ) -> Finding {
        let incoming = position.and_then(|position| self.incoming.get(position));
        let object = incoming.or_else(|| self.snapshot.get(&fault.object));

        let mut fix = self.with_live_objects(fault.fix.clone());
        // A finding about a manifest points at the file to change already.
        if incoming.is_none()
            && let Some(owner) = fix.main_command().and_then(|command| command.contested_by.clone())
        {
            fix = fix.say(format!(
                " Make this change in {owner}, which would undo a patch or fail on it."
            ));
        }
        let mut owner = object.and_then(|object| object.owner.as_deref()).cloned();
        if owner.is_none() && KINDS_THAT_PODS_NEED.contains(&fault.object.kind.name()) {
            match &self.owners_of_workloads(&fault.victims)[..] {
                [only] => owner = only.cloned(),
                several => fix = fix.then(naming_owners(several)),
            }
        }

        let part = fault.part.as_deref();
        let mut finding = Finding {
            rule: rule.name,
            severity,
            object: fault.object.clone(),
            message: printable(&fault.message).into(),
            fix,
            related: fault.related().cloned().collect(),
            release: fault.release,
            team: team_of(&fault, teams).map(|team| printable(team).into()),
            owner,
            source: None,
            doubt: None,
            exemption: self.exemption(rule.name, &fault, object),
            part: fault.part.clone(),
            position,
            victim_fixes: fault.victim_fixes.clone(),
            harms: harm::fingerprints(part, &fault.harms),
            victim_harms: victim_harms(&fault),
            identity: harm::identity(rule.name, &fault.object, part, &fault.harms),
        };
        if let Weight::Lowered(caveat) = &fault.weight {
            finding.lower(caveat);
        }
        finding
    }

    /// Why the fault does not count. Exempting either side of a clash is enough.
    fn exemption(&self, rule: &str, fault: &Fault, object: Option<&Object>) -> Option<String> {
        let counterparts = fault.counterparts.iter().map(|id| (id, self.snapshot.get(id)));
        let mut sides = [(&fault.object, object)].into_iter().chain(counterparts);
        let reason = sides.find_map(|(id, object)| {
            if object.is_some_and(|object| object.allows(rule)) {
                return Some(format!("annotation on {id}"));
            }
            let entry = self.config.exemptions(rule, self.now).find(|entry| entry.covers(id))?;
            Some(entry.reason.clone())
        })?;
        Some(printable(&reason).into())
    }

    /// Each owner once. `None` stands for the workloads that have none.
    fn owners_of_workloads(&self, victims: &[ObjectRef]) -> Vec<Option<&Owner>> {
        let objects = victims.iter().filter_map(|id| self.snapshot.get(id));
        let workloads = objects.filter(|object| object.workload().is_some());
        let owners: BTreeSet<_> = workloads.map(|workload| workload.owner.as_deref()).collect();
        owners.into_iter().collect()
    }

    /// Tells each patch what is known of the object that it changes.
    fn with_live_objects(&self, mut fix: Fix) -> Fix {
        fix.commands_mut().for_each(|command| self.describe_patched_object(command));
        fix
    }

    fn describe_patched_object(&self, command: &mut Command) {
        let Action::Patch { object, subresource, .. } = &command.action else { return };
        let Some(live) = self.snapshot.get(object) else { return };
        if let (Some(uid), Some(generation)) = (&live.uid, live.generation) {
            command.made_for = Some(LiveRevision { uid: (**uid).into(), generation });
        }
        // No tool deploys an object's status.
        if subresource.is_none() {
            command.contested_by = live.owner.as_deref().cloned();
        }
    }
}

/// The first harm is the finding's own, and is never among these.
fn victim_harms(fault: &Fault) -> Vec<(ObjectRef, String)> {
    let of_victims = fault.harms.iter().skip(1).filter_map(|harm| match harm {
        Harm::State { object, .. } if *object != fault.object && object.is_of_a_team() => {
            let mut fingerprints = harm::fingerprints(fault.part.as_deref(), slice::from_ref(harm));
            Some((object.clone(), fingerprints.pop()?))
        }
        _ => None,
    });
    of_victims.collect()
}

/// That of its object. What pods need, such as a Secret or a volume, goes with their workloads if
/// those are all one team's.
fn team_of<'a>(fault: &'a Fault, teams: &'a TeamDirectory) -> Option<&'a str> {
    let kind = &fault.object.kind;
    if KINDS_THAT_PODS_NEED.contains(&kind.name()) && *kind != Kind::NAMESPACE {
        let users = fault.related().filter(|id| !KINDS_THAT_PODS_NEED.contains(&id.kind.name()));
        let of_victims: BTreeSet<&str> = users.filter_map(|id| teams.team_of(id)).collect();
        if of_victims.len() == 1 {
            return of_victims.first().copied();
        }
    }
    teams.team_of(&fault.object)
}

/// A finding has one `owner`, so where its workloads have several, the fix names them.
fn naming_owners(owners: &[Option<&Owner>]) -> Fix {
    let known: Vec<&Owner> = owners.iter().flatten().copied().collect();
    if known.is_empty() {
        return Fix::default();
    }
    Fix::new(format!(" Among the workloads are those of {}.", list(known, 3)))
}
