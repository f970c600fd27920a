//! How far an upgrade is, for people.

use jiff::Timestamp;

use super::table::{Row, Table};
use crate::{
    finding::{
        progress::{NodeUnderWay, Tier, UpgradeProgress, UpgradeState},
        report::Verdict,
    },
    text::{list, printable},
};

/// So that the whole fits one screen.
const MOST_NODES: usize = 6;

pub fn headline(progress: &UpgradeProgress, verdict: Verdict) -> String {
    let goal = progress.goal.map(|goal| goal.to_string()).unwrap_or_default();
    let sum = |count: fn(&Tier) -> usize| progress.pools.iter().map(count).sum::<usize>();
    let nodes = format!("{} of {} nodes done", sum(|it| it.upgraded), sum(|it| it.total));
    let returning = list(&progress.returning, 3);
    match progress.state {
        UpgradeState::Stalled => format!("Stalled on the way to {goal}, with {nodes}"),
        _ if verdict == Verdict::CannotTell => "Cannot tell how the upgrade is going".into(),
        UpgradeState::Upgrading => format!("Upgrading to {goal}, with {nodes}"),
        UpgradeState::Idle if returning.is_empty() => {
            format!("On {goal}, with no upgrade under way")
        }
        UpgradeState::Idle => format!("On {goal}, and waiting for {}", printable(&returning)),
    }
}

fn row(is_done: bool, cells: Vec<String>) -> Row {
    Row { verdict: if is_done { Verdict::Safe } else { Verdict::CannotTell }, cells }
}

pub(super) fn tables(progress: &UpgradeProgress, now: Timestamp) -> Vec<Table> {
    let tier = |Tier { name, total, upgraded, ready }: &Tier| {
        let cells = vec![name.clone(), format!("{upgraded}/{total}"), format!("{ready}/{total}")];
        row(upgraded == total && ready == total, cells)
    };
    let node = |node: &NodeUnderWay| {
        let time = node.since.map(|since| now.duration_since(since).as_secs().max(0));
        let time = time.map_or("-".into(), |it| format!("{}m{:02}s", it / 60, it % 60));
        let kubelet = node.kubelet.map_or("-".into(), |it| it.to_string());
        row(false, vec![node.name.clone(), kubelet, node.activity(), time])
    };
    let mut nodes = Vec::from_iter(&progress.nodes_under_way);
    nodes.sort_by_key(|node| (node.is_ready, node.since));
    let more = nodes.len().checked_sub(MOST_NODES).filter(|&more| more > 0);
    let more = more
        .map(|more| row(false, vec![format!("and {more} more"), "".into(), "".into(), "".into()]));
    let tables = [
        Table {
            title: "Control plane",
            headings: &["Component", "Upgraded", "Ready"],
            rows: progress.components.iter().map(tier).collect(),
        },
        Table {
            title: "Node pools",
            headings: &["Node pool", "Upgraded", "Ready"],
            rows: progress.pools.iter().map(tier).collect(),
        },
        Table {
            title: "Nodes under way",
            headings: &["Node", "Kubelet", "State", "For"],
            rows: nodes.into_iter().take(MOST_NODES).map(node).chain(more).collect(),
        },
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// What is so at present, in lines that stay the same for as long as it is.
pub fn lines(progress: &UpgradeProgress) -> Vec<String> {
    let tiers = progress.components.iter().chain(&progress.pools).map(
        |Tier { name, total, upgraded, ready }| {
            format!("{name}: {upgraded} of {total} upgraded, {ready} ready")
        },
    );
    let nodes = progress
        .nodes_under_way
        .iter()
        .map(|node| format!("node {}: {}", node.name, node.activity()));
    let returning =
        progress.returning.iter().map(|id| printable(&format!("waiting for {id}")).into());
    progress.platform.clone().into_iter().chain(tiers).chain(nodes).chain(returning).collect()
}
