//! Every rule has its documentation, and its examples do what they say.

use std::path::Path;

use super::{rule::Example, *};
use crate::testing::{assert_reports, check};

#[test]
fn every_rule_has_documentation_a_snapshot_and_a_name_of_its_own() {
    for rule in all() {
        let name = rule.name;
        assert!(std::ptr::eq(named(name).unwrap(), rule), "{name} is listed twice");
        assert!(!rule.summary.is_empty() && rule.what.ends_with('.'), "{name}");
        assert!(rule.why.ends_with('.'), "{name}");
        let snapshots = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rules/snapshots");
        assert!(snapshots.join(format!("{name}.snap")).exists(), "{name} has no snapshot");
    }
}

#[test]
fn bad_examples_raise_their_rule_and_good_ones_are_clean() {
    for rule in all() {
        if let Example::Manifests { config, existing, bad, good } = rule.example {
            assert_reports(rule, &check(config, existing, bad), &check(config, existing, good));
        }
    }
}
