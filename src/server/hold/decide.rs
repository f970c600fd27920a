//! What the state of a cluster says about one trigger.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    audits::Audits,
    subject::HeldCluster,
    summary::AuditSummary,
    triggers::Trigger,
    version::{VersionChange, WantedVersion},
};
use crate::{
    cluster::{api::Api, list, path},
    k8s::{identity::Kind, node::Node, object::Object, version::KubeVersion},
    text::list,
};

/// Within the webhook's 10 s.
const DEADLINE: Duration = Duration::from_secs(8);
/// The part of that for finding out whether the write is an upgrade at all.
const FIRST_LOOK: Duration = Duration::from_secs(3);
/// A verdict without errors stands in for a new one for this long.
const RECENT: SignedDuration = SignedDuration::from_mins(15);

#[derive(Debug)]
pub enum Decision {
    /// A rollback, or the rest of an upgrade.
    Free,
    /// It is no upgrade, as far as the write alone tells, and the cluster tells nothing.
    Unasked(NoVerdict),
    /// A patch release, which is never held.
    Patch(Result<HoldVerdict, NoVerdict>),
    /// The target is `None` if it is not known.
    Upgrade(Option<KubeVersion>, Result<HoldVerdict, NoVerdict>),
}

/// An audit that found errors, or was complete.
#[derive(Debug)]
pub struct HoldVerdict {
    pub summary: AuditSummary,
    /// `None` if it began after the write arrived.
    pub age: Option<SignedDuration>,
}

/// Why there is no verdict.
#[derive(Clone, Debug)]
pub enum NoVerdict {
    StillRunning,
    Unreachable,
    WorkloadClustersOff,
    UnreadableVersion(String),
    UnknownRelease,
    ReleaseBeforeTables,
    LeftOut(String),
}

pub async fn decide(audits: &Arc<Audits>, trigger: &Trigger) -> Decision {
    let deadline = Instant::now() + DEADLINE;
    if let WantedVersion::Unreadable(text) = &trigger.wanted {
        return Decision::Upgrade(None, Err(NoVerdict::UnreadableVersion(text.clone())));
    }
    let subject = &trigger.subject;
    let to = trigger.wanted.release();
    let api = connect(audits, subject, deadline).await;
    let (running, nodes) = match &api {
        Ok(api) => tokio::join!(
            async { timeout(FIRST_LOOK, audits.running(subject, api)).await.ok()?.ok() },
            async { timeout(FIRST_LOOK, control_plane(api)).await.ok()? },
        ),
        Err(_) => (None, None),
    };
    let verdict = |target| verdict(audits, subject, api.as_ref(), target, deadline);
    let Some(running) = running.or_else(|| audits.last_running(subject)) else {
        // The gate has never reached that cluster, so only the write can show an upgrade.
        let doubt = api.as_ref().err().cloned().unwrap_or(NoVerdict::Unreachable);
        return match (trigger.before.as_ref().and_then(KubeVersion::of), to) {
            (Some(before), Some(to)) if to <= before => Decision::Unasked(doubt),
            (_, Some(to)) => Decision::Upgrade(Some(to), verdict(to).await),
            (_, None) => Decision::Upgrade(None, Err(doubt)),
        };
    };
    let has_begun = |target: KubeVersion| {
        nodes.iter().flatten().any(|node| {
            let Some(kubelet) = node.kubelet() else { return false };
            // kubeadm names no release. It upgrades the API server first, and may be run again to
            // finish.
            let kubeadm_has_begun = to.is_none() && node.is_ready && kubelet < running;
            kubelet >= target || kubeadm_has_begun
        })
    };
    match VersionChange::of(trigger.before.as_ref(), trigger.wanted.version().as_ref(), running) {
        VersionChange::Free => Decision::Free,
        VersionChange::Patch => Decision::Patch(verdict(running).await),
        VersionChange::Upgrade(target) if has_begun(target) => Decision::Free,
        VersionChange::Upgrade(target) => Decision::Upgrade(Some(target), verdict(target).await),
    }
}

async fn connect(
    audits: &Audits,
    subject: &HeldCluster,
    deadline: Instant,
) -> Result<Api, NoVerdict> {
    if *subject != HeldCluster::This && !audits.reads_workload_clusters {
        return Err(NoVerdict::WorkloadClustersOff);
    }
    let connected = timeout_at(deadline - FIRST_LOOK, audits.connect(subject)).await;
    connected.map_err(|_| NoVerdict::Unreachable)?.map_err(|error| {
        tracing::warn!(error, "cannot reach {subject}");
        NoVerdict::Unreachable
    })
}

