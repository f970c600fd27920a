//! The file of `--since`. Another cluster's would make everything look deleted, and so well.

use std::path::{Path, PathBuf};

use crate::{
    cli::outcome::CliError,
    snapshot::{
        Snapshot,
        file::{self, SavedCluster},
        inputs::Input,
    },
    text::{list, printable},
};

pub struct SavedFile {
    path: PathBuf,
    clusters: Vec<SavedCluster>,
}

fn saved_uid(cluster: &SavedCluster) -> Option<&str> {
    cluster.snapshot.as_ref().ok()?.cluster_uid()
}

impl SavedFile {
    pub fn load(path: &Path) -> Result<Self, CliError> {
        Ok(Self { path: path.into(), clusters: file::load(path)?.clusters })
    }

    /// The saved state of the cluster that `live` was read from.
    pub fn snapshot_of(
        &self,
        live: &Snapshot,
        context: Option<&str>,
    ) -> Result<&Snapshot, CliError> {
        let problem = match self.position_of(live.cluster_uid(), context) {
            Err(problem) => problem,
            Ok(position) => match &self.clusters[position].snapshot {
                Ok(snapshot) if snapshot.gaps_in(&Input::PODS).is_empty() => return Ok(snapshot),
                Ok(_) => "was saved without its pods".into(),
                Err(reason) => format!("has no snapshot of this cluster: {reason}"),
            },
        };
        Err(CliError::Input(format!("{} {}", self.path.display(), printable(&problem))))
    }

    fn position_of(&self, uid: Option<&str>, context: Option<&str>) -> Result<usize, String> {
        let has_our_uid = |cluster: &SavedCluster| uid.is_some() && saved_uid(cluster) == uid;
        if let Some(position) = self.clusters.iter().position(has_our_uid) {
            return Ok(position);
        }
        // An older file has no UID, and neither has a cluster that could not be read.
        let has_our_name = |cluster: &SavedCluster| match (cluster.context.as_deref(), context) {
            (Some(saved), Some(context)) => saved == context,
            _ => true,
        };
        let Some(position) = self.clusters.iter().position(has_our_name) else {
            let names = self.clusters.iter().filter_map(|cluster| cluster.context.as_deref());
            return Err(format!("is of the context {}; give that as --context", list(names, 10)));
        };
        match (saved_uid(&self.clusters[position]), uid) {
            (Some(saved), Some(live)) => Err(format!(
                "is of another cluster: its namespace kube-system has the UID {saved}, and this \
                 cluster's has {live}"
            )),
            _ => Ok(position),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        k8s::{identity::Kind, version::KubeVersion},
        testing::with_objects,
    };

    fn cluster(uid: Option<&str>, minor: u32) -> Snapshot {
        let namespace = json!({"metadata": {"name": "kube-system", "uid": uid}});
        let mut snapshot = with_objects(Snapshot::default(), &Kind::NAMESPACE, &[namespace]);
        snapshot.release = Some(KubeVersion(minor));
        snapshot
    }

    /// The release of the cluster that is taken from a fleet's file, or why none is.
    fn taken(uid: &str, context: &str) -> String {
        let saved = |context: &str, snapshot| SavedCluster {
            context: Some(context.into()),
            kubeconfig: None,
            snapshot: Ok(crate::testing::saved(&snapshot)),
        };
        let clusters = vec![
            saved("prod", cluster(Some("1"), 31)),
            saved("staging", cluster(Some("2"), 32)),
            saved("old", cluster(None, 33)),
        ];
        let file = SavedFile { path: "before".into(), clusters };
        match file.snapshot_of(&cluster(Some(uid), 34), Some(context)) {
            Ok(snapshot) => snapshot.release.unwrap().to_string(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_uid_decides_and_the_contexts_name_only_where_there_is_none() {
        assert_eq!(taken("2", "prod"), "1.32");
        assert_eq!(taken("1", "renamed"), "1.31");
        assert!(taken("9", "prod").starts_with("before is of another cluster"));
        assert_eq!(taken("9", "old"), "1.33");
        assert!(taken("9", "other").contains("is of the context prod, staging, old"));
    }

    #[test]
    fn a_file_of_format_1_is_still_taken() {
        let file = SavedFile::load(Path::new("src/snapshot/format_1.json.gz")).unwrap();
        let context = file.clusters[0].context.clone();
        file.snapshot_of(&cluster(Some("9"), 34), context.as_deref()).unwrap();
    }
}
