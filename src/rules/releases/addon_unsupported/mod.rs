mod managed;

use super::timing::weigh;
use crate::{
    analysis::{
        addons::{Concern, InstalledAddon},
        fault::Fault,
        releases::judged::JudgedReleases,
    },
    finding::{
        Caveat, Severity,
        fix::{Culprit, Fix},
    },
    k8s::{object::Object, version::KubeVersion},
    knowledge::{
        addons::{
            Ended, KnownBreak,
            ranges::{AddonVersion, Ceiling},
            route::{AddonUpgrade, Timing},
        },
        chart_range,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::helm::{HelmReleases, HelmRevision},
};

pub static RULE: Rule = Rule {
    name: "addon-unsupported",
    severity: Severity::Error,
    summary: "An add-on is not made for the target",
    what: "One finding for each add-on. A version that is known to break on the target is an \
           error. These are risks: the target is past the releases that the makers state; the \
           version is older than upgate's table; the version is too new even for the target. These \
           are advice: the version is too new only for the running release; the project has ended; \
           a Helm release's chart has a `kubeVersion` that excludes the target. An add-on that the \
           platform ships and upgrades itself is only listed. One that you update through the \
           cloud is a risk if the cloud does not list its version for the next hop.",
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
    if subject.workload().is_none() {
        return Vec::new();
    }
    let addons = context.installed_addons().iter().filter(|addon| addon.object == subject.id);
    addons.filter_map(|addon| of_addon(context, addon)).collect()
}

fn in_cluster(context: &RuleContext<'_>) -> Vec<Fault> {
    let addons = context.installed_addons().iter();
    let mut faults = Vec::from_iter(addons.filter_map(|addon| of_addon(context, addon)));
    faults.extend(managed::faults(context));
    if let Some(releases) = context.view.observed::<HelmReleases>() {
        faults.extend(releases.revisions.iter().filter_map(|revision| of_chart(context, revision)));
    }
    faults
}

fn of_addon(context: &RuleContext<'_>, addon: &InstalledAddon) -> Option<Fault> {
    let concern = addon.concern(context)?;
    let path = context.path();
    let target = path.target.or(path.running).unwrap_or(JudgedReleases::of(context).certain);
    let words = AddonWords { addon, upgrade: addon.upgrade(context), target };
    Some(match concern {
        Concern::Breaks(known) => words.broken(context, known),
        Concern::PastItsRange(ceiling) => words.past_its_range(&ceiling),
        Concern::OlderThanTable { first } => words.older_than_the_table(first),
        Concern::TooNewForTarget { oldest } => {
            let fix = format!("Use a version that supports {target}, or upgrade further.");
            words.too_new(oldest, target, fix).only_a_warning(untested())
        }
        Concern::TooNewUntilUpgrade { oldest, running } => {
            let fix = format!("Go ahead with the upgrade, or use a version for {running}.");
            let caveat = Caveat::tolerable(format!("the upgrade to {target} mends that"));
            words.too_new(oldest, running, fix).only_a_warning(caveat)
        }
        Concern::Ended => words.ended(addon.row.ended.as_ref()?),
    })
}

fn untested() -> Caveat {
    Caveat::risk("its makers have not tested that", "try the upgrade on a test cluster")
}

struct AddonWords<'a> {
    addon: &'a InstalledAddon,
    upgrade: Option<AddonUpgrade<AddonVersion>>,
    target: KubeVersion,
}

