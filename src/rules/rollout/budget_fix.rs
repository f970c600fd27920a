//! The fix for a budget that stalls a drain. It has a command only if that command is enough.

use serde_json::{Value, json};

use crate::{
    analysis::rollout::{
        budget_pods::{BudgetPods, BudgetProblem},
        operators::{OperatorHold, OperatorObstacle},
        pod_summary::UnreadyPod,
    },
    finding::fix::{Command, Culprit, Effect, FieldEdit, Fix, ManifestEdit, Patch},
    k8s::{
        identity::ObjectRef,
        keeper::Keeper,
        pdb::{Amount, Pdb, Terms},
    },
    knowledge::operators::OwningOperator,
    rules::rule_context::RuleContext,
};

/// A budget that stalls a drain, and why.
pub struct ShutBudget<'a> {
    pub id: &'a ObjectRef,
    pub budget: &'a Pdb,
    pub pods: &'a BudgetPods,
    pub problem: BudgetProblem,
    pub unready_pod: Option<&'a UnreadyPod>,
}

/// The difference between a budget's terms and those under which a drain would finish.
struct TermsChange {
    /// As one would write them in the budget, such as `maxUnavailable: 1`.
    settings: Vec<String>,
    /// The same as a merge patch of the spec.
    spec: Value,
    changes_amount: bool,
}

impl TermsChange {
    fn between(present: Terms, workable: Terms) -> Self {
        let changes_amount = workable.min_available != present.min_available
            || workable.max_unavailable != present.max_unavailable;
        let mut settings = Vec::new();
        let mut spec = json!({});
        if changes_amount {
            settings.push(workable.to_string());
            // A budget may have only one of the two, so the other is removed.
            spec["minAvailable"] = workable.min_available.map_or(Value::Null, Value::from);
            spec["maxUnavailable"] = workable.max_unavailable.map_or(Value::Null, Value::from);
        }
        if workable.always_evicts_unready != present.always_evicts_unready {
            settings.push("unhealthyPodEvictionPolicy: AlwaysAllow".into());
            spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow".into();
        }
        Self { settings, spec, changes_amount }
    }
}

