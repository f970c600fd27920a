use crate::{
    analysis::{
        addons::InstalledAddon, fault::Fault, harm::Harm, releases::judged::JudgedReleases,
    },
    finding::{Caveat, Severity, fix::Fix},
    k8s::{object::Object, version::KubeVersion},
    knowledge::{addons::Stated, chart_range},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::helm::{HelmReleases, HelmRevision},
    text::list,
};

pub static RULE: Rule = Rule {
    name: "addon-unsupported",
    severity: Severity::Error,
    summary: "An add-on is not made for the target",
    what: "A version of an add-on that is known to break on the target is an error. These are \
           risks, each one finding for all such add-ons: the target is past the releases that the \
           makers state; the version is older than upgate's table; the version is too new even for \
           the target. One that is too new only for the running release is a warning. So is a Helm \
           release whose chart's `kubeVersion` excludes the target.",
    why: "An add-on that breaks often runs on until its pod is moved, in the middle of the roll. \
          Outside a stated range it is only untested. A chart that excludes the release can no \
          longer be upgraded to or reconciled, though its pods run on.",
    example: Example::Manifests {
        config: "",
        existing: "",
        bad: "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: strimzi}
spec:
  template:
    spec: {containers: [{name: operator, image: 'quay.io/strimzi/operator:0.45.0'}]}
",
        good: "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: strimzi}
spec:
  template:
    spec: {containers: [{name: operator, image: 'quay.io/strimzi/operator:0.45.1'}]}
",
    },
    check: Check::Install { object: in_manifest, live: Some(in_cluster) },
};

fn in_manifest(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let is_the_subject = |addon: &InstalledAddon| addon.object == subject.id;
    if subject.workload().is_none() || !context.installed_addons().iter().any(is_the_subject) {
        return Vec::new();
    }
    let mut faults = of_addons(context);
    faults.retain(|fault| fault.object == subject.id);
    faults
}

fn in_cluster(context: &RuleContext<'_>) -> Vec<Fault> {
    let mut faults = of_addons(context);
    if let Some(releases) = context.view.observed::<HelmReleases>() {
        faults.extend(releases.revisions.iter().filter_map(|revision| of_chart(context, revision)));
    }
    faults
}

fn of_addons(context: &RuleContext<'_>) -> Vec<Fault> {
    let all = context.installed_addons();
    let mut faults = Vec::new();
    // An add-on that is known to break gets no second finding about its range.
    let mut unbroken = Vec::new();
    for addon in all.iter() {
        match broken(context, addon) {
            Some(fault) => faults.push(fault),
            None if context.is_exempt(RULE.name, &addon.object) => {}
            None => unbroken.push(addon),
        }
    }
    let path = context.path();
    let Some(target) = path.target.or(path.running) else { return faults };
    faults.extend(past_their_ranges(&unbroken, target));
    faults.extend(older_than_the_table(&unbroken, target));
    faults.extend(too_new_for_the_target(&unbroken, target));
    if let Some(running) = path.running {
        faults.extend(too_new_until_the_upgrade(&unbroken, running, target));
    }
    faults
}

fn broken(context: &RuleContext<'_>, addon: &InstalledAddon) -> Option<Fault> {
    let judged = JudgedReleases::of(context);
    let known = addon.known_break.as_ref().filter(|known| judged.reaches(known.from))?;
    let message = format!(
        "{}, in {}, breaks on {} and later: {} ({}).",
        addon.title(),
        addon.object,
        known.from,
        known.why,
        known.evidence
    );
    // The first mended version may itself be past its range.
    let mended = addon.first_for(judged.certain.max(known.from));
    let mended = mended.as_ref().unwrap_or(&known.before.0);
    let fix = Fix::new(format!("Upgrade it to {mended} or later first."));
    let is_past = context.is_audit() && !judged.crosses(known.from);
    let fault = Fault::new(&addon.object, "is known to break", message, fix);
    let already = Caveat::tolerable("the cluster is on such a release already");
    Some(judged.weigh(fault, known.from).only_a_warning_if(is_past, already))
}

/// Add-ons that are one finding, each with the fact that puts it there.
struct Affected<'a, Fact>(Vec<(&'a InstalledAddon, Fact)>);

impl<'a, Fact> Affected<'a, Fact> {
    const MOST_NAMED: usize = 10;

