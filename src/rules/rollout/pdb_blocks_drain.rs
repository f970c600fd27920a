use super::{
    budget_fix::{self, ShutBudget},
    drain_words::{drain_under, if_it_stalls, on_stall},
    strict_budgets,
};
use crate::{
    analysis::{
        fault::Fault,
        rollout::{
            budget_pods::{BudgetPods, BudgetProblem, has_scale},
            operators::OperatorHold,
            planned::Planned,
            pod_summary::UnreadyPod,
        },
    },
    finding::{Caveat, Severity},
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        pdb::Pdb,
    },
    knowledge::operators::OwningOperator,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::{self, counted},
};

pub static RULE: Rule = Rule {
    name: "pdb-blocks-drain",
    severity: Severity::Error,
    summary: "A PodDisruptionBudget allows no disruption",
    what: "A budget that lets none of its pods be evicted. It has no room, or its pods are \
           unready, or it selects pods of a Job or a DaemonSet and so never syncs, or pods without \
           a controller use up its room. An audit reads the disruption controller's status and the \
           real pods. Admission and `check` count the workloads' replicas instead, and only warn. \
           If the config sets this rule to `error`, they deny a budget that can never allow an \
           eviction, unless an operator keeps it. In an audit it is a warning while CloudNativePG, \
           Strimzi, Longhorn, Rook, KubeVirt or Zalando's Postgres Operator holds a zero budget \
           and is able to lift it.",
    why: "A drain retries the eviction for ever, so the rollout stops at that node.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec: {replicas: 3, template: {metadata: {labels: {app: api}}}}
",
        bad: "\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec: {minAvailable: 70%, selector: {matchLabels: {app: api}}}
",
        good: "\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: api}}}
",
    },
    check: Check::Object(&[Kind::PDB], check),
};

/// A budget that stops a drain, with what the finding says of it.
struct Blockage<'a> {
    object: &'a Object,
    budget: &'a Pdb,
    problem: BudgetProblem,
    pods: BudgetPods,
    /// The pods in words, such as "the 3 pods of Deployment shop/web".
    held_pods: String,
    unready_pod: Option<&'a UnreadyPod>,
    workloads: Vec<ObjectRef>,
    /// A node whose drain it stops. `None` if its pods are only worked out from workloads.
    node: Option<&'a str>,
    /// Why the budget is shut only some of the time, if that is so.
    intermittent: Option<&'static str>,
}

fn check(context: &RuleContext<'_>, object: &Object) -> Vec<Fault> {
    let Some(budget) = object.pdb() else { return Vec::new() };
    let fault = if context.is_audit() {
        in_cluster(context, object, budget)
    } else {
        in_change(context, object, budget)
    };
    Vec::from_iter(
        fault.map(|fault| if_it_stalls(context, drain_under(context, &object.id), fault)),
    )
}

/// Judges a budget by its real pods.
fn in_cluster(context: &RuleContext<'_>, object: &Object, budget: &Pdb) -> Option<Fault> {
    let summary = context.pod_summary()?;
    let states = context.budget_states()?;
    let state = states.get(&object.id)?;
    // `pdb-overlap` reports a budget whose pods have too many others to be counted.
    if !summary.overlaps.has_whole_count(&object.id) {
        return None;
    }

    // The fix must also work for pods that are yet to come, such as a CronJob's.
    let mut pods = state.pods.clone();
    let plan = context.plan_with(object);
    let planned = plan.budgets.get(&object.id);
    pods.may_lack_scale |= planned.is_some_and(|planned| planned.pods.unscalable.is_some());

    let selected = summary.budgets.get(&object.id);
    if let (Some(problem), Some(selected)) = (state.problem, selected) {
        let blockage = Blockage {
            object,
            budget,
            problem,
            held_pods: describe_real_pods(&pods, budget, problem),
            pods,
            unready_pod: selected.unready_pod.as_deref(),
            workloads: selected.workloads.keys().cloned().collect(),
            node: selected.node.as_deref(),
            intermittent: None,
        };
        return Some(blockage.fault(context, state.operator.as_ref()));
    }

    // Their platform would not evict the workloads' later pods either.
    if pods.evictable() == 0 && selected.is_some_and(|selected| selected.has_unevicted_pods) {
        return None;
    }
    // The pods of the moment can be drained, so what is left is what the workloads may yet run.
    let blockage = Blockage::from_workloads(context, object, budget)?;
    let is_untried = budget.is_unseen_by_controller() && pods.evictable() + pods.unready == 0;
    if is_untried {
        // Neither the controller nor any pod has got far enough to show otherwise.
        let fault = blockage.fault(context, state.operator.as_ref());
        return Some(match blockage.intermittent {
            Some(reason) if pods.may_lack_scale => fault.only_a_warning(Caveat::tolerable(reason)),
            _ => fault,
        });
    }
    // A budget that selects no pod holds none.
    selected?;
    let caveat = Caveat::tolerable(blockage.intermittent?);
    Some(blockage.fault(context, None).only_a_warning(caveat))
}

