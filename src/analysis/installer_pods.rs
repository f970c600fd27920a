//! Whether the pods by which a platform upgrades its nodes are admitted, and have a node to run on.
//!
//! These are the Jobs that a Plan runs on each node, and the `installerWorkloads` of a platform's
//! row. No drain has to move them for that to matter: the upgrade itself makes them anew.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::{context::Context, rollout::insecure_pods::SecurityJudge};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        node::Node,
        placement::{Placement, Selectable, Taint},
        pod::PodSet,
        pod_security::{SecurityLevel, SecurityStandard},
        workload::Workload,
    },
    knowledge::pool_managers::PoolManager,
    snapshot::{
        node_tools::{NodeTools, PlanJobs},
        rehearsal::Rehearsal,
        view::View,
    },
};

/// Within this time after it joins, a node may still be waiting for its DaemonSets' pods.
const JOINING_TIME: SignedDuration = SignedDuration::from_mins(5);

pub struct BlockedInstaller<'a> {
    /// A Plan, a Deployment or a DaemonSet.
    pub owner: &'a ObjectRef,
    pub obstacle: InstallerObstacle<'a>,
}

pub enum InstallerObstacle<'a> {
    /// Its pods need the host, and their namespace does not allow that.
    PodSecurity {
        standard: SecurityStandard,
        may_be_exempt: bool,
    },
    /// A Plan's pod must run on each of these nodes, and does not tolerate these taints of theirs.
    Repelled {
        jobs: &'a PlanJobs,
        nodes: Vec<&'a ObjectRef>,
        taints: Vec<&'a Taint>,
    },
    /// With one node that only a taint keeps it off, if there is any.
    NoNode {
        nearest: Option<(&'a ObjectRef, &'a Taint)>,
    },
    /// A DaemonSet has no pod on these nodes.
    Absent {
        nodes: Vec<&'a ObjectRef>,
    },
    ScaledToZero,
}

pub fn blocked<'a>(context: &Context<'a>) -> Vec<BlockedInstaller<'a>> {
    let mut blocked = of_plans(context);
    for (owner, workload) in installer_workloads(&context.view) {
        let obstacle = if owner.kind == Kind::DAEMON_SET {
            of_daemon_set(context, owner, workload)
        } else {
            of_deployment(&context.view, owner, workload)
        };
        blocked.extend(obstacle.map(|obstacle| BlockedInstaller { owner, obstacle }));
    }
    blocked
}

/// A Plan that upgrades Kubernetes on some node.
pub struct PlanAtWork<'a> {
    pub jobs: &'a PlanJobs,
    nodes: Vec<Candidate<'a>>,
}

pub fn plans_at_work<'a>(view: &View<'a>) -> Vec<PlanAtWork<'a>> {
    let mut at_work = Vec::new();
    for plan in view.consult::<NodeTools>().into_iter().flat_map(|tools| &tools.plans) {
        let nodes = candidates(view).filter(|candidate| plan.nodes.matches(&candidate.node.labels));
        let nodes = Vec::from_iter(nodes);
        if let Some(jobs) = &plan.jobs
            && !nodes.is_empty()
        {
            at_work.push(PlanAtWork { jobs, nodes });
        }
    }
    at_work
}

fn of_plans<'a>(context: &Context<'a>) -> Vec<BlockedInstaller<'a>> {
    let view = &context.view;
    // A rehearsal has asked the API server itself, which knows its exemptions.
    let is_rehearsed = view.consult::<Rehearsal>().is_some_and(|done| done.installer.is_whole);
    let mut blocked = Vec::new();
    for PlanAtWork { jobs, nodes } in plans_at_work(view) {
        let insecure = if is_rehearsed { None } else { refused_the_host(context, &jobs.plan) };
        for obstacle in insecure.into_iter().chain(repelled(jobs, &nodes)) {
            blocked.push(BlockedInstaller { owner: &jobs.plan, obstacle });
        }
    }
    blocked
}

fn refused_the_host<'a>(context: &Context<'a>, owner: &ObjectRef) -> Option<InstallerObstacle<'a>> {
    let labels = context.view.namespace_labels(owner.namespace())?;
    let standard = SecurityStandard::enforced_by(labels, context.path().running?)?;
    let may_be_exempt = SecurityJudge::new(context).may_exempt();
    Some(InstallerObstacle::PodSecurity { standard, may_be_exempt })
}