impl ShutBudget<'_> {
    pub fn fix(&self, context: &RuleContext<'_>) -> Fix {
        let workable = self.pods.workable_terms(self.budget.terms());
        let change = TermsChange::between(self.budget.terms(), workable);
        let repair = self.repair();
        if change.settings.is_empty() {
            return Fix::new(format!("{repair}: the budget has room once its pods are healthy."));
        }
        if let Some(keeper) = self.keeper() {
            let instead = match self.problem {
                BudgetProblem::Unhealthy => &repair,
                _ => "Run more replicas, or loosen the budget in its settings",
            };
            return Fix::new(format!("{keeper} keeps this budget, so do not patch it. {instead}."));
        }
        let settings = change.settings.join(" and ");
        if self.pods.obstacle(workable).is_some() {
            return Fix::new(format!(
                "{repair}, as the ready pods stay until then. Also set {settings}."
            ));
        }

        // Pods that are not ready serve nobody, so to let just those go costs nothing.
        let downtime = if change.changes_amount { self.downtime(context, workable) } else { None };
        let opening = self.opening(context);
        let (words, effect) = match downtime {
            Some(downtime) => {
                (format!("{opening} {settings}. {downtime} On a live budget: "), Effect::Destroys)
            }
            None => (format!("{opening} {settings}; on a live budget: "), Effect::Changes),
        };
        let patch = Patch::Merge(json!({"spec": change.spec}));
        let fix = Fix::new(words).run(Command::patch(self.id, patch).having(effect)).say(".");
        fix.editing(self.manifest_edit(context, workable, effect))
    }

    /// A manifest keeps its `minAvailable` if it can. Whoever applies it may not be the only
    /// owner of that field in the cluster, and the API server refuses a budget that has both.
    fn manifest_edit(
        &self,
        context: &RuleContext<'_>,
        workable: Terms,
        effect: Effect,
    ) -> ManifestEdit {
        let present = self.budget.terms();
        let in_same_field = self.with_lower_minimum(context, workable);
        let change = TermsChange::between(present, in_same_field.unwrap_or(workable));
        // The new terms are right only in place of those that were judged.
        let mut edits = vec![
            FieldEdit::test("/spec/minAvailable", present.min_available),
            FieldEdit::test("/spec/maxUnavailable", present.max_unavailable),
        ];
        edits.extend(Patch::Merge(json!({"spec": change.spec})).edits());
        ManifestEdit::new(self.id, edits, effect)
    }

    /// In place of a change from a number in `minAvailable` to `maxUnavailable`.
    fn with_lower_minimum(&self, context: &RuleContext<'_>, workable: Terms) -> Option<Terms> {
        let Some(Amount::Pods(_)) = self.budget.terms().min_available else { return None };
        workable.max_unavailable?;
        // An autoscaler may take the workloads below their present size.
        let plan = context.plan_with(context.view.get(self.id)?);
        let planned = plan.budgets.get(self.id).map(|planned| &planned.pods);
        let sizes = || planned.into_iter().chain([self.pods]);
        let fewest = sizes().map(|pods| pods.lasting).min()?;
        let minimum = fewest.checked_sub(1).filter(|&minimum| minimum > 0)?;
        let lower =
            Terms { min_available: Some(Amount::Pods(minimum)), max_unavailable: None, ..workable };
        sizes().all(|pods| pods.obstacle(lower).is_none()).then_some(lower)
    }

    fn keeper(&self) -> Option<Keeper> {
        let operator = OwningOperator::of(self.id, self.budget);
        operator.map(|operator| Keeper::named(&operator.name)).or(self.budget.keeper.clone())
    }

    /// How to get the budget's pods healthy.
    fn repair(&self) -> String {
        match self.unready_pod {
            Some(UnreadyPod { id, waits_for: Some(cause) }) => {
                format!("Mend what keeps {id} from being ready (\"{cause}\")")
            }
            Some(UnreadyPod { id, .. }) => format!("Find out why {id} is not ready, and mend that"),
            None => "Bring its pods up, or wait for their rollout to end".into(),
        }
    }

    /// The words before the new settings. They offer a way that keeps the budget, if there is one.
    fn opening(&self, context: &RuleContext<'_>) -> String {
        let is_single = self.pods.single_replica.is_some();
        let do_replicas_help = self.pods.is_helped_by_more_replicas(self.budget.terms());
        match (self.problem, &self.pods.unscalable) {
            (BudgetProblem::NeverSyncs, Some(owner)) => {
                format!("Keep the pods of {} out of the selector, or use", named(context, owner))
            }
            (BudgetProblem::NoOwners | BudgetProblem::RunsOut | BudgetProblem::MayRunOut, _) => {
                "Put the pods under a controller, or use".into()
            }
            (BudgetProblem::Unhealthy, _) => format!("{}, or use", self.repair()),
            _ if is_single && do_replicas_help => "Run a second replica, or use".into(),
            _ if is_single => "Run a second replica, and then use".into(),
            _ if do_replicas_help => "Run more replicas, or use".into(),
            _ => "Use".into(),
        }
    }

    /// A sentence on what a drain under `terms` would take down, if anything.
    fn downtime(&self, context: &RuleContext<'_>, terms: Terms) -> Option<String> {
        if let Some(workload) = &self.pods.single_replica {
            let workload = named(context, workload);
            return Some(format!(
                "With one replica that means downtime for {workload}, while its pod moves."
            ));
        }
        if self.pods.leaving > 0 {
            return Some(
                "That means downtime: a pod without a controller does not come back.".into(),
            );
        }
        (terms.desired_healthy(self.pods.scale) == Some(0))
            .then(|| "That allows downtime: all of these pods may then go at once.".into())
    }
}

/// The field that holds the budget's amount.
pub fn culprit(terms: Terms) -> Culprit {
    match terms.max_unavailable {
        Some(_) => Culprit::field("/spec/maxUnavailable"),
        None => Culprit::field("/spec/minAvailable"),
    }
}

/// A workload of the budget's namespace, or only its kind if its name may not be told.
pub fn named(context: &RuleContext<'_>, workload: &ObjectRef) -> String {
    if context.may_name(workload) {
        workload.to_string()
    } else {
        format!("a {}", workload.kind.name())
    }
}

/// An operator would undo a change to its budget, so this fix never has a patch.
pub fn of_operator(hold: &OperatorHold) -> Fix {
    let operator = &hold.operator.name;
    Fix::new(match &hold.obstacle {
        None => format!(
            "Check that {operator} is healthy. Leave the budget as it is: the operator owns it."
        ),
        Some(OperatorObstacle::NotRunning { component }) => format!(
            "Install or repair {operator}'s {component}, without which the budget stays shut."
        ),
        Some(OperatorObstacle::NoOtherNode { component }) => {
            format!("Run {operator}'s {component} on a second node, to which the pods can move.")
        }
        Some(OperatorObstacle::SingleInstance) => {
            "Give the database a second instance. Or set enablePDB: false on its Cluster, which \
             means downtime while its pod moves."
                .into()
        }
        Some(OperatorObstacle::LastReplica { volume }) => format!(
            "Give the volume {volume} a healthy replica on another node: {operator} keeps the \
             budget while this node has the last one."
        ),
        Some(OperatorObstacle::NoHealthyReplica) => {
            format!("Repair the unready replicas: {operator} moves nothing until they are healthy.")
        }
    })
}
