//! What a plan adds to an audit's JSON.

use serde::Serialize;

use super::{
    outline::{ClusterPlan, NumberedStep, StepBody},
    words,
};
use crate::{
    finding::{
        fix::Fix,
        plan::{StepKind, Undo},
        time_range::TimeRange,
    },
    k8s::version::KubeVersion,
    report::{command_json::CommandJson, subject::Part},
    text::fingerprint,
};

#[derive(Serialize)]
pub struct PlanJson<'a> {
    /// That of all the rolls.
    #[serde(skip_serializing_if = "Option::is_none")]
    minutes: Option<Minutes>,
    steps: Vec<StepJson<'a>>,
}

#[derive(Serialize)]
struct Minutes(#[serde(serialize_with = "TimeRange::serialize_minutes")] TimeRange);

#[derive(Serialize)]
struct StepJson<'a> {
    number: usize,
    title: String,
    hop: Option<KubeVersion>,
    #[serde(flatten)]
    kind: KindJson<'a>,
    /// The fingerprints of the findings that it mends.
    findings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    how: Option<&'a Fix>,
    /// In order. A step of fixes has the main command of each.
    commands: Vec<CommandJson>,
    undo: Undo,
}

#[derive(Serialize)]
#[serde(untagged)]
enum KindJson<'a> {
    Fixes { kind: &'static str, team: Option<&'a str> },
    Planned(&'a StepKind),
}

impl<'a> PlanJson<'a> {
    /// `None` unless the report is a plan.
    pub fn of(part: Part<'a>) -> Option<Self> {
        let cluster = ClusterPlan::of(part)?;
        Some(Self {
            minutes: cluster.roll_time.map(Minutes),
            steps: cluster.steps.iter().map(StepJson::of).collect(),
        })
    }
}

impl<'a> StepJson<'a> {
    fn of(step: &NumberedStep<'a>) -> Self {
        let settled = step.planned().into_iter().flat_map(|planned| &planned.settles);
        let identities = step.fixes().map(|finding| &finding.identity).chain(settled);
        let how = step.planned().map(|planned| &planned.directions.how);
        let of_fixes = step.fixes().filter_map(|finding| finding.fix.main_command());
        let commands = of_fixes.chain(how.into_iter().flat_map(Fix::commands));
        Self {
            number: step.number,
            title: words::title(step),
            hop: step.hop,
            kind: match step.body {
                StepBody::Fixes { team, .. } => KindJson::Fixes { kind: step.kind(), team },
                StepBody::Planned(planned) => KindJson::Planned(&planned.kind),
            },
            findings: identities.map(|identity| fingerprint(identity)).collect(),
            how,
            commands: commands.map(CommandJson::of).collect(),
            undo: step.undo(),
        }
    }
}
