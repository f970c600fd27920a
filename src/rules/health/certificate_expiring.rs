use crate::{
    analysis::fault::Fault,
    finding::{Severity, fix::Fix},
    k8s::{
        ca_bundle::Lifetime,
        identity::{Kind, ObjectRef},
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::health::Certificates,
};

pub static RULE: Rule = Rule {
    name: "certificate-expiring",
    severity: Severity::Warning,
    summary: "The API server's certificate or the cluster's CA ends soon",
    what: "The certificate that the API server shows, or the CA that the kubeconfig trusts, ends \
           within 30 days. A short-lived one counts only in the last quarter of its life, since \
           platforms that issue those renew them earlier.",
    why: "Once it has ended no client connects, neither a kubelet nor the installer.",
    example: Example::Cluster {
        bad: "a kubeadm cluster has gone 363 days without an upgrade.",
        good: "its certificates were renewed.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(certificates) = context.view.consult::<Certificates>() else { return Vec::new() };
    let ends_soon = |lifetime: &Lifetime| lifetime.ends_soon(context.view.audited_at());
    let mut faults = Vec::new();
    if let Some(lifetime) = certificates.server.filter(ends_soon) {
        let renew = "Renew it, and restart the API servers. With kubeadm, that is `kubeadm certs \
                     renew all` on each control-plane node; its upgrade renews them too.";
        faults.push(fault("API server's certificate", lifetime, renew));
    }
    if let Some(lifetime) = certificates.authority.filter(ends_soon) {
        faults.push(fault("cluster's CA", lifetime, "Rotate the CA, as your platform describes."));
    }
    faults
}

fn fault(name: &str, lifetime: Lifetime, fix: &str) -> Fault {
    let message = format!("The {name} ends at {}.", lifetime.until);
    Fault::new(&ObjectRef::global(Kind::CLUSTER, name), "ends soon", message, Fix::new(fix))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        snapshot::inputs::Input,
        testing::{assert_reports, audit, observing, snapshot},
    };

    #[test]
    fn example() {
        let day = |number: i64| Timestamp::from_second(number * 86_400).unwrap();
        let on = |today, last| {
            let server = Some(Lifetime { from: day(0), until: day(last) });
            let mut cluster = observing(snapshot(""), Certificates { server, authority: None });
            cluster.mark_read(&Input::Version, day(today));
            audit(&cluster)
        };
        assert_reports(&RULE, &on(363, 365), &on(330, 365));
        assert!(on(15, 30).findings.is_empty());
    }
}