/// Judges a budget by its workloads, at admission and in `check`.
fn in_change(context: &RuleContext<'_>, object: &Object, budget: &Pdb) -> Option<Fault> {
    let from_workloads = Blockage::from_workloads(context, object, budget);
    let are_pods_known = from_workloads.is_some();
    let blockage = from_workloads.or_else(|| Blockage::of_any_pods(context, object, budget))?;

    if let Some(operator) = OwningOperator::of(&object.id, budget) {
        return Some(blockage.fault(context, Some(&OperatorHold { operator, obstacle: None })));
    }
    let mut fault = blockage.fault(context, None);
    if !are_pods_known {
        fault.fix = fault.fix.say(" A workload with one replica needs a second, or has downtime.");
        fault.fix = fault.fix.needing_a_decision();
    }
    let is_denied = blockage.is_lasting() && strict_budgets::may_deny(context, RULE.name, object);
    Some(fault.only_a_warning_if(!is_denied, Caveat::Advisory))
}

impl<'a> Blockage<'a> {
    /// With each workload at the fewest replicas that it may run.
    fn from_workloads(
        context: &RuleContext<'_>,
        object: &'a Object,
        budget: &'a Pdb,
    ) -> Option<Self> {
        let plan = context.plan_with(object);
        if !plan.overlaps.has_whole_count(&object.id) {
            return None;
        }
        let planned = plan.budgets.get(&object.id)?;
        let problem = planned.pods.obstacle(budget.terms())?;
        let intermittent = match (problem, &planned.pods.unscalable) {
            (BudgetProblem::NeverSyncs, Some(owner)) if owner.kind == Kind::CRON_JOB => {
                Some("the CronJob has no pod at present")
            }
            _ if planned.is_autoscaled => Some("there is room at the present scale"),
            _ => None,
        };
        Some(Self {
            object,
            budget,
            problem,
            pods: planned.pods.clone(),
            held_pods: describe_planned_pods(context, planned),
            unready_pod: None,
            workloads: planned.workloads.iter().cloned().collect(),
            node: None,
            intermittent,
        })
    }

    /// For a budget such as `maxUnavailable: 0` that matches no known workload. The owner of its
    /// pods may be a custom resource, or come in another install.
    fn of_any_pods(context: &RuleContext<'_>, object: &'a Object, budget: &'a Pdb) -> Option<Self> {
        let is_matched = context.plan_with(object).budgets.contains_key(&object.id);
        if is_matched || budget.selector.is_none() || !budget.terms().is_shut_for_all() {
            return None;
        }
        Some(Self {
            object,
            budget,
            problem: BudgetProblem::NoRoom,
            // The fix is worked out for an ordinary workload of two replicas.
            pods: BudgetPods { returning: 2, lasting: 2, scale: 2, ..BudgetPods::default() },
            held_pods: "any pod it selects".into(),
            unready_pod: None,
            workloads: Vec::new(),
            node: None,
            intermittent: None,
        })
    }

    /// Whether the budget stays shut until someone edits it or its workloads.
    fn is_lasting(&self) -> bool {
        // A Job's pods go away by themselves.
        let rests_on_a_job =
            self.workloads.iter().any(|id| id.kind == Kind::JOB || id.kind == Kind::CRON_JOB);
        self.budget.terms().is_shut_for_all() || (self.intermittent.is_none() && !rests_on_a_job)
    }

