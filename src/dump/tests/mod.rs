mod forms;
mod fuzz;

use std::{fs, path::Path};

use serde_json::{Value, json};

use self::forms::*;
use super::{Dump, DumpError, Opened, limits::Limits};
use crate::{
    cluster::gather::Needs,
    finding::report::{Report, Verdict},
    k8s::identity::Kind,
    testing::{audit, verdicts},
    text::with_causes,
};

fn audit_paths(limits: Limits, paths: &[&Path], dumped: &[&str]) -> Result<Report, DumpError> {
    let parts = paths.iter().map(|path| Opened::new(path)).collect::<Result<_, _>>()?;
    let dumped = Vec::from_iter(dumped.iter().map(|&name| name.into()));
    let dump = Dump::read_within(limits, parts, &dumped, &|_| {})?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    Ok(audit(&runtime.block_on(dump.snapshot(Needs::audit(None), &|_| {})).unwrap()))
}

fn audit_file(limits: Limits, bytes: &[u8], dumped: &[&str]) -> Result<Report, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    audit_paths(limits, &[file.path()], dumped).map_err(|error| with_causes(&error))
}

fn report_on(bytes: impl AsRef<[u8]>) -> Report {
    audit_file(Limits::STATED, bytes.as_ref(), &[]).unwrap()
}

fn refusal_of(bytes: impl AsRef<[u8]>) -> String {
    audit_file(Limits::STATED, bytes.as_ref(), &[]).unwrap_err()
}

fn report_without(is_left_out: impl Fn(&Value) -> bool, dumped: &[&str]) -> Report {
    let mut objects = objects();
    objects.retain(|object| !is_left_out(object));
    audit_file(Limits::STATED, list(&objects).to_string().as_bytes(), dumped).unwrap()
}

fn errors(report: &Report) -> Vec<String> {
    let errors = report.findings.iter().filter(|finding| finding.is_error());
    let mut errors = Vec::from_iter(errors.map(|error| format!("{} {}", error.rule, error.object)));
    errors.sort();
    errors
}

/// Each as `SUBJECT: REASON`.
fn blocking_gaps(report: &Report) -> Vec<String> {
    let blocking = report.unchecked.iter().filter(|gap| gap.blocks_verdict);
    blocking.map(|gap| format!("{}: {}", gap.subject, gap.reason)).collect()
}

const ERRORS: [&str; 4] = [
    "pdb-blocks-drain PodDisruptionBudget shop/web",
    "pod-cannot-return ServiceAccount shop/gone",
    "pod-cannot-start PersistentVolumeClaim shop/data",
    "volume-would-be-lost PersistentVolume disk",
];

#[test]
fn every_form_gives_the_same_findings_at_the_dumps_own_time() {
    let whole = list(&objects());
    let (json, yaml) = (as_json(&whole), as_yaml(&whole));
    let expected = report_on(&json);
    assert_eq!(errors(&expected), ERRORS);
    assert!(expected.is_complete(), "{:?}", expected.unchecked);

    let warnings = "PS C:\\> kubectl get -A\nWarning: v1 Endpoints is deprecated in v1.33+\n\
                    E0801 10:00:00.000000 7 memcache.go:287] couldn't get resource list\n";
    let singly =
        Vec::from_iter(objects().iter().map(|object| as_yaml(&list(std::slice::from_ref(object)))));
    let backslashes = rancher().into_iter().map(|(path, text)| (path.replace('/', "\\"), text));
    let forms: [(&str, Vec<u8>); 17] = [
        ("one line", whole.to_string().into()),
        ("YAML", yaml.clone().into()),
        ("flow YAML", format!("---\n{whole}").into()),
        ("gzip", gzip(json.as_bytes())),
        ("PowerShell's JSON", utf16(&format!("{warnings}{json}"))),
        ("PowerShell's YAML", utf16(&format!("{warnings}{yaml}"))),
        ("Markdown", format!("```yaml\n{yaml}```\n").into()),
        ("a warning below", format!("{json}Error from server (Forbidden): no\n").into()),
        ("appended lists", singly.join("\u{feff}").into()),
        ("documents", Vec::from_iter(objects().iter().map(as_yaml)).join("---\n").into()),
        ("cluster-info JSON", cluster_info_stream(as_json, "").into()),
        ("cluster-info YAML", cluster_info_stream(as_yaml, "---\n").into()),
        ("cluster-info folder", tar(&cluster_info_folder())),
        ("Troubleshoot", gzip(&tar(&troubleshoot()))),
        ("Rancher", zip(&rancher())),
        ("Rancher, zipped on Windows", zip(&backslashes.collect())),
        ("must-gather", xz(&tar(&must_gather()))),
    ];
    for (name, bytes) in forms {
        let report = audit_file(Limits::STATED, &bytes, &[])
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(verdicts(&report), verdicts(&expected), "{name}");
        assert_eq!(report.is_complete(), name != "must-gather", "{name}: {report:#?}");
        let audited = report.audited.unwrap();
        assert_eq!(audited.time.to_string(), "2025-08-01T10:00:00Z", "{name}");
        assert_eq!(audited.release.unwrap().to_string(), "1.33", "{name}");
    }
}

