//! A finding, in the shape of the JSON output.

pub mod doubt;
pub mod fix;
pub mod patch;
pub mod plan;
pub mod progress;
pub mod report;
pub mod source_patch;
pub mod teams;
pub mod time_range;
pub mod window;

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use serde::Serialize;

use self::{
    doubt::Doubt,
    fix::{Fix, VictimFix},
    teams::TeamDirectory,
};
use crate::{
    k8s::{identity::ObjectRef, owner::Owner, version::KubeVersion},
    text::{fingerprint, printable},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

/// What a finding means for the verdict, gravest first. Risks and advice are both warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gravity {
    Error,
    Risk,
    Advice,
}

/// Why a fault is only a warning, whatever the config says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    Preexisting,
    SelfRegistered,
    /// It rests on an object that could not be read live.
    Unconfirmed,
    /// It would be an error if something that upgate cannot know went the wrong way.
    Risk(Doubt),
    /// It need not stop an upgrade, for this reason.
    Tolerable(Cow<'static, str>),
    /// The rule's own documentation says that such a fault is a warning.
    Advisory,
}

impl Caveat {
    /// The arguments complete "A risk, because …" and "To settle it, …".
    pub fn risk(hangs_on: impl AsRef<str>, settle: impl AsRef<str>) -> Self {
        Self::Risk(Doubt::new(hangs_on.as_ref(), settle.as_ref()))
    }

    pub fn tolerable(because: impl Into<Cow<'static, str>>) -> Self {
        Self::Tolerable(because.into())
    }

    pub fn is_risk(&self) -> bool {
        matches!(self, Self::Risk(_))
    }

    fn because(&self) -> Option<&str> {
        Some(match self {
            Self::Preexisting => "this was so before the change",
            Self::SelfRegistered => {
                "the webhook's own controller registers it, and would lose its checks unnoticed"
            }
            Self::Unconfirmed => "the API server could not be asked whether that is still so",
            Self::Risk(doubt) => &doubt.hangs_on,
            Self::Tolerable(because) => because,
            Self::Advisory => return None,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub object: ObjectRef,
    /// A single line of printable text.
    pub message: String,
    pub fix: Fix,
    pub related: Vec<ObjectRef>,
    /// Set on a warning that is a risk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// The release that it bites in, if that is a particular one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<KubeVersion>,
    /// Who is to mend it. `None` for a finding about the cluster as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// Where the fix belongs, lest it be undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Why it does not count. Set on the entries of `Report::exempted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exemption: Option<String>,
    /// The webhook meant, within a webhook configuration.
    #[serde(skip)]
    pub part: Option<String>,
    /// The position of `object` in the install, which can have several of one name.
    #[serde(skip)]
    pub position: Option<usize>,
    /// Its fix in parts, where each of its victims can be mended alone.
    #[serde(skip)]
    pub victim_fixes: Vec<VictimFix>,
    /// A fingerprint for each sort of harm that it does, whichever objects suffer it.
    #[serde(skip)]
    pub harms: Vec<String>,
    /// Those of `harms` that one related object suffers, each with that object.
    #[serde(skip)]
    pub victim_harms: Vec<(ObjectRef, String)>,
    /// Stays the same for as long as the same fault lasts, whatever the message's figures.
    #[serde(skip)]
    pub identity: String,
}

impl Finding {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Stays the same for as long as the same fault lasts.
    pub fn fingerprint(&self) -> String {
        fingerprint(&self.identity)
    }

    pub fn gravity(&self) -> Gravity {
        match (self.severity, &self.doubt) {
            (Severity::Error, _) => Gravity::Error,
            (Severity::Warning, Some(_)) => Gravity::Risk,
            (Severity::Warning, None) => Gravity::Advice,
        }
    }

    /// Where it stands in a report. How the last upgrade is going comes before the next one.
    pub fn rank(&self) -> (usize, Gravity) {
        let first = ["upgrade-unfinished", "upgrade-stalled"];
        (first.iter().position(|rule| *rule == self.rule).unwrap_or(first.len()), self.gravity())
    }

    /// The namespace whose tenants may read it: that of all the objects that it names. Their
    /// right to read Events need not reach to Secrets.
    pub fn home(&self) -> Option<&str> {
        let namespace = self.object.namespace.as_deref()?;
        let mut named = self.related.iter().chain([&self.object]);
        named
            .all(|id| id.namespace() == namespace && id.kind.name() != "Secret")
            .then_some(namespace)
    }

    /// Its object and the related ones, except for those of the cluster as a whole.
    pub fn objects_of_teams(&self) -> impl Iterator<Item = &ObjectRef> {
        [&self.object].into_iter().chain(&self.related).filter(|id| id.is_of_a_team())
    }

    /// The teams that it concerns: its own, and each that one of its objects belongs to.
    pub fn objects_by_team<'a>(
        &'a self,
        directory: &'a TeamDirectory,
    ) -> BTreeMap<&'a str, Vec<&'a ObjectRef>> {
        let mut by_team: BTreeMap<&str, Vec<&ObjectRef>> = BTreeMap::new();
        for id in self.objects_of_teams() {
            let team = match self.team.as_deref() {
                // Such as the Secret that the team's pods need, in a namespace that teams share.
                Some(team) if directory.is_shared_with(team, id) => Some(team),
                _ => directory.team_of(id),
            };
            if let Some(team) = team {
                by_team.entry(team).or_default().push(id);
            }
        }
        by_team
    }

    /// Makes it a warning, and says why.
    pub fn lower(&mut self, caveat: &Caveat) {
        self.severity = Severity::Warning;
        if let Caveat::Risk(doubt) = caveat {
            self.message += &format!(" {doubt}");
            self.doubt = Some(doubt.clone());
        } else if let Some(because) = caveat.because() {
            self.message += &format!(" Only a warning, because {}.", printable(because));
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {} Fix: {}", self.rule, self.message, self.fix)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub file: Arc<str>,
    pub line: usize,
    /// The lines from `line` on.
    #[serde(skip)]
    pub snippet: String,
}
