//! How each platform's upgrade is started, and undone: the rows of `procedures.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::{Deserialize, Serialize};

use super::{platform_table::Strategy, table};
use crate::k8s::version::KubeVersion;

static TABLE: LazyLock<Table> = LazyLock::new(|| table::read(include_str!("procedures.yaml")));

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Table {
    /// By the name that a provider's or a pool manager's row has as its `procedure`.
    platforms: BTreeMap<String, Procedure>,
    kubeadm: ControlPlaneProcedure,
    by_hand: ByHand,
}

/// For whatever no platform has a way of its own to do.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ByHand {
    control_plane: ControlPlaneProcedure,
    in_place: Instructions,
    replace: Instructions,
    undrained: Instructions,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Procedure {
    #[serde(rename = "source")]
    _source: table::SourceUrl,
    /// What stands for `{place}` when the cloud was not asked.
    #[serde(default)]
    pub unknown_place: String,
    /// Its own number for each release, if it has one.
    #[serde(default)]
    pub versions: BTreeMap<KubeVersion, String>,
    pub control_plane: Option<ControlPlaneProcedure>,
    #[serde(default)]
    pub nodes_taken_along: NodesTakenAlong,
    /// The pools that it takes along all roll at the same time.
    #[serde(default)]
    pub rolls_pools_side_by_side: bool,
    /// For a pool that is not taken along.
    pub pool: Option<Instructions>,
    pub pool_with_custom_image: Option<Instructions>,
    /// For an add-on that the cloud installs.
    pub addon: Option<Instructions>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ControlPlaneProcedure {
    pub upgrade: Instructions,
    /// It does not upgrade kube-proxy, with the control plane or with the nodes.
    #[serde(default)]
    pub leaves_kube_proxy: bool,
}

/// The nodes that roll with each upgrade of the control plane, without being asked to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NodesTakenAlong {
    #[default]
    None,
    ControlPlane,
    All,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Instructions {
    pub how: Vec<Line>,
    pub can_be_undone: Reversibility,
    pub undo: Vec<Line>,
}

/// Each has holes, which the head of `procedures.yaml` lists.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Line {
    Say(String),
    /// Its words are parted by spaces.
    Run(String),
    /// A command that has placeholders in capitals for the user to fill in.
    FillIn(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reversibility {
    Yes,
    /// Only for a time, or under a condition.
    Partly,
    #[default]
    No,
}

impl Procedure {
    pub fn named(name: Option<&str>) -> Option<&'static Self> {
        TABLE.platforms.get(name?)
    }
}

pub fn of_kubeadm() -> &'static ControlPlaneProcedure {
    &TABLE.kubeadm
}

pub fn control_plane_by_hand() -> &'static ControlPlaneProcedure {
    &TABLE.by_hand.control_plane
}

pub fn pool_by_hand(strategy: Strategy) -> &'static Instructions {
    match strategy {
        Strategy::InPlace => &TABLE.by_hand.in_place,
        Strategy::Replace => &TABLE.by_hand.replace,
        Strategy::None => &TABLE.by_hand.undrained,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::knowledge::{pool_managers::PoolManager, providers::Provider};

    #[test]
    fn each_procedure_is_named_by_a_row_and_no_row_names_another() {
        let of_managers = PoolManager::all().iter().map(|row| &row.procedure);
        let of_providers = Provider::all().iter().map(|row| &row.procedure);
        let named = BTreeSet::from_iter(of_managers.chain(of_providers).flatten());
        assert_eq!(named, TABLE.platforms.keys().collect());
    }
}
