//! Whether Pod Security would refuse a replacement pod, judged without asking the API server.
//!
//! The API server judges the controller's template after admission has changed it. upgate sees the
//! template before those changes, and a running pod after the changes of its day. Where both fail
//! the same check, the replacement fails it too, unless one of these unseen things steps in:
//!
//! - An exemption in the API server's admission configuration, which no API shows.
//! - A mutating webhook or policy that has learnt to mend such pods since.

use std::cell::OnceCell;

use super::{pod_groups::PodGroup, replacement::Replacement};
use crate::{
    analysis::{
        context::Context,
        requests::pods,
        webhooks::{
            admission_policies::{bindings, may_cover},
            matching::may_match,
        },
    },
    k8s::{
        admission_policy::AdmissionPolicy,
        identity::{Kind, ObjectRef},
        pod_security::{SecurityLevel, SecurityStandard, SecurityTraits},
        version::KubeVersion,
    },
    snapshot::{
        counters::{PodSecurityActivity, ServerCounters},
        replacements::ExemptControllers,
        view::View,
    },
};

/// The API server's flag for the file that can exempt namespaces, users and runtime classes.
const ADMISSION_CONFIG_FLAG: &str = "--admission-control-config-file";

#[derive(Debug)]
pub struct SecurityRefusal {
    pub standard: SecurityStandard,
    pub failed_checks: Vec<&'static str>,
    /// Set if the running release admits the pod, and only the upgrade makes the standard stricter.
    pub tightening: Option<Tightening>,
    /// Whether lowering the level to `baseline` would let the pod in.
    pub meets_baseline: bool,
    pub doubt: Option<SecurityDoubt>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tightening {
    pub last_admitting: KubeVersion,
    pub first_refusing: KubeVersion,
}

/// Why the replacement may be admitted after all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecurityDoubt {
    /// Its controller is an operator, whose next pod may differ from the running one.
    NoTemplate,
    /// This webhook configuration or policy may change the pod so that it passes.
    MayBeMended(ObjectRef),
    /// The template passes. This webhook configuration or policy may again add what fails.
    MayBeInjected(ObjectRef),
    /// Only the template fails, and it lacks only settings that a platform may fill in.
    MayBeDefaulted,
    MayBeExempt,
}

pub struct SecurityJudge<'a, 'c> {
    context: &'c Context<'a>,
    /// Worked out when it is first needed, since most clusters have no pod that fails.
    may_exempt: OnceCell<bool>,
}

/// What is known of the pod that a controller would create.
#[derive(Clone, Copy)]
struct NextPod {
    template: SecurityTraits,
    running: SecurityTraits,
}

impl NextPod {
    /// `None` if no controller would create one.
    fn of(replacement: &Replacement<'_>, group: &PodGroup) -> Option<Self> {
        // A rehearsal shows the very pod that Pod Security would see.
        let admitted = replacement.dry_runs.and_then(|dry_runs| dry_runs.admitted.as_ref());
        if let Some(admitted) = admitted {
            return Some(Self { template: admitted.security, running: admitted.security });
        }
        Some(Self { template: replacement.template?.security, running: group.template.security })
    }

    fn may_violate(self, standard: SecurityStandard) -> bool {
        self.template.violates(standard) || self.running.violates(standard)
    }
}

impl<'a, 'c> SecurityJudge<'a, 'c> {
    pub fn new(context: &'c Context<'a>) -> Self {
        Self { context, may_exempt: OnceCell::new() }
    }

    /// The refusal at the first hop that has one.
    pub fn refusal(&self, replacement: &Replacement<'_>) -> Option<SecurityRefusal> {
        let view = &self.context.view;
        let group = replacement.group?;
        let pod = NextPod::of(replacement, group)?;
        let labels = view.namespace_labels(replacement.workload.namespace())?;
        let path = self.context.path();
        let running = path.running?;

        let fails_today = SecurityStandard::enforced_by(labels, running)
            .is_some_and(|standard| pod.may_violate(standard));
        // A pod that fails the checks and is admitted anyway is exempt, or is mended on its way in.
        if fails_today
            && (replacement.passed_rehearsal() || is_seen_to_be_exempt(view, replacement))
        {
            return None;
        }

        // Nodes are drained after the control plane's upgrade, so the new release is the judge.
        let mut releases = path.hops();
        if releases.is_empty() {
            releases.push(running);
        }
        releases.into_iter().find_map(|release| {
            let standard = SecurityStandard::enforced_by(labels, release)?;
            let mut refusal = self.judge(replacement, group, pod, standard)?;
            if !fails_today {
                refusal.tightening =
                    Some(Tightening { last_admitting: running, first_refusing: release });
            }
            Some(refusal)
        })
    }

