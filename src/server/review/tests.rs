//! Each fixture is a cluster and an AdmissionReview; its snapshot is the answer in each mode.

use serde::Deserialize;
use serde_json::{Value, json};

use super::request::Review;
use crate::{
    config::{Config, Mode},
    k8s::identity::group_of,
    testing::snapshot,
    verdict::Judge,
};

#[derive(Deserialize)]
struct Fixture {
    #[serde(default)]
    cluster: String,
    request: Value,
}

fn answers(fixture: &str) -> String {
    let Fixture { cluster, request } = serde_saphyr::from_str(fixture).unwrap();
    let review = Review::parse(json!({"request": request}).to_string().as_bytes()).unwrap();
    let config = Config::default();
    let judge = |change| Judge::new(&config).admit(&snapshot(&cluster), change);
    let report = review.change.as_ref().map(judge).unwrap_or_default();
    let answer = |mode| format!("{mode:?}: {:#}", review.answer(&report, mode));
    [Mode::Enforce, Mode::DryRun].map(answer).join("\n")
}

macro_rules! fixtures {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let fixture = include_str!(concat!("fixtures/", stringify!($name), ".yaml"));
            insta::assert_snapshot!(answers(fixture));
        }
    )*};
}

fixtures!(allowed, denied, old_fault, exempted, not_judged);

#[test]
fn a_long_list_of_findings_is_cut_and_says_so() {
    let Fixture { cluster, request } =
        serde_saphyr::from_str(include_str!("fixtures/denied.yaml")).unwrap();
    let review = Review::parse(json!({"request": request}).to_string().as_bytes()).unwrap();
    let mut report =
        Judge::new(&Config::default()).admit(&snapshot(&cluster), review.change.as_ref().unwrap());
    report.findings = vec![report.findings[0].clone(); 6];
    let answer = review.answer(&report, Mode::Enforce);
    let lines: Vec<&str> =
        answer["response"]["status"]["message"].as_str().unwrap().lines().collect();
    assert_eq!(lines[4..], ["upgate: 2 more findings; `upgate check --cluster` lists all."]);
}

/// Whoever sends a review may be any pod.
#[test]
fn an_answer_names_nothing_but_the_reviews_own_object_and_the_apis() {
    let cluster = snapshot(include_str!("fixtures/hidden.yaml"));
    let written: Vec<Value> =
        serde_saphyr::from_multiple(include_str!("fixtures/probes.yaml")).unwrap();
    for object in written {
        let group = group_of(object["apiVersion"].as_str().unwrap());
        let kind = json!({"group": group, "kind": object["kind"]});
        let request = json!({"uid": "1", "operation": "CREATE", "kind": kind, "object": object});
        let review = Review::parse(json!({"request": request}).to_string().as_bytes()).unwrap();
        let report =
            Judge::new(&Config::default()).admit(&cluster, review.change.as_ref().unwrap());
        let answer = review.answer(&report, Mode::Enforce).to_string();
        assert!(answer.contains("upgate: [") && !answer.contains("hidden-"), "{object}: {answer}");
    }
}
