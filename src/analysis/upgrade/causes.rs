//! Why a pod is not ready, or was not created: followed down to the root, in the words of the
//! component that says so.

use jiff::SignedDuration;

use crate::{
    analysis::{
        context::Context,
        node_services::{DownService, NodeService, down_for},
        rollout::{pod_summary::PodSummary, refusers, roll::roll, spread_fix},
    },
    finding::fix::{Command, Effect, Fix, Patch},
    k8s::{
        identity::{Kind, ObjectRef},
        node::Node,
        object::Object,
        pod::{Pod, PodSet},
        refusal::{Refusal, RefusalCause},
        service::ServiceRef,
    },
    snapshot::replacements::{FailedCreations, PodEvents},
    text::{list, shorten},
};

/// So long without progress is a stall.
pub const PATIENCE: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone)]
pub struct RootCause {
    pub object: ObjectRef,
    /// The same for all stalls that one fix ends.
    pub key: String,
    /// From the effect down to the cause. Each is a clause.
    pub chain: Vec<String>,
    pub fix: Fix,
}

impl RootCause {
    pub fn new(object: &ObjectRef, sort: &str, words: String, fix: Fix) -> Self {
        Self { object: object.clone(), key: format!("{object} {sort}"), chain: vec![words], fix }
    }

    /// Puts one more effect at the start of the chain.
    pub fn behind(mut self, effect: String) -> Self {
        self.chain.insert(0, effect);
        self
    }
}

pub struct CauseFinder<'a, 'c> {
    pub context: &'c Context<'a>,
    down: Vec<DownService<'a>>,
}

fn quoted(words: &str) -> String {
    format!("\"{}\"", shorten(words, 600))
}

impl<'a, 'c> CauseFinder<'a, 'c> {
    pub fn new(context: &'c Context<'a>) -> Self {
        Self { context, down: down_for(context, PATIENCE) }
    }

    pub fn is_old(&self, since: Option<jiff::Timestamp>) -> bool {
        self.context.view.is_older(since, PATIENCE)
    }

    fn node_of(&self, pod: &Pod) -> Option<(ObjectRef, &'a Node)> {
        let name = pod.node()?;
        Some((ObjectRef::global(Kind::NODE, name), self.context.view.node(name)?))
    }

    /// The CNI, if that is down there, or else the kubelet's own words.
    pub fn of_node(&self, id: &ObjectRef, node: &Node) -> Option<RootCause> {
        let condition = node.unready()?;
        let words = format!("{id} is not Ready: {}", quoted(&condition.message));
        if let Some(cause) = self.service_down(&id.name, |service| service == NodeService::Cni) {
            return Some(cause.behind(words));
        }
        let fix = Fix::new(
            "Read the kubelet's log on that node (`journalctl -u kubelet`), and mend what it \
             names. If the machine is gone, delete the Node.",
        );
        Some(RootCause { key: condition.message.clone(), ..RootCause::new(id, "", words, fix) })
    }

    fn service_down(
        &self,
        node: &str,
        is_needed: impl Fn(NodeService) -> bool,
    ) -> Option<RootCause> {
        let on_node =
            self.down.iter().filter(|it| it.pod.node() == Some(node) && it.set.stays_on_node());
        let down = on_node.filter(|it| is_needed(it.service)).min_by_key(|it| it.service)?;
        Some(
            self.own_words(down.set, down.pod)
                .behind(format!("{} is down on Node {node}", down.service.name())),
        )
    }

    pub fn of_unready(&self, set: &PodSet, pod: &Pod) -> RootCause {
        let has_own_fault = ["Image", "Config"].iter().any(|it| pod.waiting_reason().contains(it));
        let beneath = self
            .node_of(pod)
            .filter(|_| !has_own_fault && !set.stays_on_node())
            .and_then(|(id, node)| {
                // Until it has started, a pod needs no Service.
                let is_needed = |service| service == NodeService::Cni || !pod.is_being_set_up();
                self.of_node(&id, node).or_else(|| self.service_down(&id.name, is_needed))
            });
        match beneath {
            Some(cause) => cause.behind(format!("{} is not ready", set.id_of(pod))),
            None => self.own_words(set, pod),
        }
    }

    fn own_words(&self, set: &PodSet, pod: &Pod) -> RootCause {
        let (id, workload) = (set.id_of(pod), set.workload_of(pod));
        let events = self.context.view.consult::<PodEvents>().filter(|_| pod.is_being_set_up());
        let event = events.and_then(|events| events.0.get(&id));
        let said =
            event.or(pod.waits_for().map(|it| &**it)).map_or("no reason is given", String::as_str);
        let look = |start: &str| Fix::new(start).run(Command::describe(&id)).say(".");
        let (shared, fix) = match pod.waiting_reason() {
            _ if pod.node().is_none() => (Some(said.into()), self.room_for(&workload, said)),
            "CreateContainerConfigError" => (
                said.split_once(": ").map(|(_, lack)| format!("{} {lack}", set.namespace)),
                Fix::new("Restore what is missing, or take it out of the pod template."),
            ),
            reason if reason.contains("Image") => {
                (None, Fix::new("Make that image available to the node, or name one that is."))
            }
            "CrashLoopBackOff" => {
                let logs = ["kubectl", "logs", "--previous", &id.name, "-n", id.namespace()];
                (
                    None,
                    Fix::new("Mend what its log names: ")
                        .run(Command::new(Effect::Reads, logs))
                        .say("."),
                )
            }
            _ if said.contains("Multi-Attach") => (
                None,
                look("Stop what still uses the volume on its old node, so that it detaches; see "),
            ),
            _ => (None, look("Mend that; there is more in ")),
        };
        let cause = RootCause::new(
            &workload,
            "is not ready",
            format!("{id} is not ready: {}", quoted(said)),
            fix,
        );
        RootCause { key: shared.unwrap_or(cause.key.clone()), ..cause }
    }