fn repelled<'a>(jobs: &'a PlanJobs, nodes: &[Candidate<'a>]) -> Option<InstallerObstacle<'a>> {
    let placement = Placement { tolerations: jobs.tolerations.clone(), ..Placement::default() };
    let mut repelling = Vec::new();
    let mut taints: Vec<&Taint> = Vec::new();
    for candidate in nodes {
        let mut against = candidate.taints_against(&placement).peekable();
        if against.peek().is_some() {
            repelling.push(candidate.id);
        }
        for taint in against {
            if !taints.iter().any(|known| known.key == taint.key) {
                taints.push(taint);
            }
        }
    }
    (!repelling.is_empty()).then_some(InstallerObstacle::Repelled {
        jobs,
        nodes: repelling,
        taints,
    })
}

/// Of the platforms that roll any of the cluster's nodes.
fn installer_workloads<'a>(view: &View<'a>) -> Vec<(&'a ObjectRef, &'a Workload)> {
    let mut managers = BTreeSet::from_iter(view.nodes().map(|(_, node)| PoolManager::of(node)));
    // Where the owner decides how nodes are upgraded, only a Plan shows that it is by this means.
    managers.retain(|manager| !manager.leaves_roll_to_owner || !plans_at_work(view).is_empty());

    let mut workloads = Vec::new();
    for listed in managers.into_iter().flat_map(|manager| &manager.installer_workloads) {
        let kind = if listed.is_daemon_set { Kind::DAEMON_SET } else { Kind::DEPLOYMENT };
        workloads.extend(view.bodies::<Workload>(&kind).filter(|(id, _)| listed.is(id)));
    }
    workloads
}

fn of_deployment<'a>(
    view: &View<'a>,
    id: &ObjectRef,
    workload: &Workload,
) -> Option<InstallerObstacle<'a>> {
    if workload.replicas == Some(0) {
        return Some(InstallerObstacle::ScaledToZero);
    }
    // Admission may give a pod tolerations that its template lacks.
    let running = view.pod_sets().iter().filter(|set| set.deployment().as_ref() == Some(id));
    let running = running.filter(|set| set.active().next().is_some());
    let placements = running.map(|set| &set.template.placement);
    let mut nearest = None;
    for placement in [&workload.template.placement].into_iter().chain(placements) {
        // Another scheduler may bring a node of its own, as Fargate's does.
        if !placement.scheduler.is_empty() {
            return None;
        }
        for candidate in candidates(view).filter(|candidate| placement.selects(candidate)) {
            let taint = candidate.taints_against(placement).next()?;
            nearest.get_or_insert((candidate.id, taint));
        }
    }
    Some(InstallerObstacle::NoNode { nearest })
}

fn of_daemon_set<'a>(
    context: &Context<'a>,
    id: &ObjectRef,
    workload: &Workload,
) -> Option<InstallerObstacle<'a>> {
    let view = &context.view;
    // A platform may fill in what `restricted` asks for, but nothing makes a host's pod `baseline`.
    if let Some(refusal @ InstallerObstacle::PodSecurity { standard, .. }) =
        refused_the_host(context, id)
        && (workload.template.security)
            .violates(SecurityStandard { level: SecurityLevel::Baseline, ..standard })
    {
        return Some(refusal);
    }
    if !view.has_listed(&Kind::POD) {
        return None;
    }
    let is_its_set = |set: &&PodSet| set.controller.as_ref() == Some(id);
    let pods = view.pod_sets().iter().filter(is_its_set).flat_map(PodSet::active);
    let served = BTreeSet::from_iter(pods.filter_map(|pod| pod.node()));
    let lacks_its_pod = |candidate: &Candidate<'_>| {
        candidate.node.is_ready
            && view.is_older(candidate.node.created_at, JOINING_TIME)
            && workload.template.placement.selects(candidate)
            && !served.contains(candidate.name())
    };
    let nodes =
        Vec::from_iter(candidates(view).filter(lacks_its_pod).map(|candidate| candidate.id));
    (!nodes.is_empty()).then_some(InstallerObstacle::Absent { nodes })
}

/// A node that a pod might run on.
struct Candidate<'a> {
    id: &'a ObjectRef,
    node: &'a Node,
}

fn candidates<'a>(view: &View<'a>) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
    view.nodes().map(|(id, node)| Candidate { id, node })
}

impl<'a> Candidate<'a> {
    /// Those that Kubernetes sets for a node's state come and go, and have findings of their own.
    fn taints_against(&self, placement: &Placement) -> impl Iterator<Item = &'a Taint> {
        self.node.taints.iter().filter(|taint| {
            taint.effect != "PreferNoSchedule"
                && !taint.key.starts_with("node.kubernetes.io/")
                && !placement.tolerates(taint)
        })
    }
}

impl Selectable for Candidate<'_> {
    fn name(&self) -> &str {
        &self.id.name
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.node.labels.get(key)
    }
}
