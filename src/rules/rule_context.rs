//! Everything that a rule may look at: the [`Context`], and the analyses that rules share.

use std::{cell::OnceCell, collections::HashMap, ops::Deref, rc::Rc};

use crate::{
    analysis::{
        addons::{self, InstalledAddon},
        apis::crd_names::{CrdNames, NameAskers},
        context::{Context, Moment},
        memo::Memo,
        rollout::{
            budget_state::BudgetStates, node_drains::NodeDrains, planned::Plan, plans::Plans,
            pod_summary::PodSummary, pools, roll::Roll,
        },
        webhooks::{
            deadlocks::Backends,
            waits::{self, Wait},
        },
    },
    k8s::{identity::ObjectRef, object::Object},
    snapshot::pods::Pods,
};

pub struct RuleContext<'a> {
    context: Context<'a>,
    shared: SharedAnalyses,
}

/// Each is worked out when a rule first asks for it.
#[derive(Default)]
struct SharedAnalyses {
    pod_summary: Memo<PodSummary>,
    budget_states: Memo<BudgetStates>,
    roll: Memo<Roll>,
    drains_nodes: Memo<bool>,
    plans: Plans,
    addons: Memo<Vec<InstalledAddon>>,
    webhook_backends: Memo<Backends>,
    long_waits: Memo<Vec<Wait>>,
    crd_names: CrdNames,
    incoming_positions: OnceCell<HashMap<ObjectRef, Vec<usize>>>,
}

impl<'a> From<Context<'a>> for RuleContext<'a> {
    fn from(context: Context<'a>) -> Self {
        Self { context, shared: SharedAnalyses::default() }
    }
}

impl<'a> Deref for RuleContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

impl<'a> RuleContext<'a> {
    /// `None` if the pods were not read.
    pub fn pod_summary(&self) -> Option<&PodSummary> {
        self.view.observed::<Pods>()?;
        let build = || PodSummary::of(&self.view, &NodeDrains::of(self));
        Some(self.shared.pod_summary.get_or_build(&self.view, build))
    }

    /// `None` if the pods were not read.
    pub fn budget_states(&self) -> Option<&BudgetStates> {
        let summary = self.pod_summary()?;
        let build = || BudgetStates::of(&self.view, summary);
        Some(self.shared.budget_states.get_or_build(&self.view, build))
    }

    /// `None` if the pods were not read.
    pub fn roll(&self) -> Option<&Roll> {
        let summary = self.pod_summary()?;
        let budgets = self.budget_states()?;
        Some(self.shared.roll.get_or_build(&self.view, || Roll::of(self, summary, budgets)))
    }

    /// False only if the user or the cluster shows that no pod has to move for the upgrade.
    pub fn drains_nodes(&self) -> bool {
        *self.shared.drains_nodes.get_or_build(&self.view, || pools::drains_nodes(self))
    }

    /// The plan of the namespace that `budget` is in.
    pub fn plan_with(&self, budget: &Object) -> Rc<Plan> {
        self.shared.plans.with(self, budget)
    }

    /// In a check, only those that the install brings.
    pub fn installed_addons(&self) -> &[InstalledAddon] {
        self.shared.addons.get_or_build(&self.view, || addons::installed(self)).as_slice()
    }

    pub fn webhook_backends(&self) -> &Backends {
        let build = || Backends::of(self, self.view.webhook_configurations());
        self.shared.webhook_backends.get_or_build(&self.view, build)
    }

    /// `configuration` is any of the view's, since the waits are the same for all of them.
    pub fn long_waits(&self, configuration: &Object) -> &[Wait] {
        let build = || waits::too_long(self, configuration);
        self.shared.long_waits.get_or_build(&self.view, build).as_slice()
    }

    pub fn name_askers(&self, group: &str) -> Rc<NameAskers> {
        self.shared.crd_names.askers_in(&self.view, group)
    }

    /// The objects of this name that an install brings, in order.
    pub fn incoming_named(&self, id: &ObjectRef) -> Vec<&'a Object> {
        let Moment::Check { incoming, .. } = self.moment else { return Vec::new() };
        let positions = self.shared.incoming_positions.get_or_init(|| {
            let mut positions: HashMap<ObjectRef, Vec<usize>> = HashMap::new();
            for (position, object) in incoming.iter().enumerate() {
                positions.entry(object.id.clone()).or_default().push(position);
            }
            positions
        });
        positions.get(id).into_iter().flatten().map(|&position| &incoming[position]).collect()
    }
}
