//! Puts the files in `cel/` together into the two expressions of one validation.
//!
//! A *target* holds some of the requests that an upgrade needs (see `targets.rs`), and a *write* is
//! one of those requests. A *hit* is a webhook that stands in the way of a write. An expression
//! narrows the webhooks down in four steps, each of which is a file:
//!
//! 1. `context.cel`: those that fail closed, and name an API group of some target
//! 2. `selected.cel`: for each target, those whose selectors and match conditions let it through
//! 3. `called.cel`: for each write, those whose rules cover it
//! 4. `blamed.cel`: of those, the ones that this validation reports

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    cel, conditions,
    inputs::Inputs,
    targets::{OTHER_KEYS, PERHAPS_THERE, SOME_VALUE, Target},
    template::Template,
};
use crate::{
    analysis::webhooks::waits::{LEASE_SECONDS, REQUEST_SECONDS},
    config::{Config, SelfRegistered},
    k8s::labels::NAMESPACE_NAME,
    knowledge::providers,
};

/// Which hits a validation reports.
#[derive(Clone, Copy, PartialEq)]
pub enum HitFilter {
    /// Those that are proved, and that this write introduces.
    Denied,
    /// Every hit but those.
    Tolerated,
    All,
    /// Those of webhooks that may take too long, whatever their failure policy.
    Slow,
}

/// What one validation looks for.
pub struct Search<'a> {
    pub targets: &'a [Target<'a>],
    pub wanted: HitFilter,
    pub inputs: &'a Inputs,
    pub config: &'a Config,
}

impl Search<'_> {
    /// The expression that is true if there is no hit.
    pub fn finds_nothing(&self) -> String {
        let body = self
            .template()
            .include("body", include_str!("cel/has_hit.cel"))
            .include("has_hit", include_str!("cel/selected.cel"))
            .fill("targets", cel::list(self.targets.iter().map(Target::literal)))
            .render(include_str!("cel/finds_nothing.cel"));
        format!("bool({})", self.in_context(&body))
    }

    /// The names of upgate's rules that it is about, in the order of the targets.
    pub fn rules(&self) -> Vec<&'static str> {
        let mut seen = BTreeSet::new();
        self.targets.iter().map(|target| target.rule).filter(|rule| seen.insert(*rule)).collect()
    }

    /// With the flags, and the holes that both expressions have.
    pub fn template(&self) -> Template {
        Template::default()
            .flag("denies", self.wanted == HitFilter::Denied)
            .flag("tolerates", self.wanted == HitFilter::Tolerated)
            .flag("compares", matches!(self.wanted, HitFilter::Denied | HitFilter::Tolerated))
            .flag("finds_slow", self.wanted == HitFilter::Slow)
            .flag("has_own_backend", self.targets.iter().any(Target::is_backend))
            .flag("excuses_self_registered", self.config.self_registered == SelfRegistered::Warn)
            .fill("lease_seconds", LEASE_SECONDS)
            .fill("request_seconds", REQUEST_SECONDS)
            .fill("name_label", cel::string(NAMESPACE_NAME))
            .fill("some_value", cel::string(SOME_VALUE))
            .fill("perhaps_there", cel::string(PERHAPS_THERE))
            .fill("other_keys", cel::string(OTHER_KEYS))
            .include("is_at_risk", include_str!("cel/is_at_risk.cel"))
            .include("is_counted", include_str!("cel/is_counted.cel"))
            .include("selects", include_str!("cel/selects.cel"))
            .include("writes", include_str!("cel/writes.cel"))
            .include("called", include_str!("cel/called.cel"))
            .include("blamed", include_str!("cel/blamed.cel"))
    }

    /// Wraps `body` in `context.cel`.
    pub fn in_context(&self, body: &str) -> String {
        let requests = self.targets.iter().flat_map(|target| &target.requests);
        let groups = BTreeSet::from_iter(requests.map(|request| request.shape.group).chain(["*"]));
        self.template()
            .fill("groups", cel::strings(groups))
            .fill("provider_domains", cel::strings(providers::webhook_domains()))
            .fill("services_with_pods", cel::strings(&self.inputs.with_pods))
            .fill("services_without_pods", cel::strings(&self.inputs.without_pods))
            .fill("condition_key", conditions::key_of_text())
            .fill("exemptions", self.exemptions())
            .fill("body", body)
            .include("backend_pods", include_str!("cel/backend_pods.cel"))
            .include("hook", include_str!("cel/hook.cel"))
            .render(include_str!("cel/context.cel"))
    }

    fn exemptions(&self) -> String {
        let mut all = String::new();
        for rule in self.rules() {
            for exemption in self.config.exemptions(rule, Timestamp::now()) {
                all += &Template::default()
                    .flag("names_a_kind", exemption.kind().is_some())
                    .fill("kind", cel::string(exemption.kind().unwrap_or_default()))
                    .fill("name_pattern", cel::pattern(&exemption.name))
                    .fill("rule", cel::string(rule))
                    .render(include_str!("cel/exemption.cel"));
            }
        }
        all
    }
}
