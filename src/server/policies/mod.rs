//! Keeps the generated ValidatingAdmissionPolicies in step with the cluster.

mod canary;
mod desired;
pub mod trial;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use kube::Resource;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use self::desired::{Desired, Drift};
use crate::{
    analysis::webhooks::policy::{Inputs, Policy},
    cluster::{
        api::{Api, ApiError},
        cache::{State, WatchCache},
        own_binding,
        readiness::Readiness,
        typed::Typed,
        watch::Alarm,
    },
    config::{Config, Mode},
    k8s::version::KubeVersion,
};

const SETTLE: Duration = Duration::from_millis(300);
const RETRY: Duration = Duration::from_secs(5);
/// Drops exemptions that have expired, and undoes what a watch that is down did not report.
const RESYNC: Duration = Duration::from_secs(600);
/// How long another replica's policy stands, as when that one has just been replaced.
const DEFERENCE: Duration = Duration::from_secs(60);
/// Past this the gate is Ready regardless: without it, the webhook would not judge either.
const LONGEST_LOADING: Duration = Duration::from_secs(30);

pub struct Reconciler {
    pub api: Api,
    pub readiness: Arc<Readiness>,
    pub cache: WatchCache,
    pub config: Arc<Config>,
    pub mode: Mode,
    pub applied: Gauge,
    /// Cancelled once the denying policy is in force, or there is no use in waiting for that.
    pub loading: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// The inputs changed, or it is time.
    Due,
    /// Someone wrote a policy or a binding. During a rollout that is a replica with another
    /// config, and answering each of its writes would be a fight.
    Written,
}

impl Reconciler {
    pub async fn keep_current(self) {
        self.wait_until_supported().await;
        tokio::join!(self.reconcile(), self.wait_until_in_force());
    }

    async fn wait_until_in_force(&self) {
        let in_force = async {
            match self.bindings().get(Policy::Deny.name()).await {
                Ok(None) => {}
                _ => canary::wait_until_refused(&self.api).await,
            }
        };
        if timeout(LONGEST_LOADING, in_force).await.is_err() {
            tracing::warn!("the API server does not enforce the policy upgate-deny yet");
        }
        self.loading.cancel();
    }

    async fn reconcile(&self) {
        let alarm = Alarm::default();
        for policy in Policy::BOTH {
            for collection in [self.policies().path(), self.bindings().path()] {
                alarm.set(&self.api, &self.readiness, collection, policy.name());
            }
        }
        let mut inputs = self.inputs();
        let mut occasion = Occasion::Due;
        let mut deadline = Instant::now();
        loop {
            self.readiness.wait().await;
            let outcome = self.apply_both(&inputs, occasion).await;
            self.applied.set(matches!(outcome, Ok(true)).into());
            let pause = match outcome {
                Ok(true) => RESYNC,
                Ok(false) => DEFERENCE,
                Err(error) => {
                    tracing::warn!(%error, "cannot apply the admission policies");
                    RETRY
                }
            };
            let due = Instant::now() + pause;
            deadline = if occasion == Occasion::Due { due } else { deadline.min(due) };
            occasion = tokio::select! {
                () = self.wait_for_other_inputs(&inputs) => Occasion::Due,
                () = sleep_until(deadline) => Occasion::Due,
                () = alarm.rings() => {
                    sleep(SETTLE).await;
                    Occasion::Written
                }
            };
            let latest = self.inputs();
            if latest != inputs {
                inputs = latest;
                occasion = Occasion::Due;
            }
        }
    }

    async fn wait_until_supported(&self) {
        let is_supported =
            |state: &State| state.snapshot.release >= Some(KubeVersion::WITH_POLICIES);
        self.cache.wait_until_synced().await;
        if !self.cache.read(is_supported) {
            tracing::warn!(
                "this cluster is older than 1.30 and has no ValidatingAdmissionPolicy, so upgate \
                 cannot deny webhook configurations: the webhook-* rules are reported by \
                 /findings, `upgate check` and `upgate audit` only"
            );
            self.loading.cancel();
            self.cache.changes().wait_for(is_supported).await.ok();
        }
    }

    /// A kind whose watch is down counts as last seen, so that the others are still followed.
    fn inputs(&self) -> Inputs {
        Inputs::new(&self.cache.snapshot(), &self.config)
    }

    async fn wait_for_other_inputs(&self, inputs: &Inputs) {
        let mut changes = self.cache.changes();
        while self.inputs() == *inputs && changes.changed().await.is_ok() {
            sleep(SETTLE).await;
            changes.mark_unchanged();
        }
    }

    fn policies(&self) -> Typed<ValidatingAdmissionPolicy> {
        Typed::global(&self.api)
    }

    fn bindings(&self) -> Typed<ValidatingAdmissionPolicyBinding> {
        Typed::global(&self.api)
    }

    /// Returns whether both are bound and as this replica wants them.
    async fn apply_both(&self, inputs: &Inputs, occasion: Occasion) -> Result<bool, ApiError> {
        let mut are_current = true;
        for policy in Policy::BOTH {
            are_current &= self.apply(policy, inputs, occasion).await?;
        }
        Ok(are_current)
    }

    /// A policy belongs to its binding, so garbage collection removes it on uninstall.
    async fn apply(
        &self,
        policy: Policy,
        inputs: &Inputs,
        occasion: Occasion,
    ) -> Result<bool, ApiError> {
        let policies = self.policies();
        let name = policy.name();
        let names_it =
            |binding: &ValidatingAdmissionPolicyBinding| binding.spec.policy_name == name;
        let Some(binding) = self.bindings().get(name).await?.filter(names_it) else {
            tracing::debug!(name, "the policy has no binding, so it is not applied");
            return Ok(false);
        };
        let must_deny = policy == Policy::Deny && self.mode == Mode::Enforce;
        let right_actions: &[&str] = if must_deny { &["Deny"] } else { &["Warn", "Deny"] };
        let flaw = own_binding::flaw(&binding.spec, right_actions);
        if let Some(flaw) = &flaw {
            tracing::warn!("the binding {name} {flaw}; apply the chart again");
        }
        let canary = (policy == Policy::Deny).then(canary::validation);
        let generated = policy.generate(inputs, &self.config);
        let desired = Desired::new(generated, canary, binding.owner_ref(&()));
        let desired = desired.map_err(|error| ApiError::Transport {
            request: format!("writing {name}"),
            cause: error.to_string(),
        })?;
        let write = match policies.get(name).await? {
            None => policies.apply(&desired.0),
            Some(live) => match desired.drift(&live) {
                Drift::None => return Ok(flaw.is_none()),
                Drift::Outdated if occasion == Occasion::Written => return Ok(false),
                Drift::Outdated | Drift::Edited => policies.json_patch(name, &desired.patch(&live)),
            },
        };
        write.discard().await?;
        tracing::info!(name, "applied the admission policy");
        Ok(flaw.is_none())
    }
}
