//! How many volumes a node can attach.

use std::collections::BTreeMap;

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize};
use smol_str::SmolStr;

use super::{
    identity::Kind,
    wire::{Decode, Metadata, Wire},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CsiNode {
    /// By driver. One that is not here has no limit.
    pub limits: ArcIntern<BTreeMap<SmolStr, usize>>,
}

impl Decode for CsiNode {
    const KINDS: &'static [Kind] = &[Kind::CSI_NODE];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        let Wire { metadata, spec, .. } = Wire::<Option<Spec>>::deserialize(json)?;
        let drivers = spec.and_then(|spec| spec.drivers).into_iter().flatten();
        let limits = drivers.filter_map(|driver| Some((driver.name, driver.allocatable?.count?)));
        Ok((metadata, Self { limits: ArcIntern::new(limits.collect()) }))
    }
}

#[derive(Deserialize)]
struct Spec {
    drivers: Option<Vec<Driver>>,
}

#[derive(Deserialize)]
struct Driver {
    name: SmolStr,
    allocatable: Option<Allocatable>,
}

#[derive(Deserialize)]
struct Allocatable {
    count: Option<usize>,
}
