//! Finds a finding of one audit again in another.
//!
//! A fingerprint alone will not do: that of a finding about many nodes or pods changes with the
//! first of them. Its harms stay, so two findings are the same if they share one.

use std::collections::{BTreeSet, HashMap};

use crate::report::stored::{ObjectName, StoredFinding};

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Harm(&'a str),
    Object(&'a ObjectName),
}

pub struct FindingIndex<'a> {
    findings: Vec<&'a StoredFinding>,
    /// Positions in `findings`, by their rule and each of their keys.
    positions: HashMap<(&'a str, Key<'a>), Vec<usize>>,
}

fn harm_keys(finding: &StoredFinding) -> impl Iterator<Item = (&str, Key<'_>)> {
    finding.harms.iter().flatten().map(|harm| (finding.rule.as_str(), Key::Harm(harm)))
}

fn object_key(finding: &StoredFinding) -> (&str, Key<'_>) {
    (&finding.rule, Key::Object(&finding.object))
}

impl<'a> FindingIndex<'a> {
    pub fn of(findings: &[&'a StoredFinding]) -> Self {
        let mut positions: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, finding) in findings.iter().enumerate() {
            for key in harm_keys(finding).chain([object_key(finding)]) {
                positions.entry(key).or_default().push(position);
            }
        }
        Self { findings: findings.to_vec(), positions }
    }

    fn with_key(&self, key: (&'a str, Key<'a>)) -> impl Iterator<Item = usize> {
        self.positions.get(&key).into_iter().flatten().copied()
    }

    fn sharing_a_harm(&self, finding: &'a StoredFinding) -> BTreeSet<usize> {
        harm_keys(finding).flat_map(|key| self.with_key(key)).collect()
    }

    /// Those of its findings that are the same as `finding`, which is one of `others`.
    pub fn same_as(&self, finding: &'a StoredFinding, others: &Self) -> Vec<&'a StoredFinding> {
        let at = |position: usize| self.findings[position];
        let by_harm: Vec<_> = self.sharing_a_harm(finding).into_iter().map(at).collect();
        // Findings about different objects can share a harm. Each is then its own object's.
        if by_harm.iter().any(|same| same.object == finding.object) {
            return by_harm.into_iter().filter(|same| same.object == finding.object).collect();
        }
        if !by_harm.is_empty() {
            return by_harm;
        }
        // A budget that was edited and still allows no eviction is not fixed, even if its harm
        // has another name now.
        let by_object = self.with_key(object_key(finding)).map(at);
        by_object.filter(|same| others.sharing_a_harm(same).is_empty()).collect()
    }
}
