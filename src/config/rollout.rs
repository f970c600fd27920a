//! The config's `rollout`: how the user says that nodes are upgraded.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use super::yaml::{Word, empty_as_default, scalar};
use crate::{
    duration::parse_duration,
    knowledge::{
        platform_table::Strategy,
        pool_settings::{AtDrainLimit, DrainLimit, NodeCount, PoolSettings},
    },
};

/// For a surge, or for the nodes that may be unavailable.
const MOST_NODES: u32 = 1000;

/// What is left out is taken from the cluster, the cloud, or each node's platform.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "WrittenRollout")]
pub struct RolloutSettings {
    for_all: PoolSettings,
    /// The least specific pattern comes first.
    pools: Vec<StatedPools>,
}

#[derive(Clone, Debug)]
pub struct StatedPools {
    pub pattern: String,
    pub line: u64,
    matcher: WildMatch,
    settings: PoolSettings,
}

impl StatedPools {
    pub fn include(&self, pool: &str) -> bool {
        self.matcher.matches(pool)
    }
}

impl RolloutSettings {
    /// What the user says of a pool. A later one has the last word.
    pub fn settings_for(&self, pool: &str) -> impl Iterator<Item = &PoolSettings> {
        let matching = self.pools.iter().filter(move |stated| stated.include(pool));
        [&self.for_all].into_iter().chain(matching.map(|stated| &stated.settings))
    }

    /// The one for the pools that have none of their own.
    pub fn strategy(&self) -> Option<Strategy> {
        self.for_all.strategy
    }

    /// For every pool, as `--rollout` does.
    pub fn set_strategy(&mut self, strategy: Strategy) {
        self.for_all.strategy = Some(strategy);
        self.pools.iter_mut().for_each(|stated| stated.settings.strategy = None);
    }

    pub fn pools(&self) -> &[StatedPools] {
        &self.pools
    }
}

// The two have the same fields. With `flatten`, serde would neither refuse an unknown key nor give
// a mistake its line.

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenRollout {
    strategy: Option<Strategy>,
    surge: Option<WrittenCount>,
    unavailable: Option<WrittenCount>,
    at_once: Option<WrittenCount>,
    cordons_first: Option<bool>,
    drain_limit: Option<WrittenLimit>,
    #[serde(deserialize_with = "empty_as_default")]
    pools: BTreeMap<Word, WrittenPool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenPool {
    strategy: Option<Strategy>,
    surge: Option<WrittenCount>,
    unavailable: Option<WrittenCount>,
    at_once: Option<WrittenCount>,
    cordons_first: Option<bool>,
    drain_limit: Option<WrittenLimit>,
}

impl From<WrittenPool> for PoolSettings {
    fn from(written: WrittenPool) -> Self {
        Self {
            strategy: written.strategy,
            surge: written.surge.map(|count| count.0),
            unavailable: written.unavailable.map(|count| count.0),
            batch: written.at_once.map(|count| count.0),
            cordons_first: written.cordons_first,
            drain_limit: written.drain_limit.map(|limit| limit.0),
            ..Self::default()
        }
    }
}

impl From<WrittenRollout> for RolloutSettings {
    fn from(written: WrittenRollout) -> Self {
        let WrittenRollout {
            strategy,
            surge,
            unavailable,
            at_once,
            cordons_first,
            drain_limit,
            pools,
        } = written;
        let for_all =
            WrittenPool { strategy, surge, unavailable, at_once, cordons_first, drain_limit };
        let mut pools = Vec::from_iter(pools.into_iter().map(|(pattern, pool)| StatedPools {
            matcher: WildMatch::new(&pattern.text),
            pattern: pattern.text,
            line: pattern.line,
            settings: pool.into(),
        }));
        // Helm sorts a map's keys, so their order in the file cannot decide.
        pools.sort_by_key(|stated| {
            let wildcards = stated.pattern.matches(['*', '?']).count();
            (wildcards == 0, stated.pattern.len() - wildcards)
        });
        Self { for_all: for_all.into(), pools }
    }
}

struct WrittenCount(NodeCount);

impl<'de> Deserialize<'de> for WrittenCount {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        scalar(yaml, |text| match NodeCount::parse(text) {
            Some(count @ (NodeCount::Nodes(..=MOST_NODES) | NodeCount::Percent(..=100))) => {
                Ok(Self(count))
            }
            _ => Err(format!(
                "{text:?} is neither a whole number of nodes, from 0 to {MOST_NODES}, nor a \
                 percentage up to 100%"
            )),
        })
    }
}

/// The time after which the pool's update fails, as under `kubectl drain --timeout`.
struct WrittenLimit(DrainLimit);

impl<'de> Deserialize<'de> for WrittenLimit {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        scalar(yaml, |text| {
            let seconds = parse_duration(text)?.as_secs();
            Ok(Self(DrainLimit::After { seconds, then: AtDrainLimit::Fails }))
        })
    }
}
