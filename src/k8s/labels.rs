//! Labels and label selectors.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use internment::ArcIntern;
use serde::{Deserialize, Serialize};

/// The label that the API server puts on every Namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// Ends each key and each value. The API server allows it in neither.
const END: char = '\0';

/// These keys would be half of a cluster's label text. Each is stored as one control character,
/// whose code is its position here plus one.
const COMMON_KEYS: [&str; 24] = [
    "app.kubernetes.io/name",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/version",
    "app.kubernetes.io/component",
    "app.kubernetes.io/part-of",
    "app.kubernetes.io/managed-by",
    "helm.sh/chart",
    "pod-template-hash",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "kubernetes.io/hostname",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/instance-type",
    "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
];

/// The key that `stored` stands for, if it is a code.
fn common_key(stored: &str) -> Option<&'static str> {
    let &[code] = stored.as_bytes() else { return None };
    COMMON_KEYS.get(usize::from(code).checked_sub(1)?).copied()
}

fn push_key(text: &mut String, key: &str) {
    let code = (1_u8..).zip(COMMON_KEYS).find_map(|(code, common)| (common == key).then_some(code));
    let key = key.replace(END, "");
    match code {
        Some(code) => text.push(code.into()),
        // Only a manifest can have such a key, which must not be taken for a code.
        None if common_key(&key).is_some() => text.extend(key.escape_unicode()),
        None => text.push_str(&key),
    }
}

/// Sorted by key, in one text that all objects with the same labels share.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "BTreeMap<Box<str>, Box<str>>")]
pub struct Labels(Option<ArcIntern<Box<str>>>);

impl<T: AsRef<str>> From<BTreeMap<T, T>> for Labels {
    fn from(map: BTreeMap<T, T>) -> Self {
        let mut text = String::new();
        for (key, value) in &map {
            push_key(&mut text, key.as_ref());
            text.push(END);
            text.extend(value.as_ref().split(END));
            text.push(END);
        }
        Self((!text.is_empty()).then(|| ArcIntern::new(text.into())))
    }
}

impl Serialize for Labels {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(candidate, value)| (candidate == key).then_some(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = self.0.as_deref().map_or("", |text| text).split_terminator(END);
        std::iter::from_fn(move || {
            let key = parts.next()?;
            Some((common_key(key).unwrap_or(key), parts.next()?))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn with(&self, key: &str, value: &str) -> Self {
        BTreeMap::from_iter(self.iter().chain([(key, value)])).into()
    }

    /// Those that `others` lacks, or has with another value.
    pub fn without(&self, others: &Labels) -> Self {
        let others = BTreeSet::from_iter(others.iter());
        BTreeMap::from_iter(self.iter().filter(|label| !others.contains(label))).into()
    }

    pub fn contains_all(&self, wanted: &Labels) -> bool {
        wanted.iter().all(|(key, value)| self.get(key) == Some(value))
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.iter().map(|(key, value)| format!("{key}={value}"));
        f.write_str(&crate::text::list(pairs, 4))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub match_labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Requirement {
    pub key: String,
    pub operator: SelectorOperator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum SelectorOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    /// Each key that must have one of certain values, with those values.
    pub fn required_values(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let from_labels = self.match_labels.iter().map(|(key, value)| (key, vec![value]));
        let from_expressions = self
            .match_expressions
            .iter()
            .filter(|requirement| requirement.operator == SelectorOperator::In)
            .map(|Requirement { key, values, .. }| {
                (key.as_str(), values.iter().map(String::as_str).collect())
            });
        from_labels.chain(from_expressions)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        labels.contains_all(&self.match_labels)
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }

    /// `None` if the answer turns on a label that is not known.
    ///
    /// An object may have labels that nobody has seen. A selector that needs such a label is an
    /// opt-in, and is taken not to match. For one that needs its absence, the answer is `None`.
    pub fn decide(&self, known: &KnownLabels) -> Option<bool> {
        let equalities = self.match_labels.iter().map(|(key, value)| {
            (!known.is_open(key)).then(|| known.labels.get(key) == Some(value))
        });
        let requirements = self.match_expressions.iter().map(|entry| entry.decide(known));
        let mut answer = Some(true);
        for holds in equalities.chain(requirements) {
            match holds {
                Some(true) => {}
                Some(false) => return Some(false),
                None => answer = None,
            }
        }
        answer
    }

    /// The keys that it tests and `labels` lacks.
    pub fn keys_outside<'a>(&'a self, labels: &Labels) -> BTreeSet<&'a str> {
        let keys = self.match_labels.iter().map(|(key, _)| key);
        let keys = keys.chain(self.match_expressions.iter().map(|entry| entry.key.as_str()));
        keys.filter(|key| labels.get(key).is_none()).collect()
    }

    /// Whether it selects everything but some exceptions.
    pub fn only_excludes(&self) -> bool {
        let excludes = |entry: &Requirement| {
            matches!(entry.operator, SelectorOperator::NotIn | SelectorOperator::DoesNotExist)
        };
        self.match_labels.is_empty() && self.match_expressions.iter().all(excludes)
    }
}

/// `KEY` or `KEY=VALUE`, as data files name a label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct LabelTest(String);

impl LabelTest {
    pub fn holds(&self, labels: &Labels) -> bool {
        match self.0.split_once('=') {
            Some((key, value)) => labels.get(key) == Some(value),
            None => labels.get(&self.0).is_some(),
        }
    }
}

/// What is known of the labels of an object that does not exist yet, or was not read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KnownLabels {
    pub labels: Labels,
    /// Keys that it has, with values that are not known.
    pub valueless: &'static [&'static str],
    /// Keys that such objects often have.
    pub possible: &'static [&'static str],
    /// False when it may have any other label as well.
    pub complete: bool,
}

