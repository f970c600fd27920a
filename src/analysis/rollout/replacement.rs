//! What reading tells of the pods that would replace the evicted ones.

use std::collections::BTreeSet;

use super::pod_summary::{PodGroup, PodSummary};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        owner::Owner,
        pod_template::{PodTemplate, Reference},
        refusal::{Refusal, RefusalCause},
    },
    snapshot::{
        replacements::{FailedCreations, MissingObjects},
        view::View,
    },
};

/// Each kind, and the ServiceAccount in `kube-system` that creates its pods.
pub const BUILT_IN_CONTROLLERS: [(Kind, &str); 5] = [
    (Kind::REPLICA_SET, "replicaset-controller"),
    (Kind::REPLICATION_CONTROLLER, "replication-controller"),
    (Kind::STATEFUL_SET, "statefulset-controller"),
    (Kind::DAEMON_SET, "daemon-set-controller"),
    (Kind::JOB, "job-controller"),
];

/// For the pods of one controller, or those of one namespace that have none.
pub struct Replacement<'a> {
    pub controller: &'a ObjectRef,
    /// What users edit: a ReplicaSet's Deployment.
    pub workload: ObjectRef,
    /// The pods that it has now.
    pub group: Option<&'a PodGroup>,
    /// `None` if no controller would create a pod.
    pub template: Option<&'a PodTemplate>,
    /// False if that is only a live pod's.
    pub has_own_template: bool,
    /// Its controller has fewer pods than it wants, and only an Event would say why.
    pub is_short: bool,
    pub missing: Vec<&'a Reference>,
    /// What its controller says of the last pod that it could not create.
    pub reported: Option<Refusal>,
}

/// One for each controller that wants pods, and for each other group of pods.
pub fn replacements<'a>(view: &View<'a>, summary: &'a PodSummary) -> Vec<Replacement<'a>> {
    let controllers = BUILT_IN_CONTROLLERS.iter().flat_map(|(kind, _)| view.all(kind));
    let mut all = Vec::from_iter(controllers.filter_map(|it| of_controller(it, summary)));
    let found: BTreeSet<&ObjectRef> = all.iter().map(|it| it.controller).collect();
    for (controller, group) in summary.groups.iter().filter(|(key, _)| !found.contains(key)) {
        let is_built_in = BUILT_IN_CONTROLLERS.iter().any(|(kind, _)| *kind == controller.kind);
        let is_gone = controller.kind == Kind::NAMESPACE
            || (is_built_in && view.has_listed(&controller.kind));
        all.push(Replacement {
            controller,
            workload: group.workload.clone(),
            group: Some(group),
            template: (!is_gone).then_some(&group.template),
            has_own_template: false,
            is_short: false,
            missing: Vec::new(),
            reported: None,
        });
    }
    let (events, missing) = (view.observed::<FailedCreations>(), view.observed::<MissingObjects>());
    for replacement in &mut all {
        if let Some(message) = events.and_then(|events| events.0.get(replacement.controller)) {
            replacement.reported = Some(Refusal::read(message));
        }
        missing.inspect(|missing| replacement.note(missing));
    }
    all
}

/// `None` for a controller that wants no pod.
fn of_controller<'a>(object: &'a Object, summary: &'a PodSummary) -> Option<Replacement<'a>> {
    let (id, own) = (&object.id, object.workload()?);
    let group = summary.groups.get(id);
    let runs_on_nodes = id.kind == Kind::DAEMON_SET && group.is_some();
    if (own.wanted == 0 && !runs_on_nodes) || own.is_being_deleted {
        return None;
    }
    let workload = match (group, object.owner.as_deref()) {
        (Some(group), _) => group.workload.clone(),
        (None, Some(Owner::Controller { kind, name })) if **kind == *Kind::DEPLOYMENT.name() => {
            ObjectRef::namespaced(Kind::DEPLOYMENT, id.namespace(), name)
        }
        (None, _) => id.clone(),
    };
    let has_condition = [Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER].contains(&id.kind);
    let held_back = group.filter(|_| own.is_partitioned);
    Some(Replacement {
        controller: id,
        workload,
        group,
        template: Some(held_back.map_or(&own.template, |group| &group.template)),
        has_own_template: held_back.is_none(),
        is_short: !has_condition && group.map_or(0, |group| group.pods) < own.wanted,
        missing: Vec::new(),
        reported: own.failed_creation.as_deref().map(Refusal::read),
    })
}

impl<'a> Replacement<'a> {
    pub fn references(&self) -> impl Iterator<Item = (&'a Reference, ObjectRef)> + use<'a> {
        let namespace = self.controller.namespace();
        let all = self.template.into_iter().flat_map(|template| &template.references);
        all.map(move |reference| (reference, reference.id(namespace)))
    }

    fn note(&mut self, missing: &MissingObjects) {
        let references = self.references().filter(|(_, id)| missing.ids.contains(id));
        self.missing = references.map(|(reference, _)| reference).collect();
        // The list is newer than the controller's last attempt.
        self.reported.take_if(|refusal| match &refusal.cause {
            RefusalCause::Missing(named) => missing.looked_for.contains(&named.dependency),
            _ => false,
        });
    }
}
