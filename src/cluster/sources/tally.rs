//! A `PodTally` of whichever type.

use crate::{
    k8s::pod::Pod,
    snapshot::{Snapshot, pod_tally::PodTally},
};

pub trait AnyTally: Send + Sync {
    fn take_in(&mut self, pod: &Pod, json: &str, snapshot: &Snapshot);
    fn store(self: Box<Self>, snapshot: &mut Snapshot);
    fn copy(&self) -> Box<dyn AnyTally>;
}

impl<T: PodTally> AnyTally for T {
    fn take_in(&mut self, pod: &Pod, json: &str, snapshot: &Snapshot) {
        self.add(pod, json, snapshot);
    }

    fn store(self: Box<Self>, snapshot: &mut Snapshot) {
        snapshot.observe(*self);
    }

    fn copy(&self) -> Box<dyn AnyTally> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn AnyTally> {
    fn clone(&self) -> Self {
        (**self).copy()
    }
}
