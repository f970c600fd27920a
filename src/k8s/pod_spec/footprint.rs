//! What a pod is charged for, by the scheduler and by quotas.

use super::spec::{PodSpec, Resources};
use crate::k8s::{
    quantity::Quantity,
    quota::{Amounts, Footprint},
};

impl PodSpec<'_> {
    /// As quota admission counts a pod.
    pub(super) fn footprint(&self) -> Footprint {
        let mut requests = self.peak(|resources| &resources.requests);
        add_amounts(&mut requests, &self.overhead);

        // The overhead raises a limit, and does not set one where there is none.
        let mut limits = self.peak(|resources| &resources.limits);
        let mut overhead = self.overhead.clone();
        overhead.retain(|name, _| limits.contains_key(name));
        add_amounts(&mut limits, &overhead);

        let mut usage = Vec::with_capacity(requests.len() + limits.len() + 1);
        for (prefix, amounts) in [("requests", requests), ("limits", limits)] {
            for (name, amount) in amounts {
                usage.push((format!("{prefix}.{name}").into(), amount));
            }
        }
        usage.push(("pods".into(), Quantity::ONE));
        Footprint {
            usage,
            is_best_effort: self.is_best_effort(),
            has_deadline: self.active_deadline_seconds.is_some(),
            priority_class: self.priority_class_name.as_str().into(),
        }
    }

    /// Whether neither the pod nor any container asks for CPU or memory.
    fn is_best_effort(&self) -> bool {
        let containers = self.containers.iter().chain(&self.init_containers);
        containers
            .map(|container| &container.resources)
            .chain([&self.resources])
            .flat_map(|resources| resources.requests.iter().chain(&resources.limits))
            .filter(|(name, _)| matches!(&***name, "cpu" | "memory"))
            .all(|(_, amount)| *amount == Quantity::ZERO)
    }

    /// The most requests, or limits, that are in force at once. See `PodRequests` in
    /// <https://github.com/kubernetes/kubernetes/blob/v1.34.1/staging/src/k8s.io/component-helpers/resource/helpers.go>.
    fn peak(&self, amounts_of: impl Fn(&Resources) -> &Amounts) -> Amounts {
        // An init container runs beside the sidecars that were started before it.
        let mut running = Amounts::new();
        let mut during_init = Vec::new();
        for container in &self.init_containers {
            if container.is_sidecar() {
                add_amounts(&mut running, amounts_of(&container.resources));
            } else {
                let mut with_this_one = running.clone();
                add_amounts(&mut with_this_one, amounts_of(&container.resources));
                during_init.push(with_this_one);
            }
        }
        for container in &self.containers {
            add_amounts(&mut running, amounts_of(&container.resources));
        }

        let mut peak = running;
        for (name, amount) in during_init.into_iter().flatten() {
            let highest = peak.entry(name).or_default();
            *highest = amount.max(*highest);
        }
        // What the pod sets as a whole takes the place of its containers' sum.
        peak.extend(amounts_of(&self.resources).clone());
        peak
    }
}

fn add_amounts(sum: &mut Amounts, more: &Amounts) {
    for (name, &amount) in more {
        let total = sum.entry(name.clone()).or_default();
        *total = *total + amount;
    }
}
