//! What upgate takes from the API server's `/metrics` page, all in one pass.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    cluster::{
        api::{Api, ApiError},
        body,
        metrics::{Sample, samples},
        reader::Reader,
    },
    snapshot::{
        counters::{ConversionCounters, PodSecurityActivity, ServerCounters},
        releases::{DeprecatedRequests, RequestedApi},
    },
};

const DEPRECATED_REQUESTS: &str = "apiserver_requested_deprecated_apis";
const START_TIME: &str = "process_start_time_seconds";
const SECURITY_EVALUATIONS: &str = "pod_security_evaluations_total";
const SECURITY_EXEMPTIONS: &str = "pod_security_exemptions_total";
const CONVERSIONS: &str = "apiserver_crd_conversion_webhook_duration_seconds_count";
const FAILED_READS: &str = "apiserver_storage_decode_errors_total";

const METRICS: [&str; 6] = [
    DEPRECATED_REQUESTS,
    START_TIME,
    SECURITY_EVALUATIONS,
    SECURITY_EXEMPTIONS,
    CONVERSIONS,
    FAILED_READS,
];

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let page = MetricsPage::fetch(reader.api).await?;
    reader.found.observe(page.deprecated_requests());
    reader.found.observe(page.counters());
    Ok(())
}

/// The samples of those metrics that upgate reads.
pub struct MetricsPage(Vec<Sample>);

impl MetricsPage {
    pub async fn fetch(api: &Api) -> Result<Self, ApiError> {
        let pick = |response| body::stream(response, |page| samples(page, &METRICS));
        api.get("/metrics").compressed().run(pick).await.map(Self)
    }

    fn all(&self, metric: &str) -> impl Iterator<Item = &Sample> {
        self.0.iter().filter(move |sample| sample.metric == metric)
    }

    fn above_zero(&self, metric: &str) -> impl Iterator<Item = &Sample> {
        self.all(metric).filter(|sample| sample.value > 0.0)
    }

    fn deprecated_requests(&self) -> DeprecatedRequests {
        let apis = self.above_zero(DEPRECATED_REQUESTS).map(|sample| RequestedApi {
            group: sample.label("group").into(),
            version: sample.label("version").into(),
            resource: sample.label("resource").into(),
        });
        DeprecatedRequests(apis.collect())
    }

    pub fn counters(&self) -> ServerCounters {
        let start = self.all(START_TIME).next();
        ServerCounters {
            server_started_at: start
                .and_then(|time| Timestamp::from_second(time.value as i64).ok()),
            pod_security: self.pod_security(),
            conversions: self.conversions(),
        }
    }

    fn pod_security(&self) -> PodSecurityActivity {
        if self.above_zero(SECURITY_EXEMPTIONS).next().is_some() {
            PodSecurityActivity::HasExempted
        } else if self.all(SECURITY_EVALUATIONS).next().is_some() {
            // The plugin publishes this counter from its start, before it has seen any pod.
            PodSecurityActivity::ExemptsNothing
        } else {
            PodSecurityActivity::Unknown
        }
    }

    fn conversions(&self) -> BTreeMap<String, ConversionCounters> {
        let mut by_crd: BTreeMap<String, ConversionCounters> = BTreeMap::new();
        for sample in self.above_zero(CONVERSIONS) {
            if sample.label("succeeded") == "false" {
                let counters = by_crd.entry(sample.label("crd_name").into()).or_default();
                let version = sample.label("from_version").into();
                *counters.failed_conversions.entry(version).or_default() += sample.value as u64;
            }
        }
        for sample in self.above_zero(FAILED_READS) {
            // From 1.34 the group is a label of its own. Before that it is part of the resource.
            let crd = match sample.label("group") {
                "" => sample.label("resource").to_owned(),
                group => format!("{}.{group}", sample.label("resource")),
            };
            if let Some(counters) = by_crd.get_mut(&crd) {
                counters.failed_reads += sample.value as u64;
            }
        }
        by_crd
    }
}
