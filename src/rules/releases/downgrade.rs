use crate::{
    analysis::fault::Fault,
    finding::{Severity, fix::Fix},
    k8s::identity::{Kind, ObjectRef},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "downgrade",
    severity: Severity::Error,
    summary: "The target is older than the cluster",
    what: "A `--target-version` below the release that the API server runs.",
    why: "Kubernetes supports no downgrade of a control plane. An older API server cannot read \
          objects that were stored in a newer version.",
    example: Example::Cluster {
        bad: "The cluster runs 1.34, and the target is 1.30.",
        good: "The target is 1.34 or later.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let path = context.path();
    let downgrade = path.running.zip(path.target).filter(|(running, target)| target < running);
    let fault = |(running, target)| {
        let message = format!("The cluster runs {running}, so {target} would be a downgrade.");
        let fix = Fix::new(format!(
            "Choose {running} or a later release. To go back, restore an etcd backup from {target}."
        ));
        let id = ObjectRef::global(Kind::CLUSTER, "/version");
        Fault::new(&id, "is newer than the target", message, fix).biting_in(target)
    };
    downgrade.map(fault).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use crate::{
        k8s::version::KubeVersion,
        testing::{assert_reports, audit_to, snapshot},
    };

    #[test]
    fn example() {
        let to = |minor| audit_to(&snapshot(""), KubeVersion(minor));
        assert_reports(&super::RULE, &to(30), &to(34));
    }
}
