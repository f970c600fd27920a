//! Several objects of one name in an install, as when environments are rendered side by side.

use std::collections::HashMap;

use crate::k8s::identity::ObjectRef;

/// Each further copy costs a judgement of the whole install.
pub const MAX_COPIES: usize = 100;

/// By name, the positions of the objects in their install, with a hash of each one's text.
#[derive(Default)]
pub struct Copies(HashMap<ObjectRef, Vec<(usize, u64)>>);

impl Copies {
    /// False if the name now has too many different objects.
    pub fn add(&mut self, id: &ObjectRef, position: usize, hash: u64) -> bool {
        let copies = self.0.entry(id.clone()).or_insert_with(|| Vec::with_capacity(1));
        if copies.len() >= MAX_COPIES {
            copies.retain(|&(_, earlier)| earlier != hash);
        }
        copies.push((position, hash));
        copies.len() <= MAX_COPIES || differing(copies).len() <= MAX_COPIES
    }

    /// The last position of each different object of this name, in order.
    pub fn of(&self, id: &ObjectRef) -> Vec<usize> {
        self.0.get(id).map(|copies| differing(copies)).unwrap_or_default()
    }

    /// Sets of positions with one object of each name, which together hold every different object.
    /// The first copies go together, then the second: so each budget meets its own workload.
    pub fn rounds(&self) -> Vec<Vec<usize>> {
        let choices: Vec<Vec<usize>> = (self.0.values())
            .map(|copies| match differing(copies) {
                different if different.len() == 1 || copies.len() > MAX_COPIES => different,
                _ => copies.iter().map(|&(position, _)| position).collect(),
            })
            .collect();
        let round = |index: usize| {
            choices.iter().filter_map(move |of_name| of_name.get(index).or(of_name.last())).copied()
        };
        let count = choices.iter().map(Vec::len).max().unwrap_or(1);
        (0..count).map(|index| ascending(round(index))).collect()
    }

    /// The position of every different object.
    pub fn all(&self) -> Vec<usize> {
        ascending(self.0.values().flat_map(|copies| differing(copies)))
    }
}

fn differing(copies: &[(usize, u64)]) -> Vec<usize> {
    let last_of_each: HashMap<u64, usize> = copies.iter().map(|&(at, hash)| (hash, at)).collect();
    ascending(last_of_each.into_values())
}

fn ascending(positions: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut positions: Vec<usize> = positions.collect();
    positions.sort_unstable();
    positions
}
