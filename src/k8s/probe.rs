//! What a pod's probes say of the time that it takes to become Ready.
//!
//! The kubelet counts each probe's initial delay from the start of its container. See `doProbe` in
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/kubelet/prober/worker.go>.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

/// One probe, as a container's spec has it.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    initial_delay_seconds: u32,
    period_seconds: u32,
    success_threshold: u32,
    failure_threshold: u32,
}

impl Probe {
    /// The API server takes zero for a field that is not set, and fills in these.
    const DEFAULT_PERIOD_SECONDS: u32 = 10;
    const DEFAULT_FAILURE_THRESHOLD: u32 = 3;

    fn seconds_after(self, periods: u32) -> u32 {
        let period = match self.period_seconds {
            0 => Self::DEFAULT_PERIOD_SECONDS,
            seconds => seconds,
        };
        self.initial_delay_seconds.saturating_add(period.saturating_mul(periods))
    }

    /// If every try succeeds.
    fn seconds_until_passed(self) -> u32 {
        self.seconds_after(self.success_threshold.saturating_sub(1))
    }

    /// If every try fails.
    fn seconds_until_failed(self) -> u32 {
        self.seconds_after(match self.failure_threshold {
            0 => Self::DEFAULT_FAILURE_THRESHOLD,
            tries => tries,
        })
    }
}

/// The probes of one container.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContainerProbes {
    pub startup: Option<Probe>,
    pub readiness: Option<Probe>,
    pub liveness: Option<Probe>,
}

/// What a pod's probes say of its start. The default is that of a pod without probes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StartupProbes {
    least_seconds: u32,
    allowed_seconds: u32,
}

impl StartupProbes {
    /// `containers` are those that keep running: the pod's main ones, and its sidecars.
    pub fn of(containers: impl IntoIterator<Item = ContainerProbes>) -> Self {
        let mut pod = Self::default();
        for ContainerProbes { startup, readiness, liveness } in containers {
            for probe in [startup, readiness].into_iter().flatten() {
                pod.least_seconds = pod.least_seconds.max(probe.seconds_until_passed());
            }
            // Many charts make room for a slow start with a late liveness probe alone.
            for probe in [startup, readiness, liveness].into_iter().flatten() {
                pod.allowed_seconds = pod.allowed_seconds.max(probe.seconds_until_failed());
            }
        }
        pod.allowed_seconds = pod.allowed_seconds.max(pod.least_seconds);
        pod
    }

    /// A new pod cannot be Ready sooner than this after its containers have started.
    pub fn least_time(self) -> SignedDuration {
        SignedDuration::from_secs(self.least_seconds.into())
    }

    /// The longest start that the pod's author has made room for.
    pub fn allowed_time(self) -> SignedDuration {
        SignedDuration::from_secs(self.allowed_seconds.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probe(yaml: &str) -> Option<Probe> {
        Some(serde_saphyr::from_str(yaml).unwrap())
    }

    fn seconds(containers: &[ContainerProbes]) -> [i64; 2] {
        let probes = StartupProbes::of(containers.iter().copied());
        [probes.least_time().as_secs(), probes.allowed_time().as_secs()]
    }

    #[test]
    fn the_slowest_probe_of_any_container_decides() {
        let none = ContainerProbes::default();
        let delayed = ContainerProbes { readiness: probe("initialDelaySeconds: 150"), ..none };
        let patient = ContainerProbes { startup: probe("failureThreshold: 60"), ..none };
        let repeated =
            ContainerProbes { readiness: probe("{successThreshold: 5, periodSeconds: 2}"), ..none };
        assert_eq!(seconds(&[none]), [0, 0]);
        assert_eq!(seconds(&[delayed]), [150, 180]);
        assert_eq!(seconds(&[repeated]), [8, 8]);
        assert_eq!(seconds(&[delayed, patient]), [150, 600]);
    }

    #[test]
    fn a_liveness_probe_makes_room_for_a_start_and_does_not_delay_it() {
        let container =
            ContainerProbes { liveness: probe("initialDelaySeconds: 300"), ..Default::default() };
        assert_eq!(seconds(&[container]), [0, 330]);
    }
}
