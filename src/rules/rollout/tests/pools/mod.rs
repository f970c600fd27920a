//! Pools that will not roll. The API server runs 1.34, and all ages are in minutes.

mod karpenter;
mod karpenter_status;
mod openshift;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::yaml;
use crate::{
    analysis::status_question::StatusQuestion,
    finding::{Finding, Gravity, report::Report},
    k8s::{
        identity::Kind,
        karpenter::{KarpenterPool, NodeClaim, NodeClass},
        openshift::{FailingOperator, MachineConfigPool},
    },
    snapshot::{Snapshot, karpenter::KarpenterState, openshift::OpenShiftState},
    testing::{audit, merged, observing, saved, settings, snapshot, with_objects, with_pods},
    verdict::Judge,
};

fn ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

fn object(api_version: &str, kind: &str, name: &str, fields: &str) -> Value {
    let base = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    merged(base, yaml(fields))
}

/// Ready, with four CPUs.
fn node(name: &str, fields: &str) -> Value {
    let status = "metadata: {creationTimestamp: '2020-01-01T00:00:00Z'}, \
                  status: {allocatable: {cpu: 4, pods: 10}, nodeInfo: {kubeletVersion: v1.34.0}, \
                  conditions: [{type: Ready, status: 'True'}]}";
    merged(object("v1", "Node", name, status), yaml(fields))
}

#[derive(Clone, Default)]
struct Cluster {
    objects: Vec<Value>,
    /// What Karpenter's Events say, by node.
    blocked: Vec<(&'static str, &'static str)>,
}

impl Cluster {
    fn with(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        self.objects.extend(objects);
        self
    }

    /// Merges `fields` into each object of the kind.
    fn change(mut self, kind: &str, fields: &str) -> Self {
        for object in self.objects.iter_mut().filter(|object| object["kind"] == kind) {
            *object = merged(object.take(), yaml(fields));
        }
        self
    }

    fn parsed<T>(&self, name: &str, parse: fn(&Kind, &str) -> serde_json::Result<T>) -> Vec<T> {
        let of_kind = self.objects.iter().filter(|object| object["kind"] == name);
        of_kind.map(|object| parse(&kind_of(object), &object.to_string()).unwrap()).collect()
    }

    fn snapshot(&self) -> Snapshot {
        let (pods, others): (Vec<_>, Vec<_>) =
            self.objects.iter().cloned().partition(|object| object["kind"] == "Pod");
        let mut cluster = with_pods(snapshot(""), &pods);
        for object in others {
            cluster = with_objects(cluster, &kind_of(&object), &[object]);
        }
        let claims = self.parsed("NodeClaim", |_, json| NodeClaim::from_json(json)).into_iter();
        let mut karpenter = KarpenterState::new(
            self.parsed("NodePool", KarpenterPool::from_json),
            self.parsed("EC2NodeClass", NodeClass::from_json),
            Some(claims.flatten().map(|(node, claim)| (node.into(), claim)).collect()),
        );
        let blocked = self.blocked.iter().map(|&(node, reason)| (node.into(), reason.into()));
        karpenter.blocked = BTreeMap::from_iter(blocked);
        let operators = self.parsed("ClusterOperator", FailingOperator::from_json);
        let openshift = OpenShiftState::new(
            self.parsed("MachineConfigPool", MachineConfigPool::from_json),
            operators.into_iter().flatten().collect(),
        );
        observing(observing(cluster, karpenter), openshift)
    }

    fn audit(&self) -> Report {
        audit(&self.snapshot())
    }

    fn status(&self) -> Report {
        Judge::new(&settings("")).status(&saved(&self.snapshot()), &StatusQuestion::default())
    }
}

fn kind_of(object: &Value) -> Kind {
    Kind::written(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap())
}

/// Its errors and risks.
fn grave(report: &Report) -> Vec<&Finding> {
    report.findings.iter().filter(|finding| finding.gravity() != Gravity::Advice).collect()
}

#[track_caller]
fn assert_rolls(report: &Report) {
    assert!(grave(report).is_empty(), "{}", shown(report));
}

/// One cause is one finding.
#[track_caller]
fn assert_only(report: &Report, gravity: Gravity, words: &str) -> Finding {
    let [finding] = grave(report)[..] else { panic!("{}", shown(report)) };
    assert!(finding.gravity() == gravity && finding.to_string().contains(words), "{finding}");
    finding.clone()
}

fn shown(report: &Report) -> String {
    Vec::from_iter(report.findings.iter().map(Finding::to_string)).join("\n")
}
