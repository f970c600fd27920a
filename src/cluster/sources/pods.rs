//! One pass over the cluster's pods, for every tally that is kept of them.

use super::{drains, health, releases, tally::AnyTally};
use crate::{cluster::{api::ApiError, list, path, reader::Reader}, k8s::{identity::Kind, object::Object, pod::Pod}, snapshot::Snapshot};

fn tallies(snapshot: &Snapshot) -> Vec<Box<dyn AnyTally>> {
    [health::tallies, releases::tallies, drains::tallies]
        .iter()
        .flat_map(|new| new(snapshot))
        .collect()
}

#[derive(Clone)]
struct Pass {
    tallies: Vec<Box<dyn AnyTally>>,
    snapshot: Snapshot,
}

impl Pass {
    fn add(&mut self, json: &str) -> Result<(), String> {
        let pod = Pod::from_json(json).map_err(|error| error.to_string())?;
        for tally in &mut self.tallies {
            tally.take_in(&pod, json, &self.snapshot);
        }
        // Only these pods are kept, for the verdict to find their annotation.
        if pod.has_exemptions {
            let object = Object::or_gap(&Kind::POD, json).map_err(|error| error.to_string())?;
            self.snapshot.apply(object);
        }
        Ok(())
    }
}

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let pass = Pass { tallies: tallies(reader.known), snapshot: reader.known.clone() };
    let listed = list::fold(reader.api, &path::all(&Kind::POD), pass, Pass::add).await?;
    let Pass { tallies, snapshot } = reader.state_of(listed);
    reader.known.replace(&Kind::POD, &snapshot);
    tallies.into_iter().for_each(|tally| tally.store(&mut reader.known));
    Ok(())
}