impl AddonWords<'_> {
    /// Such as `KEDA 2.12.0, in Deployment keda/keda-operator,`.
    fn subject(&self) -> String {
        let InstalledAddon { row, version, object, .. } = self.addon;
        match version {
            Some(version) => format!("{} {version}, in {object},", row.name),
            None => format!("{}, in {object},", row.name),
        }
    }

    fn fault(&self, state: &'static str, message: String, fix: String) -> Fault {
        let fix = Fix::new(fix).blaming(Culprit::ImageVersion(self.addon.image.to_string()));
        Fault::new(&self.addon.object, state, message, fix)
    }

    fn broken(&self, context: &RuleContext<'_>, known: &KnownBreak) -> Fault {
        let KnownBreak { from, why, evidence, before, .. } = known;
        let message = format!("{} breaks on {from} and later: {why} ({evidence}).", self.subject());
        let fix = match self.upgrade {
            Some(_) => self.way_forward(),
            None => format!("Upgrade it to {before} or later first."),
        };
        let judged = JudgedReleases::of(context);
        let is_past = context.is_audit() && !judged.crosses(*from);
        let already = Caveat::tolerable("the cluster is on such a release already");
        let fault = self.fault("is known to break", message, fix);
        weigh(fault, *from, judged).only_a_warning_if(is_past, already)
    }

    fn past_its_range(&self, Ceiling { release, of_later_version }: &Ceiling) -> Fault {
        let (subject, target) = (self.subject(), self.target);
        let message = match of_later_version {
            None => format!("{subject} supports Kubernetes up to {release}, and not {target}."),
            Some(later) => format!(
                "{subject} is too old for {target}: even {later} supports Kubernetes only up to \
                 {release}."
            ),
        };
        let fault = self.fault("is past its stated range", message, self.way_forward());
        fault.biting_in(KubeVersion(release.0 + 1)).only_a_warning(untested())
    }

    fn older_than_the_table(&self, first: &AddonVersion) -> Fault {
        let message =
            format!("{} is older than upgate's table, which starts at {first}.", self.subject());
        let caveat = Caveat::risk(
            format!("so old a version may not support {}", self.target),
            "look the version up in its makers' documentation",
        );
        self.fault("is older than the table", message, self.way_forward()).only_a_warning(caveat)
    }

    fn too_new(&self, oldest: KubeVersion, release: KubeVersion, fix: String) -> Fault {
        let message =
            format!("{} needs Kubernetes {oldest} or later, and not {release}.", self.subject());
        self.fault("is too new for the release", message, fix)
    }

    fn ended(&self, ended: &Ended) -> Fault {
        let message = format!(
            "{} is a project that has ended, so nobody will mend it for a new release.",
            self.subject()
        );
        self.fault("has ended", message, replacement(ended)).only_a_warning(Caveat::Advisory)
    }

    /// What to do about a version that does not reach the target.
    fn way_forward(&self) -> String {
        let row = &self.addon.row;
        let mut sentences = Vec::new();
        match (&self.upgrade, &row.source) {
            (Some(upgrade), _) => sentences.extend(self.steps_of(upgrade)),
            (None, _) if row.ended.is_some() => {}
            (None, source) => {
                let place = source.as_deref().unwrap_or("its makers' documentation");
                sentences
                    .push(format!("upgate knows no later version that fits; look in {place}."));
            }
        }
        if let Some(ended) = &row.ended {
            sentences.push(format!("The project has ended. {}", replacement(ended)));
        }
        sentences.join(" ")
    }

    fn steps_of(
        &self,
        AddonUpgrade { version, timing, lasts_until }: &AddonUpgrade<AddonVersion>,
    ) -> Vec<String> {
        let mut steps = vec![match timing {
            Timing::Now => format!("Upgrade it to {version} first."),
            Timing::OnceOn(release) => {
                format!("Once the cluster is on {release}, upgrade it to {version}.")
            }
            Timing::WithHop(hop) => format!(
                "No version supports both {hop} and the release before it. Upgrade it to \
                 {version} as soon as the control plane is on {hop}."
            ),
        }];
        if *lasts_until < self.target {
            steps.push(format!("That lasts until {lasts_until}, where it needs another upgrade."));
        }
        steps
    }
}

pub fn replacement(ended: &Ended) -> String {
    match &ended.successor {
        Some(successor) => format!("Plan a move to {successor}."),
        None => "Plan to replace it.".into(),
    }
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
mod tests;