/// With several API servers, the one that answers may be the last to be upgraded.
async fn control_plane(api: &Api) -> Option<Vec<Node>> {
    let nodes = path::collection("v1", "nodes", "");
    let nodes = path::with_query(&nodes, "labelSelector", "node-role.kubernetes.io/control-plane");
    let add = |nodes: &mut Vec<Node>, json: &str| {
        let object = Object::from_json(&Kind::NODE, json).map_err(|error| error.to_string())?;
        nodes.extend(object.body().cloned());
        Ok(())
    };
    list::fold(api, &nodes, Vec::new(), add).await.ok().map(|listed| listed.state)
}

/// A new audit's if it ends in time. Otherwise earlier errors stand, and a recent safe verdict does
/// if the new audit is only slow.
async fn verdict(
    audits: &Arc<Audits>,
    subject: &HeldCluster,
    api: Result<&Api, &NoVerdict>,
    target: KubeVersion,
    deadline: Instant,
) -> Result<HoldVerdict, NoVerdict> {
    if KubeVersion::known().all(|known| known < target) {
        return Err(NoVerdict::UnknownRelease);
    }
    let doubt = match api {
        Ok(api) => match timeout_at(deadline, audits.demand(subject, api, target)).await {
            Ok(Some(summary)) => return conclusive(summary, target, None),
            Ok(None) => NoVerdict::Unreachable,
            Err(_) => NoVerdict::StillRunning,
        },
        Err(doubt) => doubt.clone(),
    };
    let earlier = audits.latest(subject, target).ok_or(doubt.clone())?;
    let age = Timestamp::now().duration_since(earlier.begun_at);
    let stands_in =
        matches!(doubt, NoVerdict::StillRunning) && age <= RECENT && earlier.is_complete();
    if stands_in || !earlier.errors.is_empty() {
        conclusive(earlier, target, Some(age))
    } else {
        Err(doubt)
    }
}

fn conclusive(
    summary: AuditSummary,
    target: KubeVersion,
    age: Option<SignedDuration>,
) -> Result<HoldVerdict, NoVerdict> {
    if summary.errors.is_empty() && !summary.is_complete() {
        if KubeVersion::known().all(|known| target < known) {
            return Err(NoVerdict::ReleaseBeforeTables);
        }
        let missing = summary.missing.iter().map(String::as_str);
        return Err(NoVerdict::LeftOut(list(missing.chain(summary.skipped.iter().copied()), 4)));
    }
    Ok(HoldVerdict { summary, age })
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;
    use crate::{
        cluster::mock::{MockServer, Reply},
        k8s::version::Version,
        server::testing::start,
    };

    const SLOW: Reply = Reply::Late(Duration::from_secs(40));

    /// The number of errors that hold an upgrade to this minor release.
    async fn errors(audits: &Arc<Audits>, minor: u64) -> Result<usize, NoVerdict> {
        let wanted = WantedVersion::Version(Version::new(1, minor, 0));
        match decide(audits, &Trigger { subject: HeldCluster::This, before: None, wanted }).await {
            Decision::Upgrade(_, verdict) => verdict.map(|verdict| verdict.summary.errors.len()),
            other => panic!("{other:?}"),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn errors_stand_whatever_befalls_the_new_audit() {
        let server = MockServer::default();
        server.put_budget(0);
        let (_, audits) = start(&server).await;
        for (path, reply) in [
            ("/version", Reply::Status(503)),
            ("/apis/policy", Reply::Status(500)),
            ("/api/v1/pods", SLOW),
        ] {
            server.on(path, reply);
            let all = join_all((0..12).map(|_| errors(&audits, 34))).await;
            assert!(all.iter().all(|errors| matches!(errors, Ok(1))), "{path}: {all:?}");
        }
        assert_eq!(server.requests("/pods?").len(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn after_a_slow_audit_a_fix_or_a_new_target_counts_at_the_second_try() {
        let server = MockServer::default();
        server.put_budget(0);
        let (_, audits) = start(&server).await;
        server.on("/api/v1/pods", SLOW);
        server.put_budget(1);
        assert!(matches!(errors(&audits, 34).await, Ok(1)));
        assert!(matches!(errors(&audits, 35).await, Err(NoVerdict::StillRunning)));
        sleep(Duration::from_secs(90)).await;
        assert!(matches!([errors(&audits, 34).await, errors(&audits, 35).await], [Ok(0), Ok(0)]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failing_audit_is_no_verdict_and_one_failed_request_is_no_failure() {
        let server = MockServer::default();
        let (_, audits) = start(&server).await;
        server.on("/apis/policy", Reply::Status(500));
        assert!(matches!(errors(&audits, 34).await, Err(NoVerdict::LeftOut(_))));
        for reply in [Reply::Status(502), Reply::Throttle(0), Reply::Cut] {
            for room in [0, 1] {
                server.put_budget(room);
                server.on_each_first(reply);
                assert_eq!(errors(&audits, 34).await.unwrap(), 1 - room as usize, "{reply:?}");
            }
        }
    }
}
