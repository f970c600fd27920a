//! Every rule has its documentation, and its examples do what they say.

use super::*;
use crate::{report, testing::check};

#[test]
fn every_rule_is_documented_under_a_name_of_its_own() {
    for rule in RULES {
        assert!(std::ptr::eq(named(rule.name).unwrap(), rule), "{} is listed twice", rule.name);
        assert!(
            !rule.summary.is_empty() && rule.what.ends_with('.') && rule.why.ends_with('.'),
            "{}",
            rule.name
        );
        let has_fixture = matches!(rule.example, Example::Manifests { .. });
        assert_eq!(has_fixture, matches!(rule.check, Check::Object(..)), "{}", rule.name);
    }
}

#[test]
fn bad_examples_raise_their_rule_and_good_ones_are_clean() {
    for rule in RULES {
        let Example::Manifests { config, existing, bad, good } = rule.example else { continue };
        let report = check(config, existing, bad);
        let raised: Vec<&str> = report.findings.iter().map(|finding| finding.rule).collect();
        assert_eq!(raised, [rule.name]);
        insta::assert_snapshot!(
            rule.name,
            report::text::findings(&report, report::text::Style::PLAIN)
        );

        let report = check(config, existing, good);
        assert!(report.findings.is_empty(), "{}: {report:#?}", rule.name);
    }
}
