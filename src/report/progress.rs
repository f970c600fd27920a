//! How far an upgrade is, for people.

use jiff::Timestamp;

use super::table::{Row, Table};
use crate::{
    finding::{
        progress::{NodeActivity, NodeUnderWay, Tier, UpgradeProgress, UpgradeState},
        report::Verdict,
    },
    k8s::component::KUBE_PROXY,
    text::{counted, list, printable},
};

pub fn headline(progress: &UpgradeProgress, verdict: Verdict) -> String {
    let release = progress.goal.map(|goal| goal.to_string());
    let goal = progress.goal_patch.clone().or(release).unwrap_or_default();
    let nodes = format!("{} of {} nodes done", progress.nodes_done(), progress.nodes_in_all());
    let unready = progress.nodes_under_way.iter().filter(|node| !node.is_ready).count();
    match progress.state {
        UpgradeState::Stalled => format!("Stalled on the way to {goal}, with {nodes}"),
        _ if verdict == Verdict::CannotTell => "Cannot tell how the upgrade is going".into(),
        UpgradeState::Upgrading => format!("Upgrading to {goal}, with {nodes}"),
        UpgradeState::Idle if !progress.returning.is_empty() => {
            format!("On {goal}, and waiting for {}", printable(&list(&progress.returning, 3)))
        }
        UpgradeState::Idle if unready > 0 => {
            format!("On {goal}, with {} not Ready", counted(unready, "node"))
        }
        UpgradeState::Idle => format!("On {goal}, with no upgrade under way"),
    }
}

pub(super) fn tables(progress: &UpgradeProgress, now: Timestamp, most_nodes: usize) -> Vec<Table> {
    let tables = [
        Table {
            title: "Control plane",
            headings: &["Component", "Upgraded", "Ready"],
            rows: progress.components.iter().map(tier_row).collect(),
        },
        Table {
            title: "Node pools",
            headings: &["Node pool", "Upgraded", "Ready"],
            rows: progress.pools.iter().map(tier_row).collect(),
        },
        Table {
            title: "Nodes under way",
            headings: &["Node", "Kubelet", "State", "For"],
            rows: node_rows(&progress.nodes_under_way, now, most_nodes),
        },
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// A row's verdict only gives it its colour.
fn unfinished_row(cells: Vec<String>) -> Row {
    Row { verdict: Verdict::CannotTell, cells }
}

fn tier_row(Tier { name, total, upgraded, ready, .. }: &Tier) -> Row {
    let cells = vec![name.clone(), format!("{upgraded}/{total}"), format!("{ready}/{total}")];
    if upgraded == total && ready == total {
        Row { verdict: Verdict::Safe, cells }
    } else {
        unfinished_row(cells)
    }
}

/// Nodes that are not Ready come first, and then those that have waited longest.
fn node_rows(nodes: &[NodeUnderWay], now: Timestamp, most: usize) -> Vec<Row> {
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|node| (node.is_ready, node.since));
    let mut rows = Vec::new();
    for node in nodes.iter().take(most) {
        let kubelet = node.kubelet.map_or("-".into(), |release| release.to_string());
        let time = node.since.map_or("-".into(), |since| age(since, now));
        rows.push(unfinished_row(vec![node.name.clone(), kubelet, activity(node), time]));
    }
    if nodes.len() > most {
        let more = format!("and {} more", nodes.len() - most);
        rows.push(unfinished_row(vec![more, String::new(), String::new(), String::new()]));
    }
    rows
}

/// Such as `2m05s` or `25h00m`.
fn age(since: Timestamp, now: Timestamp) -> String {
    let age = now.duration_since(since.min(now));
    match age.as_hours() {
        0 => format!("{}m{:02}s", age.as_mins(), age.as_secs() % 60),
        hours => format!("{hours}h{:02}m", age.as_mins() % 60),
    }
}

fn activity(node: &NodeUnderWay) -> String {
    match node.activity {
        NodeActivity::Draining => format!("cordoned, {} left", counted(node.pods_left, "pod")),
        NodeActivity::Drained => "drained".into(),
        NodeActivity::SwitchedOff => "drained and switched off".into(),
        NodeActivity::NotReady => "not Ready".into(),
        NodeActivity::LeftCordoned => "left cordoned, needs no upgrade".into(),
        NodeActivity::Replaced => "switched off and replaced".into(),
        NodeActivity::Excused => "not Ready, and not waited for".into(),
    }
}

/// What is so at present, in lines that stay the same for as long as it is.
pub fn lines(progress: &UpgradeProgress) -> Vec<String> {
    let mut lines = Vec::from_iter(progress.platform.clone());
    lines.extend(progress.components.iter().chain(&progress.pools).map(tier_line));
    for node in &progress.nodes_under_way {
        let activity = match node.activity {
            // The count of its pods would make a new line for each eviction.
            NodeActivity::Draining => "cordoned".into(),
            _ => activity(node),
        };
        lines.push(format!("node {}: {activity}", node.name));
    }
    for id in &progress.returning {
        lines.push(printable(&format!("waiting for {id}")).into());
    }
    lines
}

fn tier_line(Tier { name, total, upgraded, ready, .. }: &Tier) -> String {
    match name.as_str() {
        // It runs on every node, so its counts change several times for each of them.
        KUBE_PROXY if *upgraded == 0 => format!("{name}: not upgraded yet"),
        KUBE_PROXY if upgraded < total => format!("{name}: being upgraded"),
        KUBE_PROXY => format!("{name}: upgraded"),
        _ => format!("{name}: {upgraded} of {total} upgraded, {ready} ready"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_log_gets_no_line_for_each_count_of_kube_proxy_or_of_a_nodes_pods() {
        let at_step = |step: usize| UpgradeProgress {
            state: UpgradeState::Upgrading,
            goal: None,
            goal_patch: None,
            platform: None,
            components: vec![Tier {
                name: KUBE_PROXY.into(),
                total: 100,
                upgraded: step,
                ready: 100 - step % 2,
                done: step,
            }],
            pools: Vec::new(),
            nodes_under_way: vec![NodeUnderWay {
                name: "a".into(),
                kubelet: None,
                is_ready: true,
                activity: NodeActivity::Draining,
                pods_left: 101 - step,
                since: None,
            }],
            returning: Vec::new(),
        };
        let printed = BTreeSet::from_iter((0..=100).flat_map(|step| lines(&at_step(step))));
        let expected = [
            "kube-proxy: being upgraded",
            "kube-proxy: not upgraded yet",
            "kube-proxy: upgraded",
            "node a: cordoned",
        ];
        assert_eq!(Vec::from_iter(printed), expected);
    }
}