    /// The smallest change under which the simulated roll finishes, if it finds one.
    fn room_for(&self, workload: &ObjectRef, said: &str) -> Fix {
        let roll = roll(self.context);
        let mut unplaced = roll.iter().flat_map(|roll| &roll.unplaced);
        let object = self.context.view.get(workload);
        let spread = object.and_then(Object::workload).map(|it| &it.template.placement.spread);
        let counts_cordoned_nodes =
            spread.is_some_and(|all| all.iter().any(|it| it.node_taints_policy != "Honor"));
        match unplaced.find(|it| it.workload == *workload) {
            Some(unplaced) => unplaced.fix.clone(),
            None if said.contains("topology spread") && counts_cordoned_nodes => {
                spread_fix::honouring_taints(workload, object)
            }
            None => Fix::new("Add a node that it fits on, or loosen what the scheduler names."),
        }
    }

    /// `None` unless the pod has outlived its grace period.
    pub fn of_terminating(&self, set: &PodSet, pod: &Pod) -> Option<RootCause> {
        let (id, trouble) = (set.id_of(pod), pod.trouble.as_ref()?);
        let effect =
            self.is_old(trouble.deleted_by).then(|| format!("{id} is still Terminating"))?;
        if let Some(cause) = self.node_of(pod).and_then(|(id, node)| self.of_node(&id, node)) {
            return Some(cause.behind(effect));
        }
        let names = list(&trouble.finalizers, 3);
        if names.is_empty() {
            let fix =
                Fix::new("Read the kubelet's log on its node, and ").run(Command::describe(&id));
            return Some(RootCause::new(
                &id,
                "stays",
                format!("{effect}, as the kubelet cannot stop it"),
                fix.say("."),
            ));
        }
        let strip = Patch::Merge(serde_json::json!({"metadata": {"finalizers": null}}));
        let fix = Fix::new(
            "Repair the controller of that finalizer. If it is gone for good, skip its clean-up: ",
        )
        .run(Command::patch(&id, strip).having(Effect::Destroys))
        .say(".");
        let cause =
            RootCause::new(&id, "", format!("{effect}, held by the finalizer {names}"), fix);
        Some(RootCause { key: format!("finalizer {names}"), ..cause })
    }

    /// What `workload`'s controller says of the pod that it could not create.
    pub fn of_refused(&self, workload: &ObjectRef, summary: &PodSummary) -> Option<RootCause> {
        let view = &self.context.view;
        let own_sets = view
            .within(&Kind::REPLICA_SET, workload.namespace())
            .filter(|it| it.is_controlled_by(workload));
        let conditions = own_sets.filter_map(|it| it.workload()?.failed_creation.as_deref());
        let event = view.consult::<FailedCreations>().and_then(|it| it.0.get(workload));
        let refusal = Refusal::read(conditions.chain(event.map(String::as_str)).next()?);
        let words = format!("no pod can be created for {workload}: {}", quoted(&refusal.message));
        let refuser = refusers::refuser(view, &refusal.cause, workload.namespace());
        let refuser = refuser.as_ref().unwrap_or(workload);
        if let RefusalCause::WebhookFailed { webhook } = &refusal.cause
            && let Some(own) = view
                .get(refuser)
                .into_iter()
                .flat_map(Object::webhooks)
                .find(|it| it.name == *webhook)
            && let Some(cause) = own.backend.service.as_ref().and_then(|it| self.of_backend(it))
        {
            return Some(cause.behind(words));
        }
        let group = summary.groups.values().find(|group| group.workload == *workload);
        Some(RootCause::new(
            refuser,
            "refuses pods",
            words,
            refusers::fix(&refusal, refuser, group),
        ))
    }

    /// The pods behind a Service, or `None` if it has no selector.
    pub fn pods_behind(&self, backend: &ServiceRef) -> Option<Vec<(&'a PodSet, &'a Pod)>> {
        let Some(service) = self.context.view.get(&backend.id()) else { return Some(Vec::new()) };
        let selector = service.service()?.pod_selector()?;
        let sets = self.context.view.pod_sets().iter();
        let sets = sets.filter(|set| {
            *set.namespace == *backend.namespace && set.labels.contains_all(selector)
        });
        Some(sets.flat_map(|set| set.active().map(move |pod| (set, pod))).collect())
    }

    /// `None` if it has a ready pod, or none at all.
    pub fn of_backend(&self, backend: &ServiceRef) -> Option<RootCause> {
        let pods =
            self.pods_behind(backend).filter(|pods| pods.iter().all(|(_, pod)| !pod.ready))?;
        let (set, pod) = pods.first()?;
        Some(self.of_unready(set, pod).behind(format!("Service {backend} has no ready pod")))
    }
}
