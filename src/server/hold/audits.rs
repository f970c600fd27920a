//! Whole audits of this cluster and of workload clusters. No objects are kept.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use k8s_openapi::api::core::v1::Secret;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    subject::{HeldCluster, WorkloadCluster},
    summary::AuditSummary,
};
use crate::{
    cluster::{api::Api, cache::WatchCache, gather::gather, path, typed::Typed},
    finding::report::Report,
    k8s::version::KubeVersion,
    knowledge::upgrade_path::UpgradePath,
    server::{auditor::LatestReport, standard::Standard},
    snapshot::Snapshot,
    text::printable,
};

const FIRST_ANSWER: Duration = Duration::from_secs(10);
const LONGEST_AUDIT: Duration = Duration::from_secs(180);
/// So that one huge workload cluster cannot take the gate's memory.
const MOST_ITEMS: usize = 50_000;

/// A report, or why there is none. Either may name objects.
pub type AuditResult = Result<Arc<Report>, String>;

/// `None` if the audit failed. The log says why.
pub type Demanded = Shared<BoxFuture<'static, Option<AuditSummary>>>;

/// One cluster's scheduled audit.
pub struct Scheduled {
    /// `NAMESPACE/NAME`, and empty for this cluster.
    pub name: String,
    /// Of a workload cluster's object. Unlike its name, anyone may know it.
    pub uid: String,
    pub outcome: AuditResult,
}

#[derive(Default)]
struct Record {
    uid: Option<String>,
    running: Option<KubeVersion>,
    /// Of a workload cluster, against its next release.
    next: Option<AuditResult>,
    demanded: BTreeMap<KubeVersion, AuditSummary>,
    /// Audits that have yet to begin, and that any number of writes can wait for.
    queued: BTreeMap<KubeVersion, Demanded>,
    /// Held by the one demanded audit that is under way.
    turn: Arc<tokio::sync::Mutex<()>>,
}

pub struct Audits {
    pub api: Api,
    pub cache: WatchCache,
    pub standard: Standard,
    pub interval: Duration,
    pub reads_workload_clusters: bool,
    own_latest: LatestReport,
    records: Mutex<BTreeMap<HeldCluster, Record>>,
    /// An audit holds its cluster's objects, so of the workload clusters one is audited for the
    /// schedule, and one for a write.
    scheduled_place: Semaphore,
    demanded_place: Semaphore,
}

