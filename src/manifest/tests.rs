use serde_json::json;

use super::{
    Manifests,
    reader::{self, Contents, Manifest},
    stream,
};
use crate::{
    config::Config,
    k8s::identity::Kind,
    snapshot::Snapshot,
    testing::{for_all, mutations_of},
    verdict::Judge,
};

const SAMPLE: &str = r#"# A chart's output.
---
# Source: nothing but a comment
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: &labels {app: web}, annotations: }
  spec:
    replicas: 010
    template:
      metadata:
        labels:
          <<: *labels
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec: {minAvailable: 8, selector: {matchLabels: *labels}}
--- # the second half
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: nodes.example.com
webhooks:
- name: quiet.example.com
  rules:
- clientConfig: {service: {namespace: a, name: b}}
  name: "nodes.example.com"
  namespaceSelector: null
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}]
...
"#;

fn read(bytes: &[u8]) -> Result<Manifests, String> {
    let mut manifests = Manifests::new("shop");
    manifests.read("in.yaml", bytes).map_err(|error| error.to_string())?;
    Ok(manifests)
}

fn places(bytes: &[u8]) -> Vec<(&'static str, usize)> {
    let report = read(bytes).unwrap().check(&Judge::new(&Config::default()), &Snapshot::default());
    report
        .findings
        .iter()
        .map(|finding| (finding.rule, finding.source.as_ref().unwrap().line))
        .collect()
}

#[test]
fn every_way_of_saving_gives_the_same_findings_on_the_same_lines() {
    let with_bom = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    for saved in [
        SAMPLE.as_bytes().to_vec(),
        SAMPLE.trim_end().as_bytes().to_vec(),
        SAMPLE.replace('\n', "\r").into_bytes(),
        SAMPLE.replace('\n', "  \n").into_bytes(),
        SAMPLE.replace('"', "'").into_bytes(),
        SAMPLE.replace("010", "8.0").into_bytes(),
        SAMPLE.replace("\n--- #", "\n\u{feff}--- #").into_bytes(),
        SAMPLE.replace("# A chart's output.", "%YAML 1.1").into_bytes(),
        with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        with_bom.clone().into_bytes(),
    ] {
        assert_eq!(
            places(&saved),
            [("webhook-blocks-control-plane", 30), ("pdb-blocks-drain", 20)]
        );
    }
}

#[test]
fn json_lists_and_streams_are_read_with_their_lines() {
    let item = json!({
        "metadata": {"name": "v1.apps"},
        "spec": {"group": "apps", "version": "v1", "service": {"namespace": "a", "name": "a"}},
    });
    let typed_list = format!(
        "{{\"apiVersion\": \"apiregistration.k8s.io/v1\",\n\"items\": [\n\t{item}],\n\"kind\": \
         \"APIServiceList\"}}"
    );
    assert_eq!(places(typed_list.as_bytes()), [("apiservice-takeover", 3)]);
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}});
    assert_eq!(
        places(format!("{namespace}\n{typed_list}").as_bytes()),
        [("apiservice-takeover", 4)]
    );
}

#[test]
fn another_groups_kind_of_the_same_name_has_no_body() {
    let knative = read(
        b"apiVersion: serving.knative.dev/v1\nkind: Service\n\
        metadata: {name: a}\nspec: {selector: 1}",
    )
    .unwrap();
    let (snapshot, kind) =
        (knative.into_snapshot(), Kind::new("serving.knative.dev/v1", "Service"));
    assert!(snapshot.all(&kind).next().unwrap().service().is_none());
}

