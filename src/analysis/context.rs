//! Everything that an analysis may look at.

use jiff::Timestamp;

use super::{
    conditions::ConditionEvaluator,
    memo::Memo,
    requests::{request::Request, table},
    status_question::StatusQuestion,
};
use crate::{
    config::Config,
    k8s::{identity::ObjectRef, object::Object, version::KubeVersion},
    knowledge::upgrade_path::UpgradePath,
    snapshot::{Snapshot, health::Readyz, view::View},
};

#[derive(Clone, Copy)]
pub enum Moment<'a> {
    /// One object is being written to `existing`.
    Admission {
        existing: &'a Snapshot,
        written: &'a ObjectRef,
    },
    /// `incoming` would be applied to `existing`.
    Check {
        existing: &'a Snapshot,
        incoming: &'a [Object],
    },
    Audit,
    /// `upgate status`, which may compare the cluster with how it was `before`.
    Status(&'a StatusQuestion<'a>),
}

pub struct Context<'a> {
    /// The cluster as it is in an audit, and otherwise as it would be after the change.
    pub view: View<'a>,
    pub config: &'a Config,
    pub moment: Moment<'a>,
    target: Option<KubeVersion>,
    /// Of webhooks' match conditions.
    pub conditions: ConditionEvaluator,
    requests: Memo<Vec<Request>>,
}

impl<'a> Context<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        config: &'a Config,
        target: Option<KubeVersion>,
        moment: Moment<'a>,
    ) -> Self {
        Self {
            view: View::new(snapshot),
            config,
            moment,
            target,
            conditions: ConditionEvaluator::default(),
            requests: Memo::default(),
        }
    }

    /// Whether a running cluster is judged as a whole.
    pub fn is_audit(&self) -> bool {
        matches!(self.moment, Moment::Audit | Moment::Status { .. })
    }

    /// Anyone can send the gate a review, so its answer names only what the review itself held,
    /// and the APIs, which discovery shows to every client.
    pub fn may_name(&self, id: &ObjectRef) -> bool {
        !matches!(self.moment, Moment::Admission { written, .. } if written != id)
    }

    /// With its Helm release, if that may be named.
    pub fn name_of(&self, api: &Object) -> String {
        if self.may_name(&api.id) { api.to_string() } else { api.id.to_string() }
    }

    /// An audit always has a target, unless the running release could not be read.
    pub fn path(&self) -> UpgradePath {
        UpgradePath { running: self.view.release(), target: self.target }
    }

    /// By its annotation, or by the config.
    pub fn is_exempt(&self, rule: &str, id: &ObjectRef) -> bool {
        self.view.get(id).is_some_and(|object| object.allows(rule))
            || self.config.exemptions(rule, Timestamp::now()).any(|exemption| exemption.covers(id))
    }

    /// An object as it is before the change.
    pub fn before(&self, id: &ObjectRef) -> Option<&'a Object> {
        let now = self.view.get(id);
        match self.moment {
            Moment::Admission { existing, .. } | Moment::Check { existing, .. } => existing.get(id),
            Moment::Audit | Moment::Status { .. } => now,
        }
    }

    /// The requests that the upgrade depends on, and that admission must therefore let through.
    pub fn requests(&self) -> &[Request] {
        let build = || table::requests(&self.view, self.config, self.hops_ahead());
        self.requests.get_or_build(&self.view, build).as_slice()
    }

    /// An API server that is not ready may be stuck on the hop to its own release.
    fn hops_ahead(&self) -> UpgradePath {
        let path = self.path();
        let is_unready = self.is_audit()
            && self.view.consult::<Readyz>().is_some_and(|readyz| readyz.failing_checks.is_some());
        if !is_unready {
            return path;
        }
        let before = path.running.map(|running| KubeVersion(running.0.saturating_sub(1)));
        UpgradePath { running: before, ..path }
    }
}
