//! Which team each object belongs to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::k8s::identity::{Kind, ObjectRef};

/// The kinds whose objects are named after their controller, as Pod `web-5d9c-x7k2p` is.
const NAMED_AFTER_CONTROLLER: [Kind; 3] = [Kind::POD, Kind::REPLICA_SET, Kind::JOB];

/// It holds only names, so a report can keep it after the snapshot is gone.
#[derive(Debug, Default)]
pub struct TeamDirectory {
    /// The label that names a team. Without one, each namespace is a team.
    pub label: Option<String>,
    namespaces: BTreeMap<Arc<str>, NamespaceTeams>,
}

#[derive(Debug)]
pub struct NamespaceTeams {
    team: Arc<str>,
    /// Its workloads and budgets, by name. Empty if all of them belong to `team`.
    members: Box<[TeamMember]>,
}

#[derive(Debug)]
pub struct TeamMember {
    pub name: Arc<str>,
    pub kind: Kind,
    pub team: Arc<str>,
}

impl NamespaceTeams {
    pub fn new(team: Arc<str>, mut members: Vec<TeamMember>) -> Self {
        if members.iter().all(|member| member.team == team) {
            members.clear();
        }
        members.sort_by(|one, other| one.name.cmp(&other.name));
        Self { team, members: members.into() }
    }

    fn named(&self, name: &str) -> &[TeamMember] {
        let start = self.members.partition_point(|member| &*member.name < name);
        let end = self.members.partition_point(|member| &*member.name <= name);
        &self.members[start..end]
    }

    /// The members with the longest name that `name` is, or continues after a hyphen.
    fn namesakes(&self, name: &str) -> &[TeamMember] {
        let shorter = name.rmatch_indices('-').map(|(end, _)| &name[..end]);
        let mut candidates = [name].into_iter().chain(shorter).map(|start| self.named(start));
        candidates.find(|members| !members.is_empty()).unwrap_or_default()
    }

    fn member(&self, id: &ObjectRef) -> Option<&TeamMember> {
        let itself = self.named(&id.name).iter().find(|member| member.kind == id.kind);
        if itself.is_some() || !NAMED_AFTER_CONTROLLER.contains(&id.kind) {
            return itself;
        }
        self.namesakes(&id.name).iter().find(|member| member.kind != Kind::PDB)
    }
}

impl TeamDirectory {
    pub fn new(label: Option<String>, namespaces: BTreeMap<Arc<str>, NamespaceTeams>) -> Self {
        Self { label, namespaces }
    }

    /// The team of the workload that it is or belongs to, or else that of its namespace. `None`
    /// for an object of the cluster as a whole, such as a node or a CRD.
    pub fn team_of<'a>(&'a self, id: &'a ObjectRef) -> Option<&'a str> {
        if id.kind == Kind::NAMESPACE {
            return Some(self.team_of_namespace(&id.name));
        }
        let namespace = id.namespace.as_deref()?;
        Some(self.team_of_member(id).unwrap_or_else(|| self.team_of_namespace(namespace)))
    }

    /// `None` if only its namespace tells.
    pub fn team_of_member(&self, id: &ObjectRef) -> Option<&str> {
        Some(&self.namespaces.get(id.namespace())?.member(id)?.team)
    }

    /// Whether it is no team's workload or budget, in a namespace where this team has some.
    pub fn is_shared_with(&self, team: &str, id: &ObjectRef) -> bool {
        self.team_of_member(id).is_none() && self.teams_in(id.namespace()).any(|own| own == team)
    }

    pub fn team_of_namespace<'a>(&'a self, namespace: &'a str) -> &'a str {
        self.namespaces.get(namespace).map_or(namespace, |known| &known.team)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(|name| &**name)
    }

    /// Every team, whether or not it has a finding.
    pub fn teams(&self) -> BTreeSet<&str> {
        self.namespaces.keys().flat_map(|namespace| self.teams_in(namespace)).collect()
    }

    /// With repeats. Empty if there is no such namespace.
    pub fn teams_in(&self, namespace: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.namespaces.get(namespace).into_iter().flat_map(|known| {
            let of_members = known.members.iter().map(|member| &*member.team);
            [&*known.team].into_iter().chain(of_members)
        })
    }

    /// For a name in a text, whose kind is not known: the teams of the workloads and budgets that
    /// it is named after. Empty if only its namespace tells.
    pub fn teams_of_namesakes(&self, namespace: &str, name: &str) -> Vec<&str> {
        let members = self.namespaces.get(namespace).map(|known| known.namesakes(name));
        members.unwrap_or_default().iter().map(|member| &*member.team).collect()
    }
}
