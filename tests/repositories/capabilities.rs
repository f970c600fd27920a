//! What a chart learns of the cluster.

use serde_json::json;

use crate::{
    Checkout,
    fixtures::{application, found},
    harness::{objects::stream, tools},
};

const PREFERS_THE_OLD_API: &str = r#"
{{- $_ := lookup "v1" "Secret" "default" "password" }}
{{- if not (semverCompare "~1.34" .Capabilities.KubeVersion.Version) }}{{ fail "release" }}{{ end }}
apiVersion: batch/v1{{ if .Capabilities.APIVersions.Has "batch/v1beta1" }}beta1{{ end }}
kind: CronJob
metadata: {name: report}
"#;

fn with_old_chart(helm: u8) -> Checkout {
    let checkout = Checkout::with(&[tools::helm(helm)]);
    checkout.sh("/bin/rm -r *").ok();
    checkout.write("charts/old/Chart.yaml", "{apiVersion: v2, name: old, version: 1.0.0}");
    checkout.write("charts/old/templates/job.yaml", PREFERS_THE_OLD_API);
    checkout
}

#[test]
fn a_chart_sees_only_the_apis_that_the_target_serves_and_never_the_users_cluster() {
    for helm in [3, 4] {
        let checkout = with_old_chart(helm);
        let elsewhere =
            "KUBECONFIG=gone HELM_KUBECONTEXT=gone HELM_KUBEAPISERVER=http://127.0.0.1:1";
        let ran = checkout.sh(&format!("{elsewhere} upgate check . --target-version 1.34 -o json"));
        let ran = ran.ok();
        assert_eq!((ran.findings(), &ran.json()["installs"][0]["objects"]), (vec![], &json!(1)));
    }
}

/// Argo CD runs `helm template`, which says that the old version exists. The sync does fail.
#[test]
fn under_argo_cd_a_chart_sees_helms_own_list_too() {
    let checkout = with_old_chart(3);
    checkout.write("app.yaml", &stream(&[application("a", json!({"path": "charts/old"}))]));
    assert_eq!(found(&checkout, ""), ["removed-api a/report"]);
}