    fn judge(
        &self,
        replacement: &Replacement<'_>,
        group: &PodGroup,
        pod: NextPod,
        standard: SecurityStandard,
    ) -> Option<SecurityRefusal> {
        if !pod.may_violate(standard) {
            return None;
        }
        let of_template = pod.template.failed_checks(standard);
        let of_running = pod.running.failed_checks(standard);
        let of_both: Vec<&str> =
            of_template.iter().copied().filter(|check| of_running.contains(check)).collect();
        let baseline = SecurityStandard { level: SecurityLevel::Baseline, ..standard };
        let mutator = self.mutator_of(replacement);

        let (failed_checks, doubt) = if !replacement.has_own_template {
            (of_running, Some(SecurityDoubt::NoTemplate))
        } else if !of_both.is_empty() {
            (of_both, mutator.map(SecurityDoubt::MayBeMended))
        } else if !of_template.is_empty() && self.may_have_new_template(replacement, group) {
            let lacks_only_defaults = !pod.template.violates(baseline);
            let by_default = lacks_only_defaults.then_some(SecurityDoubt::MayBeDefaulted);
            (of_template, mutator.map(SecurityDoubt::MayBeMended).or(by_default))
        } else if !of_running.is_empty() {
            // Without a mutator, whatever added the violation is gone.
            (of_running, Some(SecurityDoubt::MayBeInjected(mutator?)))
        } else {
            // The running pod came from this very template, so admission mends it.
            return None;
        };
        Some(SecurityRefusal {
            standard,
            failed_checks,
            tightening: None,
            meets_baseline: !pod.may_violate(baseline),
            doubt: doubt.or_else(|| self.may_exempt().then_some(SecurityDoubt::MayBeExempt)),
        })
    }

    /// Whether the running pods may have come from an earlier template.
    fn may_have_new_template(&self, replacement: &Replacement<'_>, group: &PodGroup) -> bool {
        let controller = replacement.controller;
        // A Deployment makes a new ReplicaSet for each template. Without one, the template can be
        // edited, and nothing records that.
        let is_edited_in_place = replacement.workload == *controller
            && [Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER].contains(&controller.kind);
        let workload = self.context.view.get(controller).and_then(|object| object.workload());
        is_edited_in_place
            || workload.is_some_and(|workload| workload.has_outdated(&group.added_labels))
    }

    /// A mutating webhook configuration or policy that may be asked about the replacement.
    fn mutator_of(&self, replacement: &Replacement<'_>) -> Option<ObjectRef> {
        let view = &self.context.view;
        let controller = view.get(replacement.controller)?;
        let creation = pods::replacement(view, controller, controller.workload()?);

        let mut configurations = view.all(&Kind::MUTATING_WEBHOOKS);
        let configuration = configurations.find(|configuration| {
            let mut webhooks = configuration.webhooks().iter();
            webhooks.any(|webhook| may_match(self.context, webhook, &creation))
        });
        let policy = || {
            view.all(&Kind::MUTATING_POLICY).find(|object| {
                let policy = object.body::<AdmissionPolicy>();
                policy.is_some_and(|policy| may_cover(&policy.match_constraints, &creation))
                    && bindings(view, object)
                        .any(|(_, binding)| may_cover(&binding.match_resources, &creation))
            })
        };
        configuration.or_else(policy).map(|object| object.id.clone())
    }

    /// False only if the API server enforces Pod Security, and shows no sign of any exemption.
    pub fn may_exempt(&self) -> bool {
        *self.may_exempt.get_or_init(|| {
            let view = &self.context.view;
            let activity = view.consult::<ServerCounters>().map(|counters| counters.pod_security);
            activity != Some(PodSecurityActivity::ExemptsNothing) || has_admission_config(view)
        })
    }
}

fn is_seen_to_be_exempt(view: &View<'_>, replacement: &Replacement<'_>) -> bool {
    let exempt = view.observed::<ExemptControllers>();
    exempt.is_some_and(|exempt| exempt.0.contains(replacement.controller))
}

/// Known only where the API server runs as a pod of the cluster.
fn has_admission_config(view: &View<'_>) -> bool {
    let containers = view.pod_sets().iter().flat_map(|set| &set.template.containers);
    let mut components = containers.filter_map(|container| container.options.as_deref());
    components.any(|options| options.flags.contains(ADMISSION_CONFIG_FLAG))
}
