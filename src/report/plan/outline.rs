//! A plan as every format gets it.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::{
    finding::{
        Finding, Gravity,
        fix::Effect,
        plan::{PlannedUpgrade, PoolRoll, Step, StepKind, Undo},
        report::Report,
        time_range::TimeRange,
    },
    k8s::version::KubeVersion,
    knowledge::procedures::Reversibility,
    report::{
        digest::{Digest, DigestEntry},
        subject::Part,
    },
};

pub struct Outline<'d, 'a> {
    /// The fixes that several clusters of a fleet need, by team. The first is number 1.
    pub shared: Vec<&'d DigestEntry<'a>>,
    /// By a cluster's name and a finding's identity.
    shared_numbers: HashMap<(&'a str, &'a str), usize>,
    pub clusters: Vec<ClusterPlan<'a>>,
}

pub struct ClusterPlan<'a> {
    /// `None` outside a fleet.
    pub name: Option<&'a str>,
    pub report: &'a Report,
    pub plan: &'a PlannedUpgrade,
    pub steps: Vec<NumberedStep<'a>>,
    /// That of all its rolls. `None` if it has none, or their windows are not known.
    pub roll_time: Option<TimeRange>,
    /// How many findings need no step.
    pub advice: usize,
}

pub struct NumberedStep<'a> {
    pub number: usize,
    /// `None` if the plan has no other steps than fixes.
    pub hop: Option<KubeVersion>,
    /// How long the rolls before it take.
    pub begins_after: TimeRange,
    pub body: StepBody<'a>,
}

pub enum StepBody<'a> {
    /// Without a team, they are about the cluster as a whole.
    Fixes {
        team: Option<&'a str>,
        findings: Vec<&'a Finding>,
    },
    Planned(&'a Step),
}

impl<'d, 'a> Outline<'d, 'a> {
    /// `None` unless the report is a plan.
    pub fn of(digest: &'d Digest<'a>) -> Option<Self> {
        let parts = digest.subject.parts();
        let clusters = Vec::from_iter(parts.into_iter().filter_map(ClusterPlan::of));
        if clusters.is_empty() {
            return None;
        }
        let mut due = HashSet::new();
        for cluster in &clusters {
            let findings = cluster.steps.iter().flat_map(NumberedStep::fixes);
            due.extend(findings.map(|finding| (cluster.name, finding.identity.as_str())));
        }
        let is_shared = |entry: &&DigestEntry<'a>| {
            let identity = entry.finding.identity.as_str();
            let needs_it = |part: &&str| due.contains(&(Some(*part), identity));
            entry.parts().into_iter().filter(needs_it).count() > 1
        };
        let mut shared = Vec::from_iter(digest.findings.iter().filter(is_shared));
        shared.sort_by_key(|entry| &entry.finding.team);

        let mut shared_numbers = HashMap::new();
        for (position, entry) in shared.iter().enumerate() {
            for part in entry.parts() {
                shared_numbers.insert((part, entry.finding.identity.as_str()), position + 1);
            }
        }
        Some(Self { shared, shared_numbers, clusters })
    }

    /// `None` if the fix is this cluster's alone.
    pub fn shared_number(&self, cluster: &ClusterPlan<'a>, finding: &'a Finding) -> Option<usize> {
        self.shared_numbers.get(&(cluster.name?, finding.identity.as_str())).copied()
    }
}

impl<'a> ClusterPlan<'a> {
    pub fn of(Part { name, report }: Part<'a>) -> Option<Self> {
        let plan = report.plan.as_ref()?;
        let settled: HashSet<&String> = plan.steps.iter().flat_map(|step| &step.settles).collect();
        let open = report.findings.iter().filter(|finding| !settled.contains(&finding.identity));
        let (due, advice): (Vec<_>, Vec<_>) = open.partition(|finding| needs_a_step(finding));

        let mut cluster =
            Self { name, report, plan, steps: Vec::new(), roll_time: None, advice: advice.len() };
        let mut fixes = by_hop(plan, due).into_iter().peekable();
        for step in &plan.steps {
            while let Some((hop, findings)) = fixes.next_if(|(hop, _)| *hop <= Some(step.hop)) {
                cluster.add_fixes(hop, findings);
            }
            cluster.add(Some(step.hop), StepBody::Planned(step));
        }
        fixes.for_each(|(hop, findings)| cluster.add_fixes(hop, findings));
        cluster.time_the_rolls();
        Some(cluster)
    }