impl Audits {
    pub fn new(
        api: &Api,
        cache: &WatchCache,
        standard: &Standard,
        own_latest: &LatestReport,
        interval: Duration,
        reads_workload_clusters: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            api: api.clone(),
            cache: cache.clone(),
            standard: standard.clone(),
            interval,
            reads_workload_clusters,
            own_latest: own_latest.clone(),
            records: Mutex::default(),
            scheduled_place: Semaphore::new(1),
            demanded_place: Semaphore::new(1),
        })
    }

    fn records(&self) -> MutexGuard<'_, BTreeMap<HeldCluster, Record>> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update<T>(&self, subject: &HeldCluster, update: impl FnOnce(&mut Record) -> T) -> T {
        update(self.records().entry(subject.clone()).or_default())
    }

    pub fn forget_all_but(&self, existing: &BTreeMap<HeldCluster, String>) {
        self.records()
            .retain(|cluster, _| *cluster == HeldCluster::This || existing.contains_key(cluster));
    }

    pub fn scheduled(&self) -> Vec<Scheduled> {
        let this_cluster = self.own_latest.borrow().clone().map(|report| Scheduled {
            name: String::new(),
            uid: String::new(),
            outcome: Ok(report),
        });
        let records = self.records();
        let workloads = records.iter().filter_map(|(subject, record)| {
            let HeldCluster::Workload(cluster) = subject else { return None };
            let (uid, outcome) = record.uid.clone().zip(record.next.clone())?;
            Some(Scheduled { name: cluster.label(), uid, outcome })
        });
        this_cluster.into_iter().chain(workloads).collect()
    }

    fn scheduled_summary(
        &self,
        subject: &HeldCluster,
        target: KubeVersion,
    ) -> Option<AuditSummary> {
        let report = match subject {
            HeldCluster::This => self.own_latest.borrow().clone(),
            HeldCluster::Workload(_) => self.records().get(subject)?.next.clone()?.ok(),
        }?;
        (report.audited.as_ref()?.target == Some(target)).then(|| AuditSummary::of(&report))
    }

    /// What is known without asking the cluster, however old.
    pub fn latest(&self, subject: &HeldCluster, target: KubeVersion) -> Option<AuditSummary> {
        let scheduled = self.scheduled_summary(subject, target);
        let records = self.records();
        AuditSummary::latest(
            scheduled,
            records.get(subject).and_then(|record| record.demanded.get(&target)),
        )
    }

    /// The release that it ran when it last answered.
    pub fn last_running(&self, subject: &HeldCluster) -> Option<KubeVersion> {
        match subject {
            HeldCluster::This => self.cache.read(|state| state.snapshot.release),
            HeldCluster::Workload(_) => self.records().get(subject)?.running,
        }
    }

    pub async fn running(&self, subject: &HeldCluster, api: &Api) -> Result<KubeVersion, String> {
        let (running, _) = api.with_timeout(FIRST_ANSWER).version().await.map_err(|error| {
            // A kubeconfig can name any server, so what that one says is not passed on.
            error.status().map_or(error.to_string(), |code| format!("GET /version answered {code}"))
        })?;
        self.update(subject, |record| record.running = Some(running));
        Ok(running)
    }

    pub async fn connect(&self, subject: &HeldCluster) -> Result<Api, String> {
        let HeldCluster::Workload(cluster) = subject else { return Ok(self.api.clone()) };
        if !self.reads_workload_clusters {
            return Err("the chart's workloadClusters is off".into());
        }
        let WorkloadCluster { namespace, secret: name, key, .. } = cluster;
        let place = printable(&format!("Secret {namespace}/{name}")).into_owned();
        let secrets = Typed::<Secret>::at(&self.api, path::collection("v1", "secrets", namespace));
        let secret = secrets.get(name).await.map_err(|error| error.to_string())?;
        let secret = secret.ok_or_else(|| format!("there is no {place} with its kubeconfig"))?;
        let text = secret.data.unwrap_or_default().remove(key);
        let text = text.and_then(|text| String::from_utf8(text.0).ok());
        let text = text.ok_or_else(|| format!("{place} has no text under the key {key:?}"))?;
        let api = Api::from_kubeconfig_text(&text, self.api.timeout).await;
        Ok(api.map_err(|error| format!("{place}: {error}"))?.with_most_items(MOST_ITEMS))
    }

    /// Audits a workload cluster against its next release.
    pub async fn audit_scheduled(&self, subject: &HeldCluster, uid: String) {
        let audit = async {
            let api = self.connect(subject).await?;
            // One that does not answer takes no place.
            self.running(subject, &api).await?;
            let _place = self.scheduled_place.acquire().await;
            self.audit(subject, &api, None).await
        };
        let outcome = audit.await;
        if let Err(error) = &outcome {
            tracing::warn!(error, "cannot audit {subject}");
        }
        self.update(subject, |record| {
            record.uid = Some(uid);
            record.next = Some(outcome);
        });
    }

    /// An audit that begins after this call, whether or not anyone goes on waiting for it.
    pub fn demand(
        self: &Arc<Self>,
        subject: &HeldCluster,
        api: &Api,
        target: KubeVersion,
    ) -> Demanded {
        self.update(subject, |record| {
            let audits = self.clone();
            let subject = subject.clone();
            let api = api.clone();
            let turn = record.turn.clone();
            let audit = async move {
                let _turn = turn.lock().await;
                let outcome = audits.audit_demanded(&subject, &api, target).await;
                outcome.inspect_err(|error| tracing::warn!(error, "cannot audit {subject}")).ok()
            };
            let queued = record.queued.entry(target).or_insert_with(|| {
                tokio::spawn(audit).map(|outcome| outcome.ok().flatten()).boxed().shared()
            });
            queued.clone()
        })
    }

    async fn audit_demanded(
        &self,
        subject: &HeldCluster,
        api: &Api,
        target: KubeVersion,
    ) -> Result<AuditSummary, String> {
        let place = match subject {
            HeldCluster::This => Ok(None),
            HeldCluster::Workload(_) => match self.running(subject, api).await {
                Ok(_) => Ok(self.demanded_place.acquire().await.ok()),
                Err(error) => Err(error),
            },
        };
        self.update(subject, |record| record.queued.remove(&target));
        let _place = place?;
        let scheduled = self.scheduled_summary(subject, target).unwrap_or_default();
        let report = self.audit(subject, api, Some(target)).await?;
        let mut summary = AuditSummary::of(&report).after(self.latest(subject, target).as_ref());
        summary.supersedes = scheduled.errors.into_keys().collect();
        self.update(subject, |record| {
            // For a workload cluster's next release, this is newer than the scheduled report.
            if UpgradePath::audited(record.running, None).target == Some(target) {
                record.next = record.uid.is_some().then_some(Ok(report));
            }
            record.demanded.insert(target, summary.clone());
        });
        Ok(summary)
    }

    async fn audit(
        &self,
        subject: &HeldCluster,
        api: &Api,
        target: Option<KubeVersion>,
    ) -> AuditResult {
        // What the gate already has spares it an unchanged OpenAPI document, and a second copy of
        // each object.
        let known = match subject {
            HeldCluster::This => self.cache.snapshot(),
            HeldCluster::Workload(_) => Snapshot::default(),
        };
        let standard = self.standard.with_target(target);
        let needs = standard.needs();
        let snapshot = timeout(LONGEST_AUDIT, gather(api, &needs, &|_| {}, known)).await;
        let snapshot = snapshot.map_err(|_| format!("the audit took over {LONGEST_AUDIT:?}"))?;
        standard.audit(snapshot.map_err(|error| error.to_string())?).await.map(Arc::new)
    }
}
