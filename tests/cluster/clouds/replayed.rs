//! Shell scripts in place of `gcloud` and `az`, which replay answers. upgate's PATH has nothing
//! else, so no real program can be reached.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::{add_node, cloud_gaps, roll_of};
use crate::harness::{
    cluster::Cluster,
    nodes::Nodes,
    process::{Ran, run, upgate_binary},
    repository,
};

const GKE: &str = "gke_retail-1_us-west1_shop";

struct Clouds(Cluster);

impl Clouds {
    /// One cluster has a node of each cloud, and a context for each.
    fn start() -> Self {
        let clouds = Self(Nodes::cluster());
        let cluster = &clouds.0;
        fs::create_dir(cluster.path("bin")).unwrap();
        add_node(cluster, "g", json!({"cloud.google.com/gke-nodepool": "gpu"}), json!({}));
        let provider_id = "azure:///subscriptions/of-the-node/resourceGroups/nodes";
        let labels = json!({"kubernetes.azure.com/agentpool": "windows"});
        add_node(cluster, "a", labels, json!({"providerID": provider_id}));

        let credential = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
            "status": {"token": cluster.admin_token},
        });
        clouds.install("gke-gcloud-auth-plugin", &format!("echo '{credential}'"));
        clouds.replay("gcloud", "192.0.2.7");
        clouds.replay("az", "shop.privatelink.eastus.aks.example");

        let plugin = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "command": "gke-gcloud-auth-plugin",
            "env": [{"name": "CLOUDSDK_ACTIVE_CONFIG_NAME", "value": "retail"}],
        });
        let server =
            json!({"server": cluster.url(), "certificate-authority": cluster.path("ca.crt")});
        let kubeconfig = json!({
            "clusters": [{"name": GKE, "cluster": server}, {"name": "shop", "cluster": server}],
            "users": [
                {"name": GKE, "user": {"exec": plugin}},
                {"name": "clusterUser_rg_shop", "user": {"token": cluster.admin_token}},
            ],
            "contexts": [
                {"name": "gke", "context": {"cluster": GKE, "user": GKE}},
                {"name": "aks", "context": {"cluster": "shop", "user": "clusterUser_rg_shop"}},
            ],
        });
        cluster.write("clouds.kubeconfig", &kubeconfig.to_string());
        clouds
    }

    fn install(&self, program: &str, script: &str) {
        let path = self.0.write(&format!("bin/{program}"), &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The answers are the unit tests', with this cluster's address in place of `endpoint`.
    fn replay(&self, program: &str, endpoint: &str) {
        let file = repository(&format!("src/cluster/cloud/tests/answers/{program}.json"));
        let answers = fs::read_to_string(file).unwrap().replace(endpoint, &self.0.address(1));
        let answers: Value = serde_json::from_str(&answers).unwrap();
        let log = self.0.path("calls.log");
        let mut script = format!(
            "echo \"[$CLOUDSDK_ACTIVE_CONFIG_NAME] {program} $*\" >>{}\ncase $* in\n",
            log.display()
        );
        for (words, answer) in answers.as_object().unwrap() {
            script += &format!("'{words}'*) echo '{answer}' ;;\n");
        }
        self.install(program, &(script + "esac"));
    }

    fn upgate(&self, args: &[&str]) -> Ran {
        let mut command = self.0.command(upgate_binary());
        command.env("PATH", self.0.path("bin")).env("KUBECONFIG", self.0.path("clouds.kubeconfig"));
        run(command.env_remove("CLOUDSDK_ACTIVE_CONFIG_NAME").args(args).args(["-o", "json"]), "")
    }

    /// Since this was last asked.
    fn calls(&self) -> Vec<String> {
        let log = fs::read_to_string(self.0.path("calls.log")).unwrap_or_default();
        self.0.write("calls.log", "");
        log.lines().map(Into::into).collect()
    }
}

fn each_context_asks_its_own_cloud_and_the_answers_are_saved(clouds: &Clouds) {
    let saved = clouds.0.path("fleet.json.gz").display().to_string();
    let live = clouds.upgate(&["audit", "--contexts", "*", "--save", &saved]).json();
    let [gke, aks] = &live["clusters"].as_array().unwrap()[..] else { panic!("{live:#}") };
    assert_eq!([cloud_gaps(gke), cloud_gaps(aks)].concat(), [""; 0]);
    assert!(roll_of(gke, "gpu")["reason"].as_str().unwrap().contains("gcloud"), "{gke:#}");
    assert_eq!([&roll_of(gke, "gpu")["surge"], &roll_of(aks, "gpu")["surge"]], [0, 1]);
    assert!(aks["findings"].to_string().contains("The quota is used up."), "{aks:#}");

    let calls = clouds.calls();
    let is_rightly_signed_in = |call: &String| {
        call.starts_with("[retail] gcloud ")
            || (call.starts_with("[] az ") && call.ends_with("--subscription=of-the-node"))
    };
    assert!(calls.len() == 5 && calls.iter().all(is_rightly_signed_in), "{calls:#?}");

    let again = clouds.upgate(&["audit", "--from", &saved]).json();
    for field in ["rollout", "findings", "support"] {
        assert_eq!(again["clusters"][1][field], aks[field]);
    }
    assert_eq!(clouds.calls(), [""; 0]);
}

fn only_audit_and_status_ask_and_neither_when_told_not_to(clouds: &Clouds) {
    clouds.upgate(&["status", "--context", "gke"]).json();
    assert_eq!(clouds.calls().len(), 1);

    for command in ["audit", "status"] {
        let report = clouds.upgate(&[command, "--context", "gke", "--skip-cloud"]).json();
        assert_eq!(cloud_gaps(&report), ["drop --skip-cloud"]);
    }
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: shut}, \
                  spec: {maxUnavailable: 0, selector: {}}}";
    let manifest = clouds.0.write("budget.yaml", budget);
    clouds.upgate(&["check", "--cluster", "--context", "gke", &manifest]).json();
    assert_eq!(clouds.calls(), [""; 0]);
}

fn a_program_that_hangs_or_is_missing_leaves_the_verdict_to_the_rest(clouds: &Clouds) {
    clouds.install("gcloud", "/bin/sleep 600");
    let hung = clouds.upgate(&["status", "--context", "gke", "--request-timeout", "3s"]).json();
    assert!(cloud_gaps(&hung)[0].contains("did not answer within 3s"), "{hung:#}");

    fs::remove_file(clouds.0.path("bin/gcloud")).unwrap();
    let missing = clouds.upgate(&["audit", "--context", "gke"]).ok().json();
    assert!(cloud_gaps(&missing)[0].ends_with("gcloud is not installed"), "{missing:#}");
}

#[test]
fn a_clouds_answers_reach_the_report() {
    let clouds = Clouds::start();
    each_context_asks_its_own_cloud_and_the_answers_are_saved(&clouds);
    only_audit_and_status_ask_and_neither_when_told_not_to(&clouds);
    a_program_that_hangs_or_is_missing_leaves_the_verdict_to_the_rest(&clouds);
}
