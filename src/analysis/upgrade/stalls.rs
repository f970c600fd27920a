//! What has made no progress for two minutes, and why.

use std::collections::{BTreeMap, HashMap};

use super::{
    causes::{CauseFinder, RootCause},
    progress::{goal, is_under_way, nodes_in_turn, pods_to_lose},
};
use crate::{
    analysis::{
        context::{Context, Moment},
        rollout::{
            budget_fix,
            budget_pods::BudgetProblem,
            pod_summary::{PodSummary, pod_summary},
        },
        webhooks::{matching::may_match, requests::pods::eviction},
    },
    finding::fix::{Command, Effect, Fix},
    k8s::{
        component,
        identity::{Kind, ObjectRef},
        node::Node,
        pod::{Phase, Pod, PodSet},
        webhook::Webhook,
    },
    knowledge::{operators::OwningOperator, platform_table::NodePlatform},
};

pub struct Stall {
    pub cause: RootCause,
    pub nodes: Vec<ObjectRef>,
    /// The other workloads and budgets on its chains.
    pub others: Vec<ObjectRef>,
}

struct Search<'a, 'c> {
    finder: CauseFinder<'a, 'c>,
    summary: &'c PodSummary,
    /// The sets under each budget.
    guarded: HashMap<&'c ObjectRef, Vec<&'a PodSet>>,
}

/// One for each root cause. An audit looks only while releases differ, since a node may be cordoned
/// for other work.
pub fn find(context: &Context<'_>) -> Vec<Stall> {
    let view = &context.view;
    let is_asked = matches!(context.moment, Moment::Status { .. }) || is_under_way(view);
    let Some(summary) = is_asked.then(|| pod_summary(context)).flatten() else { return Vec::new() };
    let mut guarded: HashMap<_, Vec<_>> = HashMap::new();
    for (set, belonging) in view.pod_sets().iter().zip(&summary.sets) {
        belonging.budgets.iter().for_each(|budget| guarded.entry(budget).or_default().push(set));
    }
    let search = Search { finder: CauseFinder::new(context), summary: &summary, guarded };

    let (mut causes, left, goal) = (search.control_plane(), pods_to_lose(view), goal(view));
    for (id, node) in nodes_in_turn(view) {
        // A node that fails before its turn is no part of the upgrade.
        let has_begun = node.is_being_drained() || (node.kubelet() >= goal && is_under_way(view));
        let down_since = node.unready().and_then(|condition| condition.last_transition_time);
        if has_begun && search.finder.is_old(down_since) {
            causes.extend(search.finder.of_node(id, node).map(|cause| (id.clone(), cause)));
        } else if let Some(pods) = left.get(&*id.name) {
            causes
                .extend(search.drain(id, node, pods).into_iter().map(|cause| (id.clone(), cause)));
        }
    }

    let mut stalls: BTreeMap<String, Stall> = BTreeMap::new();
    for (node, cause) in causes {
        let (key, object) = (cause.key.clone(), cause.object.clone());
        let stall =
            stalls.entry(key).or_insert(Stall { cause, nodes: Vec::new(), others: Vec::new() });
        if !stall.nodes.contains(&node) {
            stall.nodes.push(node);
        }
        if object != stall.cause.object && !stall.others.contains(&object) {
            stall.others.push(object);
        }
    }
    stalls.into_values().collect()
}

impl Search<'_, '_> {
    fn control_plane(&self) -> Vec<(ObjectRef, RootCause)> {
        let view = &self.finder.context.view;
        let sets = view.pod_sets().iter().filter(|set| {
            let mut names =
                set.template.containers.iter().map(|it| component::named(&it.name, &it.image));
            let is_own = set.labels.get("tier") == Some("control-plane")
                || names.any(|it| it.is_some_and(|name| name != "kube-proxy"));
            set.is_static && is_own
        });
        let pods = sets.flat_map(|set| set.active().map(move |pod| (set, pod)));
        let down = pods.filter(|(_, pod)| self.finder.is_old(pod.unready_since())).filter_map(
            |(set, pod)| {
                let node =
                    pod.node().filter(|name| view.node(name).is_some_and(|it| !it.is_silent()))?;
                let cause = self
                    .finder
                    .of_unready(set, pod)
                    .behind(format!("The control plane on Node {node} is not whole"));
                Some((ObjectRef::global(Kind::NODE, node), cause))
            },
        );
        down.collect()
    }

