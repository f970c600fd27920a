//! Plans for generated add-on tables and clusters, against a search through every plan.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::for_all;

const RUNNING: u32 = 30;

/// The oldest and the newest release that one version supports.
type Supported = (u32, u32);

/// By minor version. As in real tables, neither end of a range ever goes back.
fn tables() -> impl Strategy<Value = Vec<Supported>> {
    let first = (RUNNING - 2..=RUNNING, RUNNING..RUNNING + 2);
    let growth = prop::collection::vec((0..3_u32, 0..3_u32), 0..7);
    (first, growth).prop_map(|(first, growth)| {
        let mut table = vec![first];
        for (oldest_by, newest_by) in growth {
            let (oldest, newest) = table[table.len() - 1];
            table.push(((oldest + oldest_by).min(newest + newest_by), newest + newest_by));
        }
        table
    })
}

fn supports((oldest, newest): Supported, release: u32) -> bool {
    (oldest..=newest).contains(&release)
}

/// Tries every version before every hop. `None` if the add-on cannot stay in range all the way.
fn fewest_upgrades(table: &[Supported], version: usize, release: u32, target: u32) -> Option<u32> {
    if release == target {
        return Some(0);
    }
    let spans =
        |&next: &usize| supports(table[next], release) && supports(table[next], release + 1);
    let by_way_of = |next: usize| {
        Some(fewest_upgrades(table, next, release + 1, target)? + u32::from(next != version))
    };
    (version..table.len()).filter(spans).filter_map(by_way_of).min()
}

#[test]
fn no_plan_breaks_the_skew_or_a_range_and_none_has_an_upgrade_to_spare() {
    let kubelets = [RUNNING - 3..=RUNNING, RUNNING - 3..=RUNNING];
    for_all((tables(), kubelets, RUNNING + 1..=RUNNING + 5), |(table, kubelets, target)| {
        let ranges = table.iter().enumerate().map(|(minor, (oldest, newest))| {
            (format!("1.{minor}"), format!("1.{oldest}-1.{newest}"))
        });
        let row = json!({"name": "A", "images": ["x/a"], "ranges": BTreeMap::from_iter(ranges)});
        let mut cluster = Cluster::default().running("a", "", &with_image("x/a:1.0.0"));
        for (name, kubelet) in ["a", "b"].into_iter().zip(kubelets) {
            let node = node_on(kubelet, &format!("eks.amazonaws.com/nodegroup: {name}"));
            cluster = cluster.with_nodes(name, "1", &node);
        }
        cluster.objects[0].1["spec"]["replicas"] = 1.into();
        let config = json!({"addons": [row]}).to_string();
        let report = plan_to(target, &on_release(RUNNING, &cluster), &config);

        let fewest = fewest_upgrades(&table, 0, RUNNING, target);
        let mut release = RUNNING;
        let mut kubelets = BTreeMap::from_iter(["a", "b"].into_iter().zip(kubelets));
        let mut version = 0;
        let mut addon_upgrades = 0;
        let mut has_warned = false;
        for step in steps(&report) {
            match &step.kind {
                StepKind::ControlPlane { release: next, .. } => {
                    assert_eq!(next.0, release + 1);
                    release = next.0;
                }
                StepKind::Pool(roll) => {
                    let kubelet = kubelets.get_mut(roll.pool.as_deref().unwrap()).unwrap();
                    assert!(release == target || release - *kubelet == 3, "it could have waited");
                    *kubelet = roll.release.0;
                }
                StepKind::Addon(change) => {
                    has_warned |= !change.spans_hop;
                    if let Some(to) = &change.to {
                        version = to.strip_prefix("1.").unwrap().parse().unwrap();
                        addon_upgrades += 1;
                    }
                }
                StepKind::Verify(_) => {}
            }
            assert!(kubelets.values().all(|kubelet| (release - 3..=release).contains(kubelet)));
            assert!(fewest.is_none() || supports(table[version], release));
        }
        assert!(release == target && kubelets.values().all(|&kubelet| kubelet == target));
        assert_eq!((!has_warned).then_some(addon_upgrades), fewest);
    });
}