#[test]
fn a_folder_is_read_as_its_archive_is_and_another_part_fills_its_gaps() {
    let folder = tempfile::tempdir().unwrap();
    let mut files = troubleshoot();
    let services = files.remove("b/cluster-resources/apiservices.json").unwrap();
    files.insert("more.json.gz".into(), gzip(&services));
    for (path, contents) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    let [bundle, more] = ["b", "more.json.gz"].map(|name| folder.path().join(name));
    let alone = audit_paths(Limits::STATED, &[&bundle], &[]).unwrap();
    assert_eq!(errors(&alone), ERRORS);
    assert!(matches!(&blocking_gaps(&alone)[..], [gap] if gap.starts_with("apiservices: ")));
    assert!(audit_paths(Limits::STATED, &[&bundle, &more], &[]).unwrap().is_complete());
}

#[test]
fn a_kind_that_the_dump_lacks_is_a_gap_and_causes_no_error() {
    let kinds = std::collections::BTreeSet::from_iter(objects().iter().map(kind_of));
    for kind in kinds {
        let report = report_without(|object| kind_of(object) == kind, &[]);
        let name = kind.name();
        assert!(
            errors(&report).iter().all(|error| ERRORS.contains(&&**error)),
            "{name}: {report:#?}"
        );
        let resource = kind.resource();
        let is_named = report.unchecked.iter().any(|gap| gap.subject.contains(&*resource));
        assert!(is_named || kind == Kind::NODE, "{name}: {:#?}", report.unchecked);
        let is_optional = ["ConfigMap", "Plan", "Secret", "ServiceAccount"].contains(&name);
        assert_eq!(report.is_complete(), is_optional, "{name}");
    }
}

#[test]
fn a_kind_that_was_asked_for_and_has_no_objects_is_no_gap() {
    let is_budget_or_at_fault = |object: &Value| {
        object["metadata"]["namespace"] == "shop" && object["kind"] != "ServiceAccount"
    };
    let asked = ["pods", "poddisruptionbudgets"];
    assert_eq!(report_without(is_budget_or_at_fault, &asked[..1]).verdict(), Verdict::CannotTell);
    assert_eq!(report_without(is_budget_or_at_fault, &asked).verdict(), Verdict::Safe);
    let refusal = audit_file(Limits::STATED, b"", &["pdb"]).unwrap_err();
    assert!(refusal.contains("\"pdb\" is not one"), "{refusal}");
}

#[test]
fn there_is_no_verdict_without_the_pools_of_a_platform_that_is_installed() {
    let text = list(&objects()).to_string().replace("upgrade.cattle.io", "karpenter.sh");
    let text = text.replace("\"Plan\",\"plural\"", "\"NodePool\",\"plural\"");
    let gaps =
        |dumped| blocking_gaps(&audit_file(Limits::STATED, text.as_bytes(), dumped).unwrap());
    assert!(matches!(&gaps(&[])[..], [gap] if gap.starts_with("nodepools.karpenter.sh: ")));
    assert_eq!(gaps(&["nodepools.karpenter.sh"]), [""; 0]);
}

#[test]
fn an_object_is_gone_only_where_the_dump_would_have_had_it() {
    let more_errors = |kind: &str, names: &[&str], dumped: &[&str]| {
        let is_left_out = |object: &Value| {
            object["kind"] == kind && names.iter().any(|&name| object["metadata"]["name"] == name)
        };
        let mut errors = errors(&report_without(is_left_out, dumped));
        errors.retain(|error| !ERRORS.contains(&&**error));
        errors.len()
    };
    assert_eq!(more_errors("ConfigMap", &["web"], &[]), 1);
    assert_eq!(more_errors("Service", &["guard"], &[]), 2);
    assert_eq!(more_errors("Secret", &["web"], &["secrets"]), 1);
    assert_eq!(more_errors("Secret", &["web"], &[]), 0, "people prune Secrets");

    let is_pruned =
        |object: &Value| object["kind"] == "ConfigMap" && object["metadata"]["namespace"] == "shop";
    assert_eq!(errors(&report_without(is_pruned, &[])), ERRORS);
    let blanked = objects().into_iter().map(|mut object| {
        object.as_object_mut().unwrap().remove("data");
        object
    });
    assert_eq!(errors(&report_on(list(&Vec::from_iter(blanked)).to_string())), ERRORS);
}

#[test]
fn a_namespace_that_was_left_out_is_a_gap_and_its_services_are_not_gone() {
    let flat = report_without(|object| object["metadata"]["namespace"] == "guard", &[]);
    let mut files = rancher();
    files.retain(|path, _| !path.contains("/guard/"));
    for report in [flat, report_on(tar(&files))] {
        assert_eq!(errors(&report), ERRORS);
        assert_eq!(
            blocking_gaps(&report),
            ["the objects in guard: the dump leaves those namespaces out"]
        );
    }
}

