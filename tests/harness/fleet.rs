//! Kubeconfigs with several contexts, and scripts of fixes.

use std::{fs, path::Path};

use flate2::{read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use super::{
    cluster::Cluster,
    process::{Ran, run},
    repository,
};

/// Each context is a name, the cluster whose administrator it is, and the URL to reach that by.
/// It has no current context. Returns the file's path.
pub fn kubeconfig(contexts: &[(&str, &Cluster, &str)]) -> String {
    let mut entries: [Vec<Value>; 3] = Default::default();
    for (name, cluster, url) in contexts {
        let own = fs::read_to_string(cluster.path("admin.kubeconfig")).unwrap();
        let own: Value = serde_json::from_str(&own).unwrap();
        let server = json!({"server": url, "certificate-authority": cluster.path("ca.crt")});
        entries[0].push(json!({"name": name, "cluster": server}));
        entries[1].push(json!({"name": name, "user": own["users"][0]["user"]}));
        entries[2].push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    let [clusters, users, named] = entries;
    let config = json!({
        "apiVersion": "v1", "kind": "Config",
        "clusters": clusters, "users": users, "contexts": named,
    });
    contexts[0].1.write("fleet.kubeconfig", &config.to_string())
}

/// Saves a fleet in a new file of `folder`, and returns its path. Each cluster is a real one's
/// snapshot after `edit`.
pub fn saved_fleet(folder: &Path, contexts: &[&str], edit: impl Fn(&str, &mut Value)) -> String {
    let real = fs::File::open(repository("src/snapshot/format_1_later.json.gz")).unwrap();
    let mut saved: Value = serde_json::from_reader(GzDecoder::new(real)).unwrap();
    let clusters = contexts.iter().map(|&context| {
        let mut cluster = saved["audit"]["clusters"][0].clone();
        cluster["context"] = context.into();
        cluster["kubeconfig"] = "/home/me/kubeconfig".into();
        edit(context, &mut cluster["snapshot"]);
        cluster
    });
    saved["audit"] = json!({"isFleet": true, "clusters": Value::from_iter(clusters)});
    let (file, path) = tempfile::NamedTempFile::new_in(folder).unwrap().keep().unwrap();
    serde_json::to_writer(GzEncoder::new(file, Default::default()), &saved).unwrap();
    path.display().to_string()
}

impl Cluster {
    /// Runs what `-o script` printed.
    pub fn run_script(&self, script: &str) -> Ran {
        run(self.command("sh").current_dir(self.path("")).arg(self.write("fixes.sh", script)), "")
    }
}
