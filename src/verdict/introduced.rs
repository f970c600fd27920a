//! Tells the errors that a change introduces from those that were there before it.
//!
//! Harms are counted, not matched by webhook name: renaming a blocking webhook makes nothing
//! worse, while a second webhook that blocks the same request does.

use std::collections::HashMap;

use super::Graded;

/// For each harm, the webhook (or `None`) of every error that does it.
fn culprits(faults: &[Graded]) -> HashMap<String, Vec<Option<String>>> {
    let mut culprits: HashMap<_, Vec<_>> = HashMap::new();
    for Graded { fault, .. } in faults.iter().filter(|graded| graded.is_error()) {
        for harm in &fault.harms {
            culprits.entry(harm.clone()).or_default().push(fault.part.clone());
        }
    }
    culprits
}

pub(super) fn lower_the_rest(after: &mut [Graded], before: &[Graded]) {
    let (old, new) = (culprits(before), culprits(after));
    for graded in after.iter_mut().filter(|graded| graded.is_error()) {
        let is_introduced = graded.fault.harms.iter().any(|harm| {
            let earlier = old.get(harm).map_or(&[][..], Vec::as_slice);
            new.get(harm).is_some_and(|now| now.len() > earlier.len())
                && !earlier.contains(&graded.fault.part)
        });
        if !is_introduced {
            graded.lower("this was so before the change");
        }
    }
}