    fn fault(&self, context: &RuleContext<'_>, hold: Option<&OperatorHold>) -> Fault {
        let id = &self.object.id;
        let fix = match hold {
            Some(hold) => budget_fix::of_operator(hold),
            None => {
                let &Self { budget, problem, unready_pod, .. } = self;
                ShutBudget { id, budget, pods: &self.pods, problem, unready_pod }.fix(context)
            }
        };
        let fix = fix.blaming(budget_fix::culprit(self.budget.terms()));
        let mut fault = Fault::new(id, "has no room", self.describe(context), fix)
            .hurting(self.workloads.iter().cloned());

        if let Some(OperatorHold { operator, obstacle: None }) = hold {
            let reason = format!("{} holds it on purpose and moves the pods itself", operator.name);
            return fault.only_a_warning(Caveat::tolerable(reason));
        }
        fault.message += &on_stall(context, self.node);
        let by_order = Caveat::risk(
            "the drain finishes if those pods are evicted last",
            "apply the fix, or drain those pods' nodes last",
        );
        fault.only_a_warning_if(self.problem == BudgetProblem::MayRunOut, by_order)
    }

    fn describe(&self, context: &RuleContext<'_>) -> String {
        let Self { object, held_pods, .. } = self;
        let terms = self.budget.terms();
        if matches!(self.problem, BudgetProblem::RunsOut | BudgetProblem::MayRunOut) {
            let bare_pods = counted(self.pods.leaving as usize, "pod");
            return format!(
                "{object}, with {terms}, runs out of room for {held_pods}: {bare_pods} without a \
                 controller will not come back."
            );
        }
        match self.describe_cause(context) {
            Some(cause) => {
                format!("{object}, with {terms}, allows no eviction of {held_pods}: {cause}.")
            }
            None => format!("{object}, with {terms}, allows no eviction of {held_pods}."),
        }
    }

    /// `None` if the budget's terms say it all.
    fn describe_cause(&self, context: &RuleContext<'_>) -> Option<String> {
        if self.problem == BudgetProblem::NeverSyncs
            && let Some(owner) = &self.pods.unscalable
        {
            let owner = budget_fix::named(context, owner);
            return Some(format!(
                "it cannot sync while it selects a pod of {owner}, which has no scale"
            ));
        }
        if let Some(failure) = &self.budget.sync_failure {
            return Some(format!("it cannot sync ({})", text::shorten(failure, 200)));
        }
        match (self.problem, self.unready_pod) {
            (BudgetProblem::NoOwners, _) => {
                Some("none has a controller, so it expects no pod".into())
            }
            (BudgetProblem::Unhealthy, Some(pod)) => Some(format!("{} is not ready", pod.id)),
            _ => None,
        }
    }
}

fn describe_real_pods(pods: &BudgetPods, budget: &Pdb, problem: BudgetProblem) -> String {
    let terms = budget.terms();
    let held_unready = if terms.always_evicts_unready { 0 } else { pods.unready };
    let held = counted(pods.evictable().saturating_add(held_unready) as usize, "pod");
    match terms.desired_healthy(pods.scale) {
        Some(required) if problem.is_lack_of_room() => {
            format!("{held} ({} healthy, {required} required)", pods.healthy())
        }
        _ => format!("its {held}"),
    }
}

fn describe_planned_pods(context: &RuleContext<'_>, planned: &Planned) -> String {
    let Planned { pods, workloads, .. } = planned;
    // A DaemonSet's pods are never evicted, and a CronJob's count only if there are no others.
    let is_counted = |id: &&ObjectRef| {
        if pods.lasting == 0 {
            return id.kind != Kind::DAEMON_SET;
        }
        has_scale(&id.kind) == Some(true) || (id.kind == Kind::JOB && pods.returning > pods.lasting)
    };
    let name = |id: &ObjectRef| match context.view.get(id) {
        Some(workload) if context.may_name(id) => workload.to_string(),
        _ => budget_fix::named(context, id),
    };
    let owners = text::list(workloads.iter().filter(is_counted).map(name), 2);
    let count = counted(pods.evictable() as usize, "pod");
    let at_minimum = if planned.is_autoscaled { " at the autoscaler's minimum" } else { "" };
    format!("the {count} of {owners}{at_minimum}")
}
