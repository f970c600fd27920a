use crate::{
    analysis::{context::Moment, fault::Fault},
    finding::{
        Severity,
        fix::{Command, Fix},
    },
    k8s::{identity::Kind, object::Object},
    knowledge::platform_table::Platform,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "vks-listed-webhook",
    severity: Severity::Error,
    summary: "A webhook that the upgrade pre-check of VKS refuses by name",
    what: "Only with `platform: vks` in the config, and never at admission: the webhooks of \
           Kyverno, Rancher, k8tz, Dynatrace, Linkerd, OpenTelemetry and Gatekeeper that vSphere \
           Kubernetes Service lists.",
    why: "VKS does not start the upgrade while one of them exists, whatever it matches. Several \
          match no pod at all, which is why no other rule goes by name.",
    example: Example::Manifests {
        config: "platform: vks\n",
        existing: "",
        bad: "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: linkerd-sp-validator.linkerd.io
  clientConfig: {service: {namespace: guard, name: webhook}}
  rules:
  - {apiGroups: [linkerd.io], apiVersions: [v1], resources: [serviceprofiles], operations: [CREATE]}
",
        good: "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: crdvalidator.antrea.io
  clientConfig: {service: {namespace: guard, name: webhook}}
  rules: [{apiGroups: [crd.antrea.io], apiVersions: [v1], resources: [tiers], operations: [CREATE]}]
",
    },
    check: Check::Object(&Kind::WEBHOOKS, check),
};

const LISTED: [&str; 8] = [
    "validate.kyverno.svc-fail",
    "rancher.cattle.io",
    "admission-controller.k8tz.io",
    "v1beta1.dynakube.webhook.dynatrace.com",
    "v1beta2.dynakube.webhook.dynatrace.com",
    "v1beta3.dynakube.webhook.dynatrace.com",
    "linkerd-sp-validator.linkerd.io",
    "vopentelemetrycollectorcreateupdatebeta.kb.io",
];

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    if context.config.platform != Some(Platform::Vks)
        || matches!(context.moment, Moment::Admission { .. })
    {
        return Vec::new();
    }
    // Rancher's entry is the name of a configuration; the others name webhooks.
    let names = [&*subject.id.name]
        .into_iter()
        .chain(subject.webhooks().iter().map(|webhook| webhook.name.as_str()));
    let mut listed: Vec<&str> =
        names.filter(|name| LISTED.contains(name) || name.ends_with(".gatekeeper.sh")).collect();
    listed.dedup();
    let Some(&first) = listed.first() else { return Vec::new() };
    let message =
        format!("The upgrade pre-check of VKS refuses {} in {subject}.", listed.join(", "));
    let file = format!("{}-{}.yaml", subject.id.kind.resource(), subject.id.name.replace('/', "-"));
    let fix = Fix::new("For the upgrade, stop the controller that registers it and run ")
        .run(Command::set_aside(&subject.id, file))
        .say(". Its checks are off until you restore it.");
    let fault = Fault::new(&subject.id, "is listed by VKS", message, fix);
    vec![Fault { part: Some(first.into()), ..fault }]
}