    fn drain(
        &self,
        id: &ObjectRef,
        node: &Node,
        pods: &[(usize, &PodSet, &Pod)],
    ) -> Vec<RootCause> {
        if node.tainted_at().is_some() && !self.finder.is_old(node.tainted_at()) {
            return Vec::new();
        }
        let (mut causes, mut free) = (Vec::new(), Vec::new());
        for &(position, set, pod) in pods {
            let name = set.id_of(pod);
            let cause = match &*self.summary.sets[position].budgets {
                _ if pod.deleted_by().is_some() => self.finder.of_terminating(set, pod),
                _ if let Some(cause) = self.dead_eviction_webhook(set) => {
                    Some(cause.behind(format!("{name} cannot be evicted")))
                }
                [first, second, ..] if pod.phase == Phase::Running => {
                    Some(overlap(&name, first, second))
                }
                [budget] if pod.phase == Phase::Running && self.is_shut(budget) => self
                    .of_budget(budget)
                    .map(|cause| cause.behind(format!("{budget} holds {name}"))),
                _ => {
                    free.push((set, pod));
                    None
                }
            };
            causes.extend(cause);
        }
        // Platforms cordon nodes long before they drain them, and some never drain.
        let is_by_hand =
            NodePlatform::of(node).0 == NodePlatform::Unknown && node.tainted_at().is_some();
        if is_by_hand && free.len() == pods.len() && self.is_all_quiet() {
            causes.extend(self.not_evicted(id, &free));
        }
        causes
            .into_iter()
            .map(|cause| cause.behind(format!("The drain of {id} has stalled")))
            .collect()
    }

    /// Nothing has been cordoned, evicted or started in the last two minutes.
    fn is_all_quiet(&self) -> bool {
        let view = &self.finder.context.view;
        let pods = view.pod_sets().iter().flat_map(|set| &set.pods);
        let of_pods = pods.filter_map(|pod| pod.deleted_by().or(pod.unready_since()));
        let of_budgets = view.all(&Kind::PDB).filter_map(|budget| budget.pdb()?.changed_at);
        let of_nodes = view.nodes().filter_map(|(_, node)| node.tainted_at());
        of_pods.chain(of_budgets).chain(of_nodes).all(|at| self.finder.is_old(Some(at)))
    }

    fn is_shut(&self, id: &ObjectRef) -> bool {
        let budget = self.finder.context.view.get(id).and_then(|object| object.pdb());
        budget.is_some_and(|it| {
            it.sync_failure.is_some() || it.status.is_none_or(|it| it.disruptions_allowed == 0)
        })
    }

    /// `None` while it may yet open.
    fn of_budget(&self, id: &ObjectRef) -> Option<RootCause> {
        let (context, finder) = (self.finder.context, &self.finder);
        let object = context.view.get(id)?;
        let (budget, guarded) = (object.pdb()?, self.summary.budgets.get(id)?);
        if !finder.is_old(budget.changed_at) {
            return None;
        }
        let pods = self.summary.pods_under(object, &context.view)?;
        let members =
            || self.guarded[id].iter().flat_map(|&set| set.pods.iter().map(move |pod| (set, pod)));
        if let Some(failure) = &budget.sync_failure
            && let Some(cause) =
                guarded.workloads.keys().find_map(|owner| self.unavailable_api(owner))
        {
            return Some(cause.behind(format!("the budget cannot sync: \"{failure}\"")));
        }
        let obstacle = pods.obstacle(budget.terms())?;
        if obstacle == BudgetProblem::Unhealthy {
            let unready = members().filter(|(_, pod)| pod.is_active() && !pod.ready);
            if let Some((set, pod)) = unready.min_by_key(|(_, pod)| pod.unready_since()) {
                return finder.is_old(pod.unready_since()).then(|| finder.of_unready(set, pod));
            }
            let refused =
                || guarded.workloads.keys().find_map(|it| finder.of_refused(it, self.summary));
            if let Some(cause) =
                members().find_map(|(set, pod)| finder.of_terminating(set, pod)).or_else(refused)
            {
                return Some(cause);
            }
            if members().any(|(_, pod)| pod.deleted_by().is_some()) {
                return None;
            }
        }
        let fix = match OwningOperator::of(id, budget) {
            Some(operator) => budget_fix::of_operator(operator, None),
            None => budget_fix::of_budget(context, (id, budget), &pods, obstacle, None),
        };
        let words =
            format!("with {} and {} ready, it allows no eviction", budget.terms(), pods.healthy());
        Some(RootCause::new(id, "has no room", words, fix))
    }

