//! The objects of one install, and their judgement.

use std::{
    collections::{BTreeSet, HashSet},
    io::Read,
};

use internment::ArcIntern;

use super::{
    copies::{Copies, MAX_COPIES},
    error::ManifestError,
    kept::KeptObject,
    locate::{Likeness, Locator},
    place::Origin,
    reader::{Contents, Manifest, hash_of},
    role::ManifestRole,
    stream::{self, Sink},
    template,
};
use crate::{
    finding::{Finding, report::Report},
    k8s::{
        identity::{Kind, ObjectRef, group_of},
        object::Object,
    },
    rules::apis::{apiservice_takeover, duplicate_object},
    snapshot::Snapshot,
    verdict::Judge,
};

pub struct Manifests {
    namespace: String,
    kept: Vec<KeptObject>,
    copies: Copies,
    /// The positions of the objects that share a name by design.
    transient: BTreeSet<usize>,
    /// Kubernetes objects, kept or not.
    pub seen: usize,
}

impl Sink for Manifests {
    fn add(&mut self, manifest: &Manifest<'_>, mut origin: Origin) -> Result<(), String> {
        let Manifest { api_version, kind, json, .. } = *manifest;
        if let Some(meant) = Kind::misspelt(group_of(api_version), kind) {
            return Err(format!("there is no kind {kind}; write {}", meant.name()));
        }
        let role = ManifestRole::of(manifest);
        if role == ManifestRole::NotApplied {
            self.seen += 1;
            return Ok(());
        }
        let decode = |json: &str| Object::from_manifest(api_version, kind, json, &self.namespace);
        let object = decode(json).map_err(|error| format!("invalid {kind}: {error}"))?;
        let id = &object.id;
        if id.kind.known().is_some() && (id.name.contains("{{") || id.namespace().contains("{{")) {
            return Err(template::UNRENDERED.into());
        }
        let position = self.kept.len();
        let hash = hash_of(json);
        if role == ManifestRole::Transient {
            self.transient.insert(position);
        } else if !self.copies.add(id, position, hash) {
            return Err(format!(
                "more than the limit of {MAX_COPIES} different objects are named {id}; \
                 judge each environment apart with --each"
            ));
        }
        let unpatched = origin.patched.as_ref().and_then(|patched| decode(&patched.before).ok());
        self.seen += 1;
        // Rules find fault with the fields of known kinds only.
        origin.piped.take_if(|_| object.id.kind.known().is_none());
        let built = origin.is_built.then(|| ArcIntern::new(json.into()));
        let unpatched = unpatched.map(Box::new);
        self.kept.push(KeptObject { object, origin, unpatched, built, hash });
        Ok(())
    }
}

impl Manifests {
    /// `namespace` is given to namespaced objects that name none.
    pub fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            kept: Vec::new(),
            copies: Copies::default(),
            transient: BTreeSet::new(),
            seen: 0,
        }
    }

    pub fn read(&mut self, name: &str, input: impl Read + Send) -> Result<(), ManifestError> {
        stream::read(input, name, Contents::Manifests, self).map(drop)
    }

    pub(super) fn objects(&self) -> &[KeptObject] {
        &self.kept
    }

    pub(super) fn last_copy_of(&self, id: &ObjectRef) -> Option<usize> {
        self.copies.of(id).pop()
    }

    pub fn apply_to(self, snapshot: &mut Snapshot) {
        for kept in self.kept {
            snapshot.apply(kept.object);
        }
    }

    #[cfg(test)]
    pub fn into_snapshot(self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        self.apply_to(&mut snapshot);
        snapshot
    }

    /// Judges these manifests as one install, and points each finding at its place in them.
    pub fn check(&self, judge: &Judge<'_>, existing: &Snapshot) -> Report {
        let mut report = self.judge(judge, existing, |kept| &kept.object);
        let without_patches = || {
            let report = self.judge(judge, existing, KeptObject::without_patches);
            report.findings.iter().chain(&report.exempted).map(Likeness::of).collect()
        };
        let locator = Locator::new(&self.kept, &self.copies, without_patches);
        report.all_findings_mut().for_each(|finding| locator.locate(finding));
        report.sort();
        report
    }

    /// `form` chooses between an object as it was built, and as it would be without its patches.
    fn judge(
        &self,
        judge: &Judge<'_>,
        existing: &Snapshot,
        form: fn(&KeptObject) -> &Object,
    ) -> Report {
        let judge_only = |positions: Vec<usize>| {
            let objects = positions.iter().map(|&position| form(&self.kept[position]).clone());
            let mut report = judge.check(existing, objects.collect());
            for finding in report.all_findings_mut() {
                finding.position = finding.position.map(|within| positions[within]);
            }
            report
        };
        let is_about_copies = |finding: &Finding| finding.rule == duplicate_object::RULE.name;

        // Two rules compare the objects of one name, and must see them all at once.
        let rounds = self.copies.rounds();
        let mut report = Report::default();
        if rounds.len() > 1 {
            report = judge_only(self.copies.all());
            report.retain_findings(|finding| {
                is_about_copies(finding) || finding.rule == apiservice_takeover::RULE.name
            });
        }
        for round in rounds {
            // A hook runs before the object that replaces it.
            let mut of_round = judge_only(self.transient.iter().copied().chain(round).collect());
            of_round.retain_findings(|finding| !is_about_copies(finding));
            merge(&mut report, of_round);
        }
        report
    }
}

/// Adds what is new. What could not be read is the same in each round, and a finding may be.
fn merge(report: &mut Report, mut later: Report) {
    let key = |finding: &Finding| (finding.identity.clone(), finding.position, finding.is_error());
    let known: HashSet<_> = report.findings.iter().chain(&report.exempted).map(key).collect();
    later.retain_findings(|finding| !known.contains(&key(finding)));
    report.findings.extend(later.findings);
    report.exempted.extend(later.exempted);

    supersede(&mut report.skipped, later.skipped, |old, new| old.rule == new.rule);
    supersede(&mut report.unchecked, later.unchecked, |old, new| old.subject == new.subject);
    supersede(&mut report.addons, later.addons, |old, new| old.object == new.object);
    supersede(&mut report.wanted, later.wanted, PartialEq::eq);
    report.refused.extend(later.refused);
    report.config = later.config;
}

fn supersede<T>(items: &mut Vec<T>, later: Vec<T>, is_same: fn(&T, &T) -> bool) {
    items.retain(|old| !later.iter().any(|new| is_same(old, new)));
    items.extend(later);
}