impl KnownLabels {
    pub fn all(labels: Labels) -> Self {
        Self { complete: true, ..Self::some(labels) }
    }

    pub fn some(labels: Labels) -> Self {
        Self { labels, ..Self::default() }
    }

    pub fn is_exact(&self) -> bool {
        self.complete && self.valueless.is_empty() && self.possible.is_empty()
    }

    /// `None` if it is not known.
    pub fn has(&self, key: &str) -> Option<bool> {
        if self.labels.get(key).is_some() || self.valueless.contains(&key) {
            Some(true)
        } else if self.complete && !self.possible.contains(&key) {
            Some(false)
        } else {
            None
        }
    }

    /// Whether the key may be there with a value that is not known.
    fn is_open(&self, key: &str) -> bool {
        self.valueless.contains(&key) || self.possible.contains(&key)
    }
}

impl Requirement {
    fn decide(&self, known: &KnownLabels) -> Option<bool> {
        if known.is_open(&self.key) {
            let is_present = known.valueless.contains(&self.key.as_str());
            return match self.operator {
                SelectorOperator::Exists if is_present => Some(true),
                SelectorOperator::DoesNotExist if is_present => Some(false),
                _ => None,
            };
        }
        let holds = self.matches(&known.labels);
        let rests_on_absence = holds && known.labels.get(&self.key).is_none();
        if rests_on_absence && !known.complete { None } else { Some(holds) }
    }

    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = value.is_some_and(|value| self.values.iter().any(|other| other == value));
        match self.operator {
            SelectorOperator::In => listed,
            SelectorOperator::NotIn => !listed,
            SelectorOperator::Exists => value.is_some(),
            SelectorOperator::DoesNotExist => value.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_keys_come_back_in_order_and_no_other_key_is_taken_for_one() {
        let map =
            BTreeMap::from_iter(COMMON_KEYS.into_iter().chain(["a", "z"]).map(|key| (key, key)));
        assert!(Labels::from(map.clone()).iter().eq(map));
        assert_eq!(Labels::default().with("\u{1}", "a").get(COMMON_KEYS[0]), None);
    }

    #[test]
    fn a_selector_on_an_unknown_label_proves_nothing() {
        let known = KnownLabels {
            valueless: &["hash"],
            possible: &["zone"],
            ..KnownLabels::all(Labels::default().with("app", "a"))
        };
        for (requirements, expected) in [
            ("{key: hash, operator: Exists}", Some(true)),
            ("{key: hash, operator: DoesNotExist}", Some(false)),
            ("{key: hash, operator: In, values: [a]}", None),
            ("{key: hash, operator: NotIn, values: [a]}", None),
            ("{key: zone, operator: Exists}", None),
            ("{key: zone, operator: DoesNotExist}", None),
            ("{key: other, operator: DoesNotExist}", Some(true)),
            ("{key: zone, operator: Exists}, {key: app, operator: In, values: [b]}", Some(false)),
            ("{key: zone, operator: Exists}, {key: app, operator: In, values: [a]}", None),
        ] {
            let yaml = format!("matchExpressions: [{requirements}]");
            let selector: Selector = serde_saphyr::from_str(&yaml).unwrap();
            assert_eq!(selector.decide(&known), expected, "{requirements}");
        }
    }
}
