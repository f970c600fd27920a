//! Stores a map as a list of pairs, since JSON's keys can only be text.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<K: Serialize, V: Serialize, S: Serializer>(
    map: &BTreeMap<K, V>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map)
}

pub fn deserialize<'de, K, V, D>(json: D) -> Result<BTreeMap<K, V>, D::Error>
where
    (K, V): Deserialize<'de>,
    K: Ord,
    D: Deserializer<'de>,
{
    Vec::deserialize(json).map(BTreeMap::from_iter)
}
