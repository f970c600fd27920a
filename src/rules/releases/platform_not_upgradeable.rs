use super::cloud_preconditions;
use crate::{
    analysis::fault::Fault,
    finding::{
        Caveat, Severity,
        fix::{Command, Fix},
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::platform::{PlatformRefusal, PlatformState},
};

pub static RULE: Rule = Rule {
    name: "platform-not-upgradeable",
    severity: Severity::Error,
    summary: "The platform says that it will refuse the upgrade",
    what: "OpenShift's ClusterVersion has `Upgradeable=False`. On a VKS Supervisor, a workload \
           cluster with `SystemChecksSucceeded=False` is a warning, since that is another \
           cluster's upgrade. On EKS, GKE and AKS: the cloud calls the cluster failed, or the \
           control plane's subnets have no free address. These are risks: another operation is \
           under way; the cloud does not offer the release; on AKS, a client has used an API that \
           the target removes. The cloud's own checks that have not passed are advice.",
    why: "The platform does not begin a minor upgrade until its own condition is met.",
    example: Example::Cluster {
        bad: "an installed operator allows no OpenShift after 4.20, and the cluster runs 4.20.",
        good: "that operator was upgraded first.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let first_hop = context.path().hops().first().copied();
    let refusals =
        context.view.observed::<PlatformState>().into_iter().flat_map(|state| &state.refusals);
    let fault = |PlatformRefusal { platform, object, condition, is_of_another_cluster }: &_| {
        let message = format!(
            "{platform} will refuse: {object} has {}=False ({}: \"{}\").",
            condition.r#type, condition.reason, condition.message
        );
        let fix = Fix::new("Do what that message asks. The whole of it is in ")
            .run(Command::describe(object))
            .say(".");
        let other = Caveat::tolerable("that is another cluster's upgrade");
        let fault = Fault::new(object, "refuses an upgrade", message, fix).biting_in(first_hop?);
        Some(fault.only_a_warning_if(*is_of_another_cluster, other))
    };
    refusals.filter_map(fault).chain(cloud_preconditions::faults(context)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        k8s::{
            identity::{Kind, ObjectRef},
            version::KubeVersion,
            wire::Condition,
        },
        testing::{assert_reports, audit, audit_to, observing, snapshot, verdicts},
    };

    #[test]
    fn example() {
        let refusing = |is_of_another_cluster| {
            let condition = Condition {
                r#type: "Upgradeable".into(),
                reason: "IncompatibleOperatorsInstalled".into(),
                message: "example-operator allows no release after 4.20".into(),
                ..Condition::default()
            };
            let object =
                ObjectRef::global(Kind::new("config.openshift.io/v1", "ClusterVersion"), "version");
            let platform = "OpenShift".into();
            let refusals =
                vec![PlatformRefusal { platform, object, condition, is_of_another_cluster }];
            observing(snapshot(""), PlatformState { refusals, ..PlatformState::default() })
        };
        // The condition does not stop a patch release.
        assert_reports(
            &RULE,
            &audit(&refusing(false)),
            &audit_to(&refusing(false), KubeVersion(34)),
        );
        assert_eq!(verdicts(&audit(&refusing(true))), ["platform-not-upgradeable=warning"]);
    }
}