#[test]
fn a_file_that_does_not_parse_is_a_gap_that_names_it() {
    const FILE: &str = "b/cluster-resources/services/guard.json";
    for (text, cause) in [
        ("{\n\"items\": [\n{\"metadata\": ?", "line 3: expected value"),
        ("items:\n- metadata: {name: a}\n- a: [\n", "line 3: invalid YAML"),
        ("<html>", "line 1: this is not kubectl's JSON or YAML"),
        ("", "it is empty"),
    ] {
        let mut files = troubleshoot();
        files.insert(FILE.into(), text.into());
        let report = report_on(tar(&files));
        assert_eq!(errors(&report), ERRORS);
        let gaps = blocking_gaps(&report);
        assert!(
            matches!(&gaps[..], [gap] if gap.starts_with(&format!("{FILE}: {cause}"))),
            "{gaps:?}"
        );
    }
    let mut files = troubleshoot();
    files.insert("b/cluster-resources/pods-errors.json".into(), br#"{"a": "forbidden"}"#.into());
    assert!(blocking_gaps(&report_on(tar(&files)))[0].contains("were not collected"));
}

#[test]
fn what_is_no_whole_dump_is_refused_with_its_cause() {
    let whole = list(&objects());
    let (json, yaml) = (as_json(&whole), as_yaml(&whole));
    let packed = gzip(&tar(&troubleshoot()));
    let other_cluster = json.replace("\"one\"", "\"two\"");
    let cases: [(Vec<u8>, &str); 10] = [
        (json[..json.len() / 2].into(), "line "),
        (yaml[..yaml.find("kind: \"List\"").unwrap()].into(), "cut short"),
        (packed[..packed.len() / 2].into(), "cut short or damaged"),
        (packed[..packed.len() - 4].into(), "cut short or damaged"),
        (zip(&rancher())[..900].into(), "cut short or damaged"),
        (utf16(&json)[2..].into(), "UTF-16 without a byte order mark"),
        ("NAMESPACE   NAME   READY\nshop   web   1/1\n".into(), "not kubectl's JSON or YAML"),
        ("{}".into(), "has no Kubernetes objects"),
        (b"\x28\xb5\x2f\xfd".into(), "packed with zstd"),
        ((json.clone() + &other_cluster).into(), "more than one cluster"),
    ];
    for (bytes, cause) in cases {
        let refusal = refusal_of(bytes);
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn a_dump_past_a_limit_is_refused() {
    let bundle = tar(&troubleshoot());
    for (limits, limit) in [
        (Limits { files: 5, ..Limits::STATED }, "5 files"),
        (Limits { archive_bytes: 9000, ..Limits::STATED }, "unpacked"),
        (Limits { text_bytes: 2000, ..Limits::STATED }, "of JSON and YAML"),
        (Limits { kept_bytes: 2000, ..Limits::STATED }, "of objects"),
    ] {
        let refusal = audit_file(limits, &bundle, &[]).unwrap_err();
        assert!(refusal.contains("past the limit") && refusal.ends_with(limit), "{refusal}");
    }
    let long_name = tar(&Files::from([("a".repeat(2 << 20), Vec::new())]));
    assert!(refusal_of(long_name).contains("a header is over 1 MiB long"));
}

#[test]
fn the_api_servers_version_goes_before_the_kubelets() {
    let release_with = |more: Value| {
        let text = format!("{more}{}", list(&objects()));
        report_on(text).audited.unwrap().release.unwrap().to_string()
    };
    assert_eq!(release_with(json!({"serverVersion": {"gitVersion": "v1.35.0"}})), "1.35");
    let container = json!({"name": "kube-apiserver", "image": "k8s.test/kube-apiserver:v1.34.1"});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]},
        "metadata": {"name": "kube-apiserver-a", "namespace": "kube-system"}});
    assert_eq!(release_with(pod), "1.34");
}

#[test]
fn an_event_is_as_recent_as_it_was_when_the_dump_was_taken() {
    let is_quoted = |time: &str| {
        let mut objects = objects();
        objects.push(json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "spec": {"replicas": 1},
            "metadata": {"name": "db", "namespace": "shop"},
        }));
        objects.push(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": "a", "namespace": "shop"},
            "involvedObject":
                {"apiVersion": "apps/v1", "kind": "StatefulSet", "namespace": "shop", "name": "db"},
            "reason": "FailedCreate", "lastTimestamp": time,
            "message": "pods \"db-0\" is forbidden: no room",
        }));
        let report = report_on(list(&objects).to_string());
        report.findings.iter().any(|finding| finding.message.contains("no room"))
    };
    assert!(is_quoted("2025-08-01T09:55:00Z") && !is_quoted("2025-08-01T09:00:00Z"));
}