#[test]
fn an_error_names_its_line_and_cause() {
    let after_two_lines = |text: &[u8]| read(&[b"a: 1\n---\n", text].concat()).err().unwrap();
    let header = "apiVersion: policy/v1\nkind: PodDisruptionBudget\n";
    for (text, expected) in [
        (b"a: b\n c: d\n".to_vec(), "in.yaml:4: invalid YAML"),
        (b"a: *nowhere\n".to_vec(), "in.yaml:3: invalid YAML"),
        (b"a: b\nc: caf\xe9\n".to_vec(), "in.yaml:4: stream did not contain valid UTF-8"),
        ("a:\u{a0}b\nc: d\n".into(), "line 3 has a no-break space"),
        (b"apiVersion: v1\nkind: Pod.\nmetadata: {}".to_vec(), "\"Pod.\" cannot be a kind"),
        (b"a\0:\0".to_vec(), "in.yaml:3: invalid YAML"),
        (b"Error from a command\n".to_vec(), "in.yaml:3: this is not a Kubernetes object"),
        (b"apiVersion: v1\nmetadata: {name: a}\n".to_vec(), "in.yaml:3: the object has no kind"),
        (
            b"apiVersion: apiregistration.k8s.io/v1\nkind: ApiService\n".to_vec(),
            "in.yaml:3: there is no kind ApiService; write APIService",
        ),
        (
            format!("{header}metadata: {{}}\nspec: {{}}").into_bytes(),
            "in.yaml:3: invalid PodDisruptionBudget: metadata.name is missing",
        ),
        (
            format!("{header}metadata: {{name: a}}\nspec: {{minAvailable: half}}").into_bytes(),
            "spec.minAvailable: \"half\" is neither",
        ),
        (
            format!("{{{{- if .Values.on }}}}\n{header}").into_bytes(),
            "in.yaml:3: this is an unrendered Helm template",
        ),
        (
            format!("{header}metadata:\n  name: {{{{ $name }}}}\n").into_bytes(),
            "in.yaml:6: this is an unrendered Helm template",
        ),
        (
            format!("{header}metadata: {{name: '{{{{ $name }}}}'}}\nspec: {{}}").into_bytes(),
            "unrendered Helm template",
        ),
    ] {
        let error = after_two_lines(&text);
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(
        read(
            b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n\
            data: {alert: '{{ .Labels.pod }}'}"
        )
        .unwrap()
        .seen,
        1
    );
}

#[test]
fn bombs_are_refused_and_large_honest_input_is_not() {
    let laughs = (1..40).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    let lists = r#"{"kind": "List", "items": ["#.repeat(5000) + &"]}".repeat(5000);
    for (bomb, limit) in [
        (laughs, "its aliases expand past the limit of 1000000 values"),
        (format!("a: {}", "[".repeat(100_000)), "nests deeper than the limit of 250 levels"),
        (format!("a:\n{}", "- ".repeat(100_000)), "nests deeper than the limit of 250 levels"),
        (format!("a: &a 1\nb:\n{}", "- *a\n".repeat(50_001)), "the limit of 50000 anchors"),
        (lists, "lists nest deeper than the limit of 8 levels"),
    ] {
        let error = read(bomb.as_bytes()).err().unwrap();
        assert!(error.contains(limit), "{error}");
    }
    let object = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    assert_eq!(read(format!("---\n{object}").repeat(3000).as_bytes()).unwrap().seen, 3000);
    assert_eq!(
        read(format!("{object}a: {}{}", "[".repeat(200), "]".repeat(200)).as_bytes()).unwrap().seen,
        1
    );
}

#[test]
fn a_damaged_manifest_is_judged_or_refused_with_a_line_of_it() {
    let config = Config::default();
    for_all(mutations_of(SAMPLE), |bytes| match read(&bytes) {
        Ok(manifests) => {
            let report = manifests.check(&Judge::new(&config), &Snapshot::default());
            for finding in report.findings {
                let text = format!("{finding}{}", finding.source.as_ref().unwrap().snippet);
                assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
            }
        }
        Err(error) => {
            let line: usize = error.split(':').nth(1).unwrap().parse().unwrap();
            assert!(
                line <= bytes.iter().filter(|byte| b"\r\n".contains(byte)).count() + 2,
                "{error}"
            );
        }
    });
}

#[test]
fn other_programs_files_in_a_folder_are_passed_over() {
    for other in [
        "items: {a: 1}",
        "items: 3\nkind: Deployment\nmetadata: {labels: {}}",
        "kind: {a: 1}\nwebhooks: true\nname: [a]",
        "apiVersion: 1\ndatasources: []",
        "- apiVersion: v1\n  op: add",
        r#"{"items": {"type": "string"}, "kind": 1}"#,
        "42",
    ] {
        let mut manifests = Manifests::new("shop");
        stream::read(other.as_bytes(), "values.yaml", Contents::Anything, &mut manifests).unwrap();
        assert_eq!(manifests.seen, 0, "{other}");
    }
}

#[test]
fn another_programs_template_in_a_string_does_not_hide_a_syntax_error() {
    for annotation in ["'{{- with secret }}'", "|\n      {{- with secret .Values.a }}\n      b"] {
        let text =
            format!("metadata:\n  annotations:\n    a: {annotation}\nspec:\n  a: b\n   c: d");
        let error = read(text.as_bytes()).err().unwrap();
        let expected = format!("in.yaml:{}: invalid YAML", text.lines().count());
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn a_deep_schema_is_read_beside_a_null() {
    let schema = r#"{"properties": {"a": "#.repeat(70) + "{}" + &"}}".repeat(70);
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "as.example.com", "annotations": null},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"plural": "as", "kind": "A"},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": "?"}}
            ],
        },
    });
    assert_eq!(read(crd.to_string().replace("\"?\"", &schema).as_bytes()).unwrap().seen, 1);
}

#[test]
fn each_webhook_has_the_line_of_its_name_in_either_format() {
    let json = "{\"kind\": \"List\", \"items\": [\n{\"apiVersion\": \"a/v1\", \"kind\": \"A\",\n\
        \"webhooks\": [{\"name\": \"a\"},\n{\"service\": {\"name\": \"b\"},\n\"name\": \"b\"}]}]}";
    for text in [json.to_owned(), json.replace('"', "")] {
        let mut lines = Vec::new();
        let note = |manifest: Manifest<'_>| {
            lines.push((
                manifest.line,
                manifest.webhook_lines.iter().map(|(_, line)| *line).collect::<Vec<_>>(),
            ));
            Ok(())
        };
        reader::read(text.as_bytes(), Contents::Manifests, note).unwrap();
        assert_eq!(lines, [(2, vec![3, 5])]);
    }
}
