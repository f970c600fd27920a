use jiff::SignedDuration;

use crate::{
    analysis::{context::Context, fault::Fault},
    finding::{Severity, fix::Fix},
    k8s::{
        ca_bundle::Lifetime,
        identity::{Kind, ObjectRef},
    },
    rules::rule::{Check, Example, Rule},
    snapshot::health::Certificates,
};

const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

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

fn check(context: &Context<'_>) -> Vec<Fault> {
    let Some(read) = context.view.consult::<Certificates>() else { return Vec::new() };
    let renew = "Renew it, and restart the API servers. With kubeadm, that is `kubeadm certs renew \
                 all` on each control-plane node; its upgrade renews them too.";
    let fault = |(lifetime, name, fix): (Option<Lifetime>, &str, &str)| {
        let Lifetime { from, until } = lifetime?;
        let left = until.duration_since(context.view.audited_at());
        let message = format!("The {name} ends at {until}.");
        (left < NOTICE.min(until.duration_since(from) / 4)).then(|| {
            Fault::new(&ObjectRef::global(Kind::CLUSTER, name), "ends soon", message, Fix::new(fix))
        })
    };
    let both = [
        (read.server, "API server's certificate", renew),
        (read.authority, "cluster's CA", "Rotate the CA, as your platform describes."),
    ];
    both.into_iter().filter_map(fault).collect()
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
