//! The filter PodTopologySpread:
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/scheduler/framework/plugins/podtopologyspread/filtering.go>

use std::collections::HashMap;

use smallvec::SmallVec;

use super::{
    compiler::Compiler,
    eligibility::STEPS_PER_HOST,
    failure::FilterFailure,
    inputs::{Host, HostId, PodShape, ShapeId},
    layout::{DomainCounts, Layout},
    tables::{Counted, HostListId, SelectionId, Tables, Tally, TallyId, Topology},
    work::{OutOfWork, Work},
};
use crate::k8s::{
    labels::{Labels, Selector},
    placement::{NodeSelector, Placement, Selectable, Spread, Taint, Toleration},
};

#[derive(PartialEq)]
pub struct SpreadConstraint {
    /// The hosts whose pods it counts, and whose domains it compares.
    pub area: HostListId,
    /// The pods that its selector means, in each domain.
    pub pods: TallyId,
    /// The hosts of each domain. A domain without any is not compared.
    hosts: TallyId,
    counts_itself: bool,
    pub max_skew: u32,
    min_domains: u32,
}

/// A constraint at one moment.
pub struct SpreadState<'a> {
    constraint: &'a SpreadConstraint,
    topology: &'a Topology,
    pods: &'a DomainCounts,
    /// The pods in the emptiest domain, from which the skew is measured.
    fewest_pods: u32,
}

impl SpreadConstraint {
    pub fn min_domains(&self) -> usize {
        self.min_domains as usize
    }

    pub fn state<'a>(&'a self, tables: &'a Tables, layout: &'a Layout) -> SpreadState<'a> {
        let pods = &layout.counts[self.pods];
        let domains = layout.counts[self.hosts].occupied_domains();
        let has_empty_domain = pods.occupied_domains() < domains;
        let fewest_pods = if has_empty_domain || domains < self.min_domains() {
            0
        } else {
            pods.lowest().unwrap_or(0)
        };
        SpreadState { constraint: self, topology: tables.topology_of(self.pods), pods, fewest_pods }
    }
}

impl SpreadState<'_> {
    pub fn failure(&self, host: HostId) -> Option<FilterFailure<'static>> {
        let Some(domain) = self.topology.domains[host] else {
            return Some(FilterFailure::SpreadLabel);
        };
        let pods = self.pods.of(domain) + u32::from(self.constraint.counts_itself);
        let most = self.fewest_pods.saturating_add(self.constraint.max_skew);
        (pods > most).then_some(FilterFailure::Spread)
    }

    pub fn admits_a_node_like(&self, host: HostId) -> bool {
        match self.failure(host) {
            None => true,
            Some(FilterFailure::Spread) => self.topology.is_per_host,
            Some(_) => false,
        }
    }
}

/// All that decides a constraint's area.
#[derive(PartialEq, Eq, Hash)]
struct AreaDemands<'c> {
    /// A host must have the keys of all the pod's constraints.
    keys: Vec<&'c str>,
    /// Set if taints are honoured.
    tolerations: Option<&'c [Toleration]>,
    /// Set if the pod's node affinity is honoured.
    affinity: Option<(&'c Labels, &'c Option<NodeSelector>)>,
}

/// Compiles the constraints of shapes, and each area and wide selector only once.
#[derive(Default)]
pub struct SpreadConstraints<'c> {
    areas: HashMap<AreaDemands<'c>, HostListId>,
    /// By namespace and selector.
    selections: HashMap<(&'c str, Option<Selector>), SelectionId>,
}

impl<'c> SpreadConstraints<'c> {
    pub fn of(
        &mut self,
        compiler: &mut Compiler<'c, '_>,
        shape: ShapeId,
        work: &Work,
    ) -> Result<SmallVec<[SpreadConstraint; 1]>, OutOfWork> {
        let pod = compiler.shapes[shape];
        let mut constraints = SmallVec::new();
        for spread in &pod.placement.spread {
            let selector = effective_selector(spread, pod.labels);
            let counts_itself =
                selector.as_ref().is_some_and(|selector| selector.matches(pod.labels));
            let selection = self.selection(compiler, pod.namespace, selector, work)?;
            let area = self.area(compiler, &pod.placement, spread, work)?;
            let hosts = Tally {
                counted: Counted::Hosts,
                topology: compiler.tables.add_topology(
                    &spread.topology_key,
                    compiler.hosts,
                    work,
                )?,
                area: Some(area),
                // Unless taints are honoured, a cordoned node is a domain, and often the emptiest.
                counts_cordoned: !spread.honours_taints()
                    || pod.placement.tolerates(&Taint::CORDON),
            };
            let pods = Tally { counted: Counted::Pods(selection), ..hosts };
            constraints.push(SpreadConstraint {
                area,
                pods: compiler.tables.add_tally(pods, work)?,
                hosts: compiler.tables.add_tally(hosts, work)?,
                counts_itself,
                max_skew: spread.max_skew,
                min_domains: spread.min_domains.unwrap_or(1),
            });
        }
        Ok(constraints)
    }

    fn selection(
        &mut self,
        compiler: &mut Compiler<'c, '_>,
        namespace: &'c str,
        selector: Option<Selector>,
        work: &Work,
    ) -> Result<SelectionId, OutOfWork> {
        // An empty selector matches the pod itself, yet the scheduler counts no pod for it.
        let selector = selector.filter(|selector| *selector != Selector::default());
        let known = self.selections.entry((namespace, selector.clone()));
        let is_meant = |other: &PodShape<'_>| {
            other.namespace == namespace
                && selector.as_ref().is_some_and(|selector| selector.matches(other.labels))
        };
        compiler.select(known, selector.as_ref(), Some(vec![namespace]), is_meant, work)
    }

    fn area(
        &mut self,
        compiler: &mut Compiler<'c, '_>,
        pod: &'c Placement,
        spread: &Spread,
        work: &Work,
    ) -> Result<HostListId, OutOfWork> {
        let honours_affinity = spread.node_affinity_policy != "Ignore";
        let demands = AreaDemands {
            keys: pod.spread.iter().map(|each| &*each.topology_key).collect(),
            tolerations: spread.honours_taints().then_some(&pod.tolerations),
            affinity: honours_affinity.then_some((&pod.node_selector, &pod.node_affinity)),
        };
        if let Some(&area) = self.areas.get(&demands) {
            return Ok(area);
        }
        work.spend(compiler.hosts.len() * STEPS_PER_HOST)?;
        let is_within = |host: &Host<'_>| {
            demands.keys.iter().all(|key| host.label(key).is_some())
                && (!honours_affinity || pod.selects(host))
                && (!spread.honours_taints() || host.untolerated(pod).is_none())
        };
        let hosts = (0..compiler.hosts.len()).filter(|&host| is_within(&compiler.hosts[host]));
        let area = compiler.tables.add_hosts(hosts.collect(), work)?;
        self.areas.insert(demands, area);
        Ok(area)
    }
}

/// The constraint's selector, with the pod's own values for its `matchLabelKeys`.
fn effective_selector(spread: &Spread, pod_labels: &Labels) -> Option<Selector> {
    let mut selector = spread.label_selector.clone()?;
    for key in &spread.match_label_keys {
        if let Some(value) = pod_labels.get(key) {
            selector.match_labels = selector.match_labels.with(key, value);
        }
    }
    Some(selector)
}
