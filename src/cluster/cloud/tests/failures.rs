//! Each way in which a call can fail is a gap that says what to do.

use std::time::Duration;

use serde_json::json;

use super::{Asked, Fixture, Printed, aks, eks, gke};
use crate::{cluster::cloud::CloudDepth, program::ProgramError};

/// With `outcome` for each command line that has `part`.
fn failing(
    fixture: &Fixture,
    part: &'static str,
    outcome: impl Fn() -> Printed + Send + Sync + 'static,
) -> Asked {
    let instead = move |line: &str| line.contains(part).then(&outcome);
    let asked = fixture.ask_with(CloudDepth::Everything, instead);
    assert!(asked.gaps.iter().all(|gap| !gap.cause.blocks_verdict(false)));
    assert!(asked.gaps.iter().all(|gap| gap.cause.blocks_verdict(true)));
    asked
}

fn saying(fixture: &Fixture, part: &'static str, said: &'static str) -> Asked {
    failing(fixture, part, move || Err(ProgramError::Failed(said.into())))
}

fn printing(fixture: &Fixture, part: &'static str, printed: &'static str) -> Asked {
    failing(fixture, part, move || Ok(printed.into()))
}

#[test]
fn a_missing_program_is_one_gap() {
    let gaps = |fixture| failing(&fixture, "", || Err(ProgramError::NotFound)).gap_lines();
    assert_eq!(
        [eks(), gke(), aks()].map(gaps).concat(),
        [
            "EKS's settings and health: `aws eks describe-cluster` cannot be run, because aws is \
             not installed",
            "GKE's settings and health: `gcloud container clusters describe` cannot be run, \
             because gcloud is not installed",
            "AKS's settings and health: `az aks list` cannot be run, because az is not installed",
        ]
    );
}

#[test]
fn a_refusal_names_the_permission_and_costs_only_its_own_part() {
    let denied = "An error occurred (AccessDeniedException) when calling the DescribeNodegroup \
                  operation: User: arn:aws:iam::123456789012:user/ci is not authorized";
    let asked = saying(&eks(), "describe-nodegroup", denied);
    assert_eq!(
        asked.gap_lines(),
        ["the node groups' settings and health: `aws eks describe-nodegroup` was refused; it \
          takes the permission eks:DescribeNodegroup"]
    );
    assert_eq!(asked.state.unwrap().addons.len(), 1);

    for (fixture, part, said, permission) in [
        (eks(), "ec2", "An error occurred (UnauthorizedOperation)", "ec2:DescribeSubnets"),
        (gke(), "describe", "ERROR: ResponseError: code=403, message=", "container.clusters.get"),
        (aks(), "get-upgrades", "ERROR: (AuthorizationFailed) The client", "upgradeProfiles/read"),
    ] {
        let [gap] = &saying(&fixture, part, said).gap_lines()[..] else { panic!("{part}") };
        assert!(gap.contains("was refused") && gap.ends_with(permission), "{gap}");
    }
}

#[test]
fn another_failure_is_quoted_without_its_preamble_or_any_credential() {
    let said = "WARNING: a new version is out\nERROR: no token from https://me:hush@sso.example, \
                for the session made-up-session of production";
    let asked = saying(&eks().with_arguments(&["--role-arn=auditor"]), "list-insights", said);
    assert_eq!(
        asked.gap_lines(),
        ["EKS's upgrade insights: `aws eks list-insights` failed: ERROR: no token from \
          https://***@sso.example, for the session *** of production"]
    );
}

#[test]
fn after_a_hang_nothing_more_is_asked() {
    let names = Vec::from_iter((0..100).map(|number| format!("group-{number}")));
    let many = eks().editing("eks list-nodegroups", "/nodegroups", json!(names));
    let asked = many.ask_with(CloudDepth::Pools, |line| {
        let hang = || Err(ProgramError::TimedOut(Duration::from_secs(60)));
        line.contains("describe-nodegroup").then(hang)
    });
    assert_eq!(
        asked.gap_lines(),
        ["the node groups' settings and health: `aws eks describe-nodegroup` did not answer \
          within 60s; raise --request-timeout, or add --skip-cloud"]
    );
    // The cluster, the list, and those that were under way together.
    assert!(asked.calls.len() <= 2 + 8, "{}", asked.calls.len());
}

#[test]
fn one_page_of_many_is_not_taken_for_the_whole() {
    let asked = printing(&eks(), "describe-addon-versions", r#"{"addons": [], "nextToken": "2"}"#);
    assert_eq!(
        asked.gap_lines(),
        ["EKS's managed add-ons: `aws eks describe-addon-versions` gave only the first page of \
          its answer; a newer version gives all"]
    );
    assert!(asked.state.unwrap().addons[0].default_versions.is_empty());
}

#[test]
fn an_answer_that_cannot_be_read_is_placed_and_never_quoted() {
    for (printed, ending) in [
        ("", "is not JSON, at line 1"),
        ("<html>hush</html>", "is not JSON, at line 1"),
        ("{}\nhush", "is not JSON, at line 2"),
        (r#"{"cluster": {"status": ["hush"]}}"#, "does not understand, at `cluster.status`"),
    ] {
        let asked = printing(&eks(), "describe-cluster", printed);
        let [gap] = &asked.gap_lines()[..] else { panic!("{printed}") };
        assert!(gap.ends_with(ending) && !gap.contains("hush") && asked.state.is_none(), "{gap}");
    }
}

#[test]
fn a_namesake_in_another_account_is_not_believed() {
    for fixture in [eks(), gke(), aks()] {
        let asked = Fixture { server: "https://elsewhere.example", ..fixture }.ask();
        assert!(asked.state.is_none() && asked.calls.len() == 1);
        assert!(asked.gap_lines()[0].contains("found no cluster at the kubeconfig's address"));
    }
}

#[test]
fn a_name_that_a_program_would_take_for_a_flag_or_a_file_is_never_passed() {
    let named = |name| eks().editing("eks list-nodegroups", "/nodegroups", json!([name]));
    for (fixture, name) in [
        (Fixture { cluster_name: "gke_retail-1_us-west1_--help", ..gke() }, "--help"),
        (named("file://notes.txt"), "file://notes.txt"),
        (aks().editing("aks list", "/1/name", json!("@notes.txt")), "@notes.txt"),
    ] {
        let asked = fixture.ask();
        assert!(asked.lines().iter().all(|line| !line.contains(name)), "{name}");
        assert!(asked.gap_lines()[0].ends_with(&format!("{name:?} is not a plain name")));
    }
    let odd = named("--debug; $(date) x").ask();
    let mut arguments = odd.calls.iter().flat_map(|call| call.get_args());
    assert!(arguments.any(|argument| argument == "--nodegroup-name=--debug; $(date) x"));
}
