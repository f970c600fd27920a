//! Webhooks that stand in the way of their own backends, alone or in a cycle.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    iter::successors,
};

use super::{hits::Hits, matcher::covers, matching};
use crate::{
    analysis::{
        context::Context,
        requests::{
            pods,
            request::Request,
            shapes::{BINDING, POD, POD_STATUS},
        },
    },
    k8s::{object::Object, service::ServiceRef, webhook::Webhook},
};

/// A fail-closed webhook on pods, with the Service that it depends on.
#[derive(Clone, Copy)]
pub struct Guard<'a> {
    pub configuration: &'a Object,
    pub webhook: &'a Webhook,
    pub backend: &'a ServiceRef,
}

impl<'a> Guard<'a> {
    fn of((configuration, webhook): (&'a Object, &'a Webhook)) -> Option<Self> {
        let backend = webhook.backend.service.as_ref()?;
        let guards_pods = webhook.fails_closed()
            && [POD, BINDING, POD_STATUS].into_iter().any(|shape| covers(webhook, shape));
        guards_pods.then_some(Self { configuration, webhook, backend })
    }
}

/// The requests of the pods behind each guard's Service.
pub struct Backends(BTreeMap<ServiceRef, Vec<Request>>);

impl Backends {
    pub fn of<'a>(context: &Context<'_>, configurations: impl Iterator<Item = &'a Object>) -> Self {
        let guards = configurations.flat_map(guards_of);
        let services: BTreeSet<&ServiceRef> = guards.map(|guard| guard.backend).collect();
        let requests =
            |service: &ServiceRef| (service.clone(), pods::of_backend(&context.view, service));
        Self(services.into_iter().map(requests).collect())
    }

    fn get(&self, service: &ServiceRef) -> Option<&[Request]> {
        self.0.get(service).map(Vec::as_slice)
    }
}

pub fn guards_of(configuration: &Object) -> impl Iterator<Item = Guard<'_>> {
    configuration.webhooks().iter().filter_map(move |webhook| Guard::of((configuration, webhook)))
}

/// Guards that each stop the pods of the next one's backend, and the last those of the first.
pub struct GuardCycle<'a> {
    /// The guards after the first.
    pub others: Vec<Guard<'a>>,
    /// How the first guard stops the pods behind the second.
    pub hits: Hits<'a>,
    /// Whether every link of the cycle is certain.
    pub is_certain: bool,
}

pub struct DeadlockSearch<'a> {
    pub context: &'a Context<'a>,
    pub subject: &'a Object,
    /// The subject may not be the view's copy, so its backends are kept apart.
    pub subjects_backends: &'a Backends,
    pub all_backends: &'a Backends,
}

impl<'a> DeadlockSearch<'a> {
    /// A cycle that is certain comes before a shorter one that is only possible.
    pub fn cycle_through(&self, guard: Guard<'a>) -> Option<GuardCycle<'a>> {
        let possible = self.shortest_cycle(guard, false)?;
        let certain = self.shortest_cycle(guard, true);
        let is_certain = certain.is_some();
        let others = certain.unwrap_or(possible);
        let hits = self.stops(guard, others.first()?.backend)?;
        Some(GuardCycle { others, hits, is_certain })
    }

    /// How `guard` keeps the pods behind `backend` from starting, if it does.
    pub fn stops(&self, guard: Guard<'_>, backend: &ServiceRef) -> Option<Hits<'a>> {
        let pods = self.subjects_backends.get(backend).or(self.all_backends.get(backend))?;
        stopping(Hits::find(self.context, guard.webhook, pods)?, pods)
    }

    /// The other guards of a shortest cycle through `start`, from the one whose pods it covers.
    fn shortest_cycle(&self, start: Guard<'a>, only_certain: bool) -> Option<Vec<Guard<'a>>> {
        let stops = |guard: Guard<'_>, backend: &ServiceRef| {
            self.stops(guard, backend).is_some_and(|hits| hits.is_certain() || !only_certain)
        };
        // A breadth-first search over backends: each needs the backends of the guards that stop its
        // pods. The map has, for each one reached, its guard and the backend that needs that guard.
        let mut reached: BTreeMap<&ServiceRef, (Guard<'a>, &ServiceRef)> = BTreeMap::new();
        let mut queue = VecDeque::from([start.backend]);
        while let Some(backend) = queue.pop_front() {
            for guard in matching::webhooks(self.context, self.subject).filter_map(Guard::of) {
                let is_new = guard.backend != start.backend && !reached.contains_key(guard.backend);
                if !is_new || !stops(guard, backend) {
                    continue;
                }
                reached.insert(guard.backend, (guard, backend));
                queue.push_back(guard.backend);
                if stops(start, guard.backend) {
                    let last = reached.get(guard.backend);
                    let steps = successors(last, |(_, needed_by)| reached.get(needed_by));
                    return Some(steps.map(|(guard, _)| *guard).collect());
                }
            }
        }
        None
    }
}

/// One pod that comes up is enough for a Service, so every workload behind it must be stopped.
fn stopping<'a>(hits: Hits<'a>, pods: &[Request]) -> Option<Hits<'a>> {
    let workloads: BTreeSet<_> = pods.iter().filter_map(|pod| pod.workload.as_ref()).collect();
    let stop_all = |requests: &[&Request]| {
        let stopped: Option<BTreeSet<_>> =
            requests.iter().map(|request| request.workload.as_ref()).collect();
        !requests.is_empty() && stopped.is_none_or(|stopped| stopped == workloads)
    };
    if stop_all(&hits.certain) {
        return Some(hits);
    }
    stop_all(&hits.all()).then(|| hits.doubted())
}