    /// The disruption controller asks the API of a pod's owner for its scale.
    fn unavailable_api(&self, owner: &ObjectRef) -> Option<RootCause> {
        self.finder.context.view.all(&Kind::API_SERVICE).find_map(|object| {
            let api = object.api_service().filter(|api| api.group == owner.kind.group())?;
            let (backend, condition) =
                (api.service.as_ref()?, api.availability.as_ref().filter(|it| !it.holds())?);
            let words = format!("{} is unavailable: \"{}\"", object.id, condition.message);
            let fix = Fix::new(format!("Repair the pods behind Service {backend}."));
            Some(match self.finder.of_backend(backend) {
                Some(cause) => cause.behind(words),
                None => RootCause::new(&object.id, "is unavailable", words, fix),
            })
        })
    }

    fn eviction_webhooks(&self, set: &PodSet) -> Vec<(&ObjectRef, &Webhook)> {
        let context = self.finder.context;
        let request = eviction(&context.view, &set.namespace);
        let all = context
            .view
            .webhook_configurations()
            .flat_map(|it| it.webhooks().iter().map(|own| (&it.id, own)));
        all.filter(|(_, webhook)| may_match(context, webhook, &request)).collect()
    }

    fn dead_eviction_webhook(&self, set: &PodSet) -> Option<RootCause> {
        self.eviction_webhooks(set).into_iter().find_map(|(id, webhook)| {
            let backend = webhook.backend.service.as_ref().filter(|_| webhook.fails_closed())?;
            let pods = self.finder.pods_behind(backend)?;
            pods.iter().all(|(_, pod)| self.finder.is_old(pod.unready_since())).then_some(())?;
            let words = format!("webhook {} of {id} fails closed on evictions", webhook.name);
            let fix = Fix::new(format!(
                "Restore the pods behind Service {backend}. If that add-on is gone, run "
            ));
            Some(match self.finder.of_backend(backend) {
                Some(cause) => cause.behind(words),
                None => {
                    let fix = fix.run(Command::delete(id)).say(".");
                    RootCause::new(
                        id,
                        "has no backend",
                        format!("{words}, and has no backend"),
                        fix,
                    )
                }
            })
        })
    }

    /// For pods that nothing in the cluster is seen to hold.
    fn not_evicted(&self, node: &ObjectRef, pods: &[(&PodSet, &Pod)]) -> Option<RootCause> {
        if let Some((set, pod)) = pods.iter().find(|(set, _)| !set.comes_back()) {
            let id = set.id_of(pod);
            let words = format!("{id} has no controller, so `kubectl drain` refuses the node");
            let fix = Fix::new("Drain with --force, which deletes that pod for good.");
            return Some(RootCause::new(&id, "has no controller", words, fix));
        }
        let (set, pod) = pods.first()?;
        let webhooks = pods.iter().flat_map(|(set, _)| self.eviction_webhooks(set));
        let asked = webhooks
            .take(1)
            .map(|(_, webhook)| format!(", unless webhook {} denies it", webhook.name));
        let words = format!(
            "nothing evicts {}, though no budget holds it{}",
            set.id_of(pod),
            String::from_iter(asked)
        );
        let drain = ["kubectl", "drain", &node.name, "--ignore-daemonsets"];
        let fix = Fix::new(
            "The tool that drains has stopped or is refused. Its output says why, as does ",
        )
        .run(Command::new(Effect::NeedsDecision, drain))
        .say(".");
        Some(RootCause { key: "not evicted".into(), ..RootCause::new(node, "", words, fix) })
    }
}

fn overlap(pod: &ObjectRef, first: &ObjectRef, second: &ObjectRef) -> RootCause {
    let words =
        format!("{pod} is under both {first} and {second}, and such a pod cannot be evicted");
    RootCause::new(
        first,
        "overlaps",
        words,
        Fix::new("Narrow a selector, or delete one of the two budgets."),
    )
}
