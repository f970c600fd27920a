//! The objects of one install, and their judgement.

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::Read,
};

use super::{
    copies::{Copies, MAX_COPIES},
    error::ManifestError,
    locate::{KeptObject, Locator, likeness},
    place::Origin,
    reader::{Contents, Manifest},
    stream::{self, Sink},
    template,
};
use crate::{
    finding::{Finding, report::Report},
    k8s::{
        identity::{Kind, group_of},
        object::Object,
    },
    rules::apis::{apiservice_takeover, duplicate_object},
    snapshot::Snapshot,
    verdict::Judge,
};

/// By annotation, the hooks that no install or upgrade runs.
const OTHER_OCCASIONS: [(&str, &[&str]); 2] = [
    (
        "helm.sh/hook",
        &[
            "pre-delete",
            "post-delete",
            "pre-rollback",
            "post-rollback",
            "test",
            "test-success",
            "test-failure",
        ],
    ),
    ("argocd.argoproj.io/hook", &["PreDelete", "PostDelete", "SyncFail", "Skip"]),
];

pub struct Manifests {
    namespace: String,
    kept: Vec<KeptObject>,
    copies: Copies,
    /// Objects that share a name by design: hooks, and those with `generateName`.
    transient: BTreeSet<usize>,
    /// Kubernetes objects, kept or not.
    pub seen: usize,
}

impl Sink for Manifests {
    fn add(&mut self, manifest: &Manifest<'_>, origin: Origin) -> Result<(), String> {
        let Manifest { api_version, kind, json, .. } = *manifest;
        if let Some(meant) = Kind::misspelt(group_of(api_version), kind) {
            return Err(format!("there is no kind {kind}; write {}", meant.name()));
        }
        let role = Role::of(manifest);
        if role == Role::NotApplied {
            self.seen += 1;
            return Ok(());
        }
        let decode = |json: &str| Object::from_manifest(api_version, kind, json, &self.namespace);
        let object = decode(json).map_err(|error| format!("invalid {kind}: {error}"))?;
        let id = &object.id;
        if id.kind.known().is_some() && (id.name.contains("{{") || id.namespace().contains("{{")) {
            return Err(template::UNRENDERED.into());
        }
        let (position, hash) =
            (self.kept.len(), BuildHasherDefault::<DefaultHasher>::default().hash_one(json));
        if role == Role::Transient {
            self.transient.insert(position);
        } else if !self.copies.add(id, position, hash) {
            return Err(format!(
                "more than the limit of {MAX_COPIES} different objects are named {id}; \
                 judge each environment apart with --each"
            ));
        }
        let unpatched = origin.patched.as_ref().and_then(|patched| decode(&patched.before).ok());
        self.seen += 1;
        self.kept.push(KeptObject { object, origin, unpatched: unpatched.map(Box::new) });
        Ok(())
    }
}

#[derive(PartialEq)]
enum Role {
    Lasting,
    Transient,
    NotApplied,
}

impl Role {
    fn of(manifest: &Manifest<'_>) -> Self {
        let annotations = manifest.annotations();
        let hook = OTHER_OCCASIONS.iter().find_map(|(key, occasions)| {
            Some(annotations.get(*key)?.split(',').all(|own| occasions.contains(&own.trim())))
        });
        let is_local = annotations.get("config.kubernetes.io/local-config");
        match hook {
            Some(_) if manifest.is_live() => Self::Lasting,
            Some(true) => Self::NotApplied,
            _ if is_local.is_some_and(|value| value != "false") => Self::NotApplied,
            None if manifest.name().is_some() => Self::Lasting,
            _ => Self::Transient,
        }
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
            let report =
                self.judge(judge, existing, |it| it.unpatched.as_deref().unwrap_or(&it.object));
            report.findings.iter().chain(&report.exempted).map(likeness).collect()
        };
        let locator = Locator::new(&self.kept, &self.copies, without_patches);
        for finding in report.findings.iter_mut().chain(&mut report.exempted) {
            locator.locate(finding);
        }
        report.sort();
        report
    }

    fn judge(
        &self,
        judge: &Judge<'_>,
        existing: &Snapshot,
        form: fn(&KeptObject) -> &Object,
    ) -> Report {
        let judge_only = |positions: Vec<usize>| {
            let objects = positions.iter().map(|&at| form(&self.kept[at]).clone());
            let mut report = judge.check(existing, objects.collect());
            for finding in report.findings.iter_mut().chain(&mut report.exempted) {
                finding.position = finding.position.map(|within| positions[within]);
            }
            report
        };
        let is_about_copies = |finding: &Finding| finding.rule == duplicate_object::RULE.name;
        let rounds = self.copies.rounds();
        let mut report = Report::default();
        if rounds.len() > 1 {
            report = judge_only(self.copies.all());
            let is_kept =
                |it: &Finding| is_about_copies(it) || it.rule == apiservice_takeover::RULE.name;
            report.findings.retain(is_kept);
            report.exempted.retain(is_kept);
        }
        for round in rounds {
            // A hook runs before the object that replaces it.
            let mut more = judge_only(self.transient.iter().copied().chain(round).collect());
            more.findings.retain(|finding| !is_about_copies(finding));
            more.exempted.retain(|finding| !is_about_copies(finding));
            report = merged(report, more);
        }
        report
    }
}

/// What could not be read is the same in each round, and a finding may be.
fn merged(mut earlier: Report, mut later: Report) -> Report {
    let key = |it: &Finding| (it.identity.clone(), it.position, it.severity.name());
    let known: HashSet<_> = earlier.findings.iter().chain(&earlier.exempted).map(key).collect();
    earlier.findings.extend(later.findings.drain(..).filter(|it| !known.contains(&key(it))));
    earlier.exempted.extend(later.exempted.drain(..).filter(|it| !known.contains(&key(it))));
    earlier.skipped.retain(|it| later.skipped.iter().all(|other| other.rule != it.rule));
    earlier.unchecked.retain(|it| later.unchecked.iter().all(|other| other.subject != it.subject));
    earlier.wanted.retain(|input| !later.wanted.contains(input));
    earlier.addons.retain(|it| later.addons.iter().all(|other| other.object != it.object));
    earlier.config = later.config;
    earlier.addons.append(&mut later.addons);
    earlier.refused.append(&mut later.refused);
    earlier.skipped.append(&mut later.skipped);
    earlier.unchecked.append(&mut later.unchecked);
    earlier.wanted.append(&mut later.wanted);
    earlier
}