    /// The steps of each hop.
    pub fn hops(&self) -> impl Iterator<Item = &[NumberedStep<'a>]> {
        self.steps.chunk_by(|one, next| one.hop == next.hop)
    }

    fn add(&mut self, hop: Option<KubeVersion>, body: StepBody<'a>) {
        let number = self.steps.len() + 1;
        self.steps.push(NumberedStep { number, hop, begins_after: TimeRange::default(), body });
    }

    fn add_fixes(&mut self, hop: Option<KubeVersion>, findings: Vec<&'a Finding>) {
        let mut by_team: BTreeMap<Option<&str>, Vec<&Finding>> = BTreeMap::new();
        for finding in findings {
            by_team.entry(finding.team.as_deref()).or_default().push(finding);
        }
        for (team, findings) in by_team {
            self.add(hop, StepBody::Fixes { team, findings });
        }
    }

    fn time_the_rolls(&mut self) {
        let mut elapsed = TimeRange::default();
        // When the pools that roll side by side in this hop began.
        let mut common_start = None;
        for step in &mut self.steps {
            step.begins_after = elapsed;
            let Some(roll) = step.roll() else {
                common_start = None;
                continue;
            };
            let Some(window) = &roll.window else { continue };
            if roll.is_side_by_side {
                step.begins_after = *common_start.get_or_insert(elapsed);
            }
            elapsed = elapsed.side_by_side(step.begins_after + window.time);
            self.roll_time = Some(elapsed);
        }
    }
}

/// Advice that is about no release in particular can wait until after the upgrade.
fn needs_a_step(finding: &Finding) -> bool {
    finding.gravity() != Gravity::Advice || finding.release.is_some()
}

/// A finding must be mended before the hop that it bites in, and otherwise before the first.
fn by_hop<'a>(
    plan: &PlannedUpgrade,
    findings: Vec<&'a Finding>,
) -> BTreeMap<Option<KubeVersion>, Vec<&'a Finding>> {
    let first = plan.steps.first().map(|step| step.hop);
    let last = plan.steps.last().map(|step| step.hop);
    let mut by_hop: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for finding in findings {
        by_hop.entry(finding.release.max(first).min(last)).or_default().push(finding);
    }
    by_hop
}

impl<'a> NumberedStep<'a> {
    /// As the JSON has it.
    pub fn kind(&self) -> &'static str {
        match self.planned().map(|step| &step.kind) {
            None => "fix",
            Some(StepKind::Addon(_)) => "addon",
            Some(StepKind::ControlPlane { .. }) => "control-plane",
            Some(StepKind::Pool(_)) => "pool",
            Some(StepKind::Verify(_)) => "verify",
        }
    }

    pub fn planned(&self) -> Option<&'a Step> {
        match self.body {
            StepBody::Planned(step) => Some(step),
            StepBody::Fixes { .. } => None,
        }
    }

    pub fn roll(&self) -> Option<&'a PoolRoll> {
        match &self.planned()?.kind {
            StepKind::Pool(roll) => Some(roll),
            _ => None,
        }
    }

    /// Empty unless it is a step of fixes.
    pub fn fixes(&self) -> impl Iterator<Item = &'a Finding> {
        let findings = match &self.body {
            StepBody::Fixes { findings, .. } => &findings[..],
            StepBody::Planned(_) => &[],
        };
        findings.iter().copied()
    }

    pub fn undo(&self) -> Undo {
        if let Some(step) = self.planned() {
            return step.directions.undo.clone();
        }
        let mut commands = self.fixes().filter_map(|finding| finding.fix.main_command());
        if commands.any(|command| command.effect == Effect::Destroys) {
            let how = "Save each object first, and put it back. Data that a fix has deleted stays \
                       lost.";
            Undo::new(Reversibility::Partly, how)
        } else {
            Undo::new(Reversibility::Yes, "Put the old values back; -o script keeps them for you.")
        }
    }
}
