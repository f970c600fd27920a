//! Finds the team of each namespace, workload and budget.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::rollout::budget_index::BudgetIndex;
use crate::{
    config::Config,
    finding::teams::{NamespaceTeams, TeamDirectory, TeamMember},
    k8s::{
        identity::{Kind, ObjectRef},
        labels::Labels,
        namespace::Namespace,
        object::Object,
        owner::Owner,
        pod::PodSet,
    },
    snapshot::{Snapshot, pods::Pods},
    text::printable,
};

/// A workload, with the labels of its pods.
struct Labelled<'a> {
    id: ObjectRef,
    team: Option<&'a str>,
    pod_labels: &'a Labels,
}

/// A workload's team is its label's value, or else its namespace's, or else the namespace's name.
pub fn directory(snapshot: &Snapshot, config: &Config) -> TeamDirectory {
    let label = config.team_label.as_deref();
    let mut names = TeamNames::default();
    let mut teams_of_namespaces = BTreeMap::new();
    for namespace in namespaces(snapshot) {
        let labelled = label.and_then(|key| label_of_namespace(snapshot, namespace, key));
        teams_of_namespaces.insert(namespace, names.get(labelled.unwrap_or(namespace)));
    }

    let mut members = label
        .map(|key| members_by_namespace(snapshot, key, &teams_of_namespaces, &mut names))
        .unwrap_or_default();
    let namespaces = teams_of_namespaces.into_iter().map(|(namespace, team)| {
        let members = members.remove(namespace).unwrap_or_default();
        (namespace.into(), NamespaceTeams::new(team, members))
    });
    TeamDirectory::new(label.map(String::from), namespaces.collect())
}

/// Whether any namespace or workload has the label. If none has, its key may be mistyped.
pub fn is_label_used(snapshot: &Snapshot, key: &str) -> bool {
    namespaces(snapshot).into_iter().any(|name| label_of_namespace(snapshot, name, key).is_some())
        || workloads(snapshot, key).any(|workload| workload.team.is_some())
}

/// Keeps each team's name once.
#[derive(Default)]
struct TeamNames<'a>(HashMap<&'a str, Arc<str>>);

impl<'a> TeamNames<'a> {
    fn get(&mut self, name: &'a str) -> Arc<str> {
        self.0.entry(name).or_insert_with(|| printable(name).into()).clone()
    }
}

/// Files and dumps can have objects without their Namespace.
fn namespaces(snapshot: &Snapshot) -> BTreeSet<&str> {
    let mut namespaces = BTreeSet::new();
    namespaces.extend(snapshot.all(&Kind::NAMESPACE).map(|object| &*object.id.name));
    namespaces.extend(snapshot.objects().filter_map(|object| object.id.namespace.as_deref()));
    namespaces.extend(pod_sets(snapshot).iter().map(|set| &*set.namespace));
    namespaces
}

fn pod_sets(snapshot: &Snapshot) -> &[PodSet] {
    snapshot.observed::<Pods>().map_or(&[], |pods| &pods.0)
}

/// An empty value names no team.
fn named(value: Option<&str>) -> Option<&str> {
    value.filter(|value| !value.is_empty())
}

fn label_of_namespace<'a>(snapshot: &'a Snapshot, name: &str, key: &str) -> Option<&'a str> {
    let namespace = snapshot.get(&ObjectRef::global(Kind::NAMESPACE, name))?;
    named(namespace.body::<Namespace>()?.labels.get(key))
}

fn members_by_namespace<'a>(
    snapshot: &'a Snapshot,
    key: &str,
    teams_of_namespaces: &BTreeMap<&str, Arc<str>>,
    names: &mut TeamNames<'a>,
) -> HashMap<Arc<str>, Vec<TeamMember>> {
    let mut members: HashMap<Arc<str>, Vec<TeamMember>> = HashMap::new();
    let mut add = |ObjectRef { kind, namespace, name }, team| {
        let member = TeamMember { name, kind, team };
        members.entry(namespace.unwrap_or_default()).or_default().push(member);
    };

    let budgets = BudgetIndex::new(snapshot.all(&Kind::PDB));
    let mut teams_of_budgets: HashMap<ObjectRef, Arc<str>> = HashMap::new();
    for Labelled { id, team, pod_labels } in workloads(snapshot, key) {
        let Some(of_namespace) = teams_of_namespaces.get(id.namespace()) else { continue };
        let team = team.map_or_else(|| of_namespace.clone(), |team| names.get(team));
        for budget in
            budgets.selecting(id.namespace(), pod_labels, |selector| selector.matches(pod_labels))
        {
            // A budget over several teams' pods is left to the team of the namespace.
            let of_budget = teams_of_budgets.entry(budget).or_insert_with(|| team.clone());
            if *of_budget != team {
                *of_budget = of_namespace.clone();
            }
        }
        add(id, team);
    }
    teams_of_budgets.into_iter().for_each(|(budget, team)| add(budget, team));
    members
}

fn workloads<'a>(snapshot: &'a Snapshot, key: &str) -> impl Iterator<Item = Labelled<'a>> {
    let controllers = snapshot.objects().filter(|object| !is_part_of_a_workload(object));
    let controllers = controllers.filter_map(move |object| {
        let workload = object.workload()?;
        let team = named(workload.label(key));
        Some(Labelled { id: object.id.clone(), team, pod_labels: &workload.pod_labels })
    });
    let others = pod_sets(snapshot).iter().flat_map(move |set| {
        let team = named(set.labels.get(key));
        let ids = workloads_known_only_by_pods(set).into_iter();
        ids.map(move |id| Labelled { id, team, pod_labels: &set.labels })
    });
    controllers.chain(others)
}

/// A Deployment's ReplicaSets and a CronJob's Jobs belong to its team.
fn is_part_of_a_workload(object: &Object) -> bool {
    let parents = [Kind::DEPLOYMENT.name(), Kind::CRON_JOB.name()];
    matches!(
        object.owner.as_deref(),
        Some(Owner::Controller { kind, .. }) if parents.contains(&&**kind)
    )
}

/// An operator's own kind of controller, or else each pod that has no controller.
fn workloads_known_only_by_pods(set: &PodSet) -> Vec<ObjectRef> {
    match &set.controller {
        Some(controller) if controller.kind.known().is_none() => vec![controller.clone()],
        Some(_) => Vec::new(),
        None => set.pods.iter().map(|pod| set.id_of(pod)).collect(),
    }
}
