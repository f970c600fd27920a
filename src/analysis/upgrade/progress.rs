//! How far an upgrade is.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};

use crate::{
    analysis::releases::components::components,
    finding::progress::{NodeUnderWay, Tier, UpgradeProgress, UpgradeState},
    k8s::{
        component::API_SERVER,
        identity::ObjectRef,
        node::Node,
        pod::{Phase, Pod, PodSet},
        version::KubeVersion,
    },
    knowledge::platform_table::NodePlatform,
    snapshot::{platform::PlatformState, view::View},
    text::printable,
};

/// A node that has been cordoned or down for longer was left so for another reason.
const LONGEST_TURN: SignedDuration = SignedDuration::from_hours(24);

/// An empty node that has been out for longer keeps no upgrade from having ended.
const LONGEST_RESTART: SignedDuration = SignedDuration::from_mins(10);

/// The newest release among the API servers. One of several may be ahead of the one that answered.
pub fn goal(view: &View<'_>) -> Option<KubeVersion> {
    let servers = components(view).filter(|component| component.name == API_SERVER);
    servers.filter_map(|server| server.release).max().max(view.release())
}

/// Each component or kubelet that is on an earlier release than the goal.
pub fn behind(view: &View<'_>) -> Vec<((&'static str, KubeVersion), ObjectRef)> {
    let kubelets =
        view.nodes().filter_map(|(id, node)| Some((("kubelet", node.kubelet()?), id.clone())));
    let others = components(view).filter_map(|it| Some(((it.name, it.release?), it.pod)));
    let goal = goal(view);
    others.chain(kubelets).filter(|((_, release), _)| Some(*release) < goal).collect()
}

pub fn platform_says<'a>(view: &View<'a>) -> Option<&'a str> {
    view.consult::<PlatformState>()?.progressing.as_deref()
}

pub fn is_under_way(view: &View<'_>) -> bool {
    platform_says(view).is_some() || !behind(view).is_empty()
}

fn turn_began(node: &Node) -> Option<Timestamp> {
    node.tainted_at().or_else(|| node.unready()?.last_transition_time)
}

/// The nodes that are cordoned or not Ready, unless they have been for long.
pub fn nodes_in_turn<'a>(view: &View<'a>) -> Vec<(&'a ObjectRef, &'a Node)> {
    let is_out = |node: &Node| node.is_being_drained() || node.unready().is_some();
    view.nodes()
        .filter(|(_, node)| is_out(node) && !view.is_older(turn_began(node), LONGEST_TURN))
        .collect()
}

/// The pods that a drain removes, each with the position of its set, by node.
pub fn pods_to_lose<'a>(view: &View<'a>) -> HashMap<&'a str, Vec<(usize, &'a PodSet, &'a Pod)>> {
    let drained = view.nodes().filter(|(_, node)| node.is_being_drained());
    let mut by_node =
        HashMap::<_, Vec<_>>::from_iter(drained.map(|(id, _)| (&*id.name, Vec::new())));
    for (position, set) in
        view.pod_sets().iter().enumerate().filter(|(_, set)| !set.stays_on_node())
    {
        for pod in
            set.pods.iter().filter(|pod| pod.phase != Phase::Finished || pod.deleted_by().is_some())
        {
            if let Some(pods) = pod.node().and_then(|name| by_node.get_mut(name)) {
                pods.push((position, set, pod));
            }
        }
    }
    by_node
}

fn tiers<'a>(members: impl Iterator<Item = (&'a str, bool, bool)>) -> Vec<Tier> {
    let mut tiers = BTreeMap::new();
    for (name, is_upgraded, is_ready) in members {
        let empty = || Tier { name: printable(name).into(), total: 0, upgraded: 0, ready: 0 };
        let tier = tiers.entry(name).or_insert_with(empty);
        tier.total += 1;
        tier.upgraded += usize::from(is_upgraded);
        tier.ready += usize::from(is_ready);
    }
    tiers.into_values().collect()
}

/// Its state is not `Stalled`, which takes the rules. Without a `target`, the goal is the API
/// server's release.
pub fn describe(view: &View<'_>, target: Option<KubeVersion>) -> UpgradeProgress {
    let (goal, left) = (goal(view).max(target), pods_to_lose(view));
    let is_upgraded = |release: Option<KubeVersion>| release.is_none() || release >= goal;
    let own = components(view).map(|it| (it.name, is_upgraded(it.release), it.is_ready));
    let hidden = components(view).all(|it| it.name != API_SERVER);
    let answering = hidden.then(|| (API_SERVER, is_upgraded(view.release()), true));
    let components = tiers(own.chain(answering));
    let nodes = view
        .nodes()
        .map(|(_, it)| (NodePlatform::of(it).1, is_upgraded(it.kubelet()), it.is_ready));
    let pools = tiers(nodes);

    let under_way = |(id, node): (&ObjectRef, &Node)| NodeUnderWay {
        name: printable(&id.name).into(),
        kubelet: node.kubelet(),
        is_ready: node.is_ready,
        pods_left: left.get(&*id.name).map_or(0, Vec::len),
        since: turn_began(node),
    };
    let nodes_under_way = Vec::from_iter(nodes_in_turn(view).into_iter().map(under_way));
    let platform = platform_says(view).map(|words| printable(words).into());
    let is_done = components.iter().chain(&pools).all(|tier| tier.upgraded == tier.total)
        && nodes_under_way
            .iter()
            .all(|it| it.pods_left == 0 && view.is_older(it.since, LONGEST_RESTART))
        && platform.is_none();
    let state = if is_done { UpgradeState::Idle } else { UpgradeState::Upgrading };
    UpgradeProgress {
        state,
        goal,
        platform,
        components,
        pools,
        nodes_under_way,
        returning: Vec::new(),
    }
}