    /// `None` if no add-on has such a fact.
    fn among(
        addons: &[&'a InstalledAddon],
        fact_of: impl Fn(&'a InstalledAddon) -> Option<Fact>,
    ) -> Option<Self> {
        let found = addons.iter().filter_map(|&addon| Some((addon, fact_of(addon)?)));
        let found = Vec::from_iter(found);
        (!found.is_empty()).then_some(Self(found))
    }

    /// Each add-on, with its fact in brackets.
    fn named(&self, describe: impl Fn(&Fact) -> String) -> String {
        let names =
            self.0.iter().map(|(addon, fact)| format!("{} ({})", addon.title(), describe(fact)));
        list(names, Self::MOST_NAMED)
    }

    fn upgrade_for(&self, target: KubeVersion) -> Fix {
        let steps = self.0.iter().map(|(addon, _)| match addon.first_for(target) {
            Some(version) => format!("{} to {version} or later", addon.row.name),
            None => format!("{} to a version for {target}, if there is one", addon.row.name),
        });
        Fix::new(format!("Upgrade {}.", list(steps, Self::MOST_NAMED)))
    }

    fn fault(&self, state: &'static str, message: String, fix: Fix) -> Fault {
        let objects = Vec::from_iter(self.0.iter().map(|(addon, _)| addon.object.clone()));
        let harms = objects.iter().map(|object| Harm::state(object, state)).collect();
        Fault::doing(&objects[0], harms, message, fix).hurting(objects[1..].iter().cloned())
    }
}

fn untested() -> Caveat {
    Caveat::risk(
        "an add-on may or may not work on a release that its makers have not tested",
        "try the upgrade on a test cluster",
    )
}

fn past_their_ranges(addons: &[&InstalledAddon], target: KubeVersion) -> Option<Fault> {
    let past =
        Affected::among(addons, |addon| addon.newest_release().filter(|&newest| newest < target))?;
    let message = format!(
        "Kubernetes {target} is too new for {}.",
        past.named(|newest| format!("supported up to {newest}"))
    );
    let first_end = past.0.iter().map(|(_, newest)| newest).min()?;
    let fault = past.fault("is past its stated range", message, past.upgrade_for(target));
    Some(fault.biting_in(KubeVersion(first_end.0 + 1)).only_a_warning(untested()))
}

fn older_than_the_table(addons: &[&InstalledAddon], target: KubeVersion) -> Option<Fault> {
    let old = Affected::among(addons, |addon| match &addon.stated {
        Stated::OlderThanTable { first } => Some(first),
        _ => None,
    })?;
    let message = format!(
        "upgate's table of add-ons does not go back as far as {}.",
        old.named(|first| format!("it starts at {first}"))
    );
    let caveat = Caveat::risk(
        format!("so old a version may not support {target}"),
        "look the version up in its makers' documentation",
    );
    let fault = old.fault("is older than the table", message, old.upgrade_for(target));
    Some(fault.only_a_warning(caveat))
}

fn too_new_for_the_target(addons: &[&InstalledAddon], target: KubeVersion) -> Option<Fault> {
    let new =
        Affected::among(addons, |addon| addon.oldest_release().filter(|&oldest| target < oldest))?;
    let fix = Fix::new(format!("Use a version that supports {target}, or upgrade further."));
    Some(too_new(&new, target, fix).only_a_warning(untested()))
}

fn too_new_until_the_upgrade(
    addons: &[&InstalledAddon],
    running: KubeVersion,
    target: KubeVersion,
) -> Option<Fault> {
    let new = Affected::among(addons, |addon| {
        addon.oldest_release().filter(|&oldest| running < oldest && oldest <= target)
    })?;
    let fix = Fix::new(format!("Go ahead with the upgrade, or use a version for {running}."));
    let caveat = Caveat::tolerable(format!("the upgrade to {target} mends that"));
    Some(too_new(&new, running, fix).only_a_warning(caveat))
}

fn too_new(addons: &Affected<'_, KubeVersion>, release: KubeVersion, fix: Fix) -> Fault {
    let message = format!(
        "Kubernetes {release} is too old for {}.",
        addons.named(|oldest| format!("needs {oldest} or later"))
    );
    addons.fault("is too new for the release", message, fix)
}

fn of_chart(context: &RuleContext<'_>, revision: &HelmRevision) -> Option<Fault> {
    if !revision.is_deployed {
        return None;
    }
    let range = revision.kube_version.as_ref()?;
    let hop = context.path().hops().into_iter().find(|&hop| chart_range::excludes(range, hop))?;
    let message = format!(
        "The chart of Helm release {}/{} has kubeVersion \"{range}\". On {hop}, `helm upgrade` \
         refuses that version of the chart.",
        revision.id.namespace(),
        revision.release
    );
    let fix = Fix::new(format!("Upgrade the release to a chart that allows {hop}."));
    let fault = Fault::new(&revision.id, "excludes the target", message, fix).biting_in(hop);
    Some(fault.only_a_warning(Caveat::tolerable("its pods keep running")))
}

#[cfg(test)]
mod tests {
    use crate::{
        finding::report::{Report, Verdict},
        k8s::version::KubeVersion,
        testing::{audit_to, saved, settings, snapshot, verdicts},
        verdict::Judge,
    };

    fn running(images: &[&str]) -> String {
        let workload = |(nth, image)| {
            format!(
                "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: w{nth}, labels: {{app.kubernetes.io/version: v2.7.1}}}}
spec: {{template: {{spec: {{containers: [{{name: a, image: '{image}'}}]}}}}}}
"
            )
        };
        images.iter().enumerate().map(workload).collect()
    }

    fn on(minor: u32, yaml: &str) -> Report {
        let mut cluster = snapshot(yaml);
        cluster.release = Some(KubeVersion(minor));
        audit_to(&cluster, KubeVersion(minor + 1))
    }

    #[test]
    fn all_that_are_past_their_range_are_one_warning_and_the_rest_are_only_listed() {
        let report = on(
            34,
            &running(&[
                "mirror.example:5000/jetstack/cert-manager-controller:v1.18.2@sha256:00",
                "ghcr.io/kedacore/keda:2.12.0",
                "ghcr.io/kyverno/kyverno:v1.99.0",
                "602401143452.dkr.ecr.us-east-1.amazonaws.com/eks/coredns:v1.11.4-eksbuild.2",
                "ghcr.io/fluxcd/source-controller:v1.7.0",
                "quay.io/argoproj/argocd@sha256:00",
            ]),
        );
        assert_eq!(verdicts(&report), ["addon-unsupported=warning"]);
        let listed = report
            .addons
            .iter()
            .map(|addon| format!("{} {:?}: {}\n", addon.name, addon.version, addon.stated));
        let shown = format!("{}\n{}", report.findings[0], listed.collect::<String>());
        insta::assert_snapshot!("past_their_range", shown);
        assert!(report.unchecked.iter().any(|entry| entry.reason.contains("Argo CD")));
    }

    #[test]
    fn a_break_is_an_error_only_on_the_way_and_without_its_workaround() {
        let old = running(&["quay.io/strimzi/operator:0.43.0"]);
        let worked_around =
            old.replace("name: a,", "name: a, env: [{name: STRIMZI_KUBERNETES_VERSION}],");
        assert_eq!(verdicts(&on(32, &old)), ["addon-unsupported=error"]);
        assert_eq!(verdicts(&on(33, &old)), ["addon-unsupported=warning"]);
        assert_eq!(on(32, &old).addons[0].first_for_target.as_deref(), Some("0.45.1"));
        for report in [on(31, &old), on(32, &worked_around)] {
            assert!(report.findings.is_empty(), "{:?}", report.findings);
        }
    }

    #[test]
    fn a_version_older_than_the_table_borrows_no_range_and_is_a_risk() {
        // Velero's first row has no upper end, and Cilium's reaches the target.
        let report = on(32, &running(&["quay.io/cilium/cilium:v1.10.4", "velero/velero:v1.7.1"]));
        let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
        let named = "Cilium 1.10.4 (it starts at 1.18.0), Velero 1.7.1 (it starts at 1.14.0)";
        assert!(finding.message.contains(named), "{finding}");
        assert_eq!(report.verdict(), Verdict::AtRisk);
        let cilium = &report.addons[0];
        assert_eq!((cilium.newest_release, cilium.has_range), (None, false));
        assert_eq!(cilium.first_for_target.as_deref(), Some("1.18.0"));
    }

    #[test]
    fn a_version_that_is_too_new_is_a_risk_unless_the_upgrade_reaches_its_range() {
        // The second is past the table, whose last version needs 1.33 too.
        for image in ["kedacore/keda:2.20.1", "kedacore/keda:2.30.0"] {
            for (minor, verdict) in [(31, Verdict::AtRisk), (32, Verdict::Safe)] {
                let report = on(minor, &running(&[image]));
                let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
                let start = "Kubernetes 1.32 is too old for KEDA";
                assert!(finding.message.starts_with(start), "{finding}");
                assert_eq!(report.verdict(), verdict);
            }
            assert!(on(33, &running(&[image])).findings.is_empty());
        }
    }

    #[test]
    fn only_the_karpenters_that_panic_are_an_error() {
        let with = |version: &str| {
            on(31, &running(&[&format!("public.ecr.aws/karpenter/controller:{version}")]))
        };
        for (version, verdict) in [
            ("1.0.8", Verdict::AtRisk),
            ("1.1.0", Verdict::DoNotUpgrade),
            ("1.1.1", Verdict::DoNotUpgrade),
            ("1.1.2", Verdict::AtRisk),
            ("1.2.0", Verdict::Safe),
        ] {
            assert_eq!(with(version).verdict(), verdict, "{version}");
        }
        assert_eq!(
            with("1.1.1").findings[0].fix.to_string(),
            "Upgrade it to 1.2.0 or later first."
        );
    }

    #[test]
    fn the_config_adds_and_overrides_rows() {
        let config = settings(
            "addons:
- {name: keda, images: [kedacore/keda], ranges: {2.4: 1.20-}}
- {name: Shop, images: [shop], ranges: {1.9: -1.33, 1.10: -1.34}}",
        );
        let cluster = saved(&snapshot(&running(&["kedacore/keda:2.4.0", "example/shop:1.10.2"])));
        let report = Judge::new(&config).audit(&cluster);
        assert!(report.findings[0].message.contains("for Shop 1.10.2 (supported up to 1.34)."));
    }
}
