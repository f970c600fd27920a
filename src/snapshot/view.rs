//! A snapshot as rules see it. It notes each input that is read through it, so no rule lists its
//! needs by hand, and none can rely on a gap unnoticed.

use std::cell::RefCell;

use jiff::{SignedDuration, Timestamp};

use super::{Snapshot, facts::Fact, inputs::Input, pods::Pods};
use crate::k8s::{
    body::InBody,
    crd::Crd,
    identity::{Kind, ObjectRef},
    labels::Labels,
    namespace::Namespace,
    node::Node,
    object::Object,
    pod::PodSet,
    service::ServiceRef,
    version::KubeVersion,
    workload::Workload,
};

pub struct View<'a> {
    snapshot: &'a Snapshot,
    reads: RefCell<Reads>,
}

#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// A rule is skipped if one of these failed to be read.
    pub needed: Vec<Input>,
    /// Inputs that only make a message more exact.
    pub consulted: Vec<Input>,
}

fn note(inputs: &mut Vec<Input>, input: Input) {
    if !inputs.contains(&input) {
        inputs.push(input);
    }
}

impl Reads {
    pub fn extend(&mut self, other: &Reads) {
        other.needed.iter().for_each(|input| note(&mut self.needed, input.clone()));
        other.consulted.iter().for_each(|input| note(&mut self.consulted, input.clone()));
    }
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, reads: RefCell::default() }
    }

    /// Returns what `work` read besides its result. Those reads also count for any caller's.
    pub fn tracking<T>(&self, work: impl FnOnce() -> T) -> (T, Reads) {
        let outer = self.reads.take();
        let result = work();
        let inner = self.reads.replace(outer);
        self.note_all(&inner);
        (result, inner)
    }

    pub fn note_all(&self, reads: &Reads) {
        self.reads.borrow_mut().extend(reads);
    }

    fn reading(&self, input: Input) -> &'a Snapshot {
        note(&mut self.reads.borrow_mut().needed, input);
        self.snapshot
    }

    pub fn release(&self) -> Option<KubeVersion> {
        self.reading(Input::Version).release
    }

    /// `None` if it was not read.
    pub fn observed<T: Fact>(&self) -> Option<&'a T> {
        self.reading(T::INPUT).observed()
    }

    /// For a fact that a verdict does not rest on: a gap in it skips no rule.
    pub fn consult<T: Fact>(&self) -> Option<&'a T> {
        note(&mut self.reads.borrow_mut().consulted, T::INPUT);
        self.snapshot.observed()
    }

    /// Every object, for the sake of `input`, on which no verdict rests.
    pub fn consult_objects(&self, input: Input) -> impl Iterator<Item = &'a Object> + use<'a> {
        note(&mut self.reads.borrow_mut().consulted, input);
        self.snapshot.objects()
    }

    /// Whether an object of this kind that is not in the view does not exist, or is idle.
    pub fn has_listed(&self, kind: &Kind) -> bool {
        let input = Input::Objects(kind.clone());
        let snapshot = self.reading(input.clone());
        snapshot.gaps_in(&input).is_empty() && snapshot.gaps_in(&Input::Dump).is_empty()
    }

    pub fn cluster_uid(&self) -> Option<&'a str> {
        self.snapshot.cluster_uid()
    }

    /// The version as the API server gives it, or nothing.
    pub fn git_version(&self) -> &'a str {
        self.snapshot.git_version.as_deref().unwrap_or_default()
    }

    /// When the read of `input` began. What came from files is current.
    pub fn read_at(&self, input: &Input) -> Timestamp {
        self.snapshot.read_at(input).unwrap_or_else(Timestamp::now)
    }

    /// When the audit began, from which ages are counted.
    pub fn audited_at(&self) -> Timestamp {
        self.read_at(&Input::Version)
    }

    /// False for a time that is not known.
    pub fn is_older(&self, since: Option<Timestamp>, age: SignedDuration) -> bool {
        since.is_some_and(|since| self.audited_at().duration_since(since) >= age)
    }

    pub fn get(&self, id: &ObjectRef) -> Option<&'a Object> {
        self.reading(Input::Objects(id.kind.clone())).get(id)
    }

    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.reading(Input::Objects(kind.clone())).all(kind)
    }

    /// The objects of one namespace, or the CRDs of one group.
    pub fn within(&self, kind: &Kind, scope: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.reading(Input::Objects(kind.clone())).within(kind, scope)
    }

    /// The objects of one kind, each with its body.
    pub fn bodies<T: InBody + 'a>(
        &self,
        kind: &Kind,
    ) -> impl Iterator<Item = (&'a ObjectRef, &'a T)> + use<'a, T> {
        self.all(kind).filter_map(|object| Some((&object.id, object.body()?)))
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&'a ObjectRef, &'a Node)> + use<'a> {
        self.bodies(&Kind::NODE)
    }

    pub fn node(&self, name: &str) -> Option<&'a Node> {
        self.get(&ObjectRef::global(Kind::NODE, name))?.body()
    }

    pub fn pod_sets(&self) -> &'a [PodSet] {
        self.observed::<Pods>().map_or(&[], |pods| &pods.0)
    }

    pub fn crds_of(&self, group: &str) -> impl Iterator<Item = (&'a Object, &'a Crd)> + use<'a> {
        self.within(&Kind::CRD, group).filter_map(|object| Some((object, object.crd()?)))
    }

    /// DaemonSets, Deployments and StatefulSets.
    pub fn workloads_in(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = (&'a Object, &'a Workload)> + use<'a> {
        let objects = Kind::WORKLOADS.map(|kind| self.within(&kind, namespace));
        objects.into_iter().flatten().filter_map(|object| Some((object, object.workload()?)))
    }

    pub fn webhook_configurations(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        Kind::WEBHOOKS.map(|kind| self.all(&kind)).into_iter().flatten()
    }

    /// The Services behind admission and conversion webhooks, with repeats.
    pub fn webhook_backends(&self) -> impl Iterator<Item = &'a ServiceRef> + use<'a> {
        let webhooks = self.webhook_configurations().flat_map(Object::webhooks);
        let admission = webhooks.map(|webhook| &webhook.backend);
        let crds = self.all(&Kind::CRD);
        let conversion = crds.filter_map(|object| object.crd()?.conversion.as_ref());
        admission.chain(conversion).filter_map(|backend| backend.service.as_ref())
    }

    /// Every Service that the API server calls, with repeats.
    pub fn backends(&self) -> impl Iterator<Item = &'a ServiceRef> + use<'a> {
        let apis = self.all(&Kind::API_SERVICE);
        let aggregated = apis.filter_map(|object| object.api_service()?.service.as_ref());
        self.webhook_backends().chain(aggregated)
    }

    pub fn namespace_labels(&self, name: &str) -> Option<&'a Labels> {
        Some(&self.get(&ObjectRef::global(Kind::NAMESPACE, name))?.body::<Namespace>()?.labels)
    }
}
