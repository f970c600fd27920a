//! Helpers for unit tests.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{
    config::Config as Settings,
    manifest::Manifests,
    model::{finding::Report, view::View},
    verdict::Judge,
};

/// Runs `property` on the same few thousand values every time.
pub fn for_all<S: Strategy>(values: S, property: impl Fn(S::Value)) {
    let config = Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&values, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}

/// `sample` with a few stretches cut out, or replaced by syntax, stray bytes or deep nesting.
pub fn mutations_of(sample: &'static str) -> impl Strategy<Value = Vec<u8>> {
    const SYNTAX: &[&str] = &[
        "", "{", "}", "[", "]", "\"", "\\", ":", ",", "null", "-1e999", "\n", "\n---\n", "- ",
        "&a ", "*a", "<<: ", "? ", "é",
    ];
    let insert = prop_oneof![
        8 => prop::sample::select(SYNTAX).prop_map(|text| text.as_bytes().to_vec()),
        2 => prop::collection::vec(any::<u8>(), 1..4),
        1 => prop::sample::select(&["[", "{\"a\":", "- "][..]).prop_map(|open| open.repeat(3000).into_bytes()),
    ];
    prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, insert), 1..4).prop_map(
        move |edits| {
            let mut bytes = sample.as_bytes().to_vec();
            for (at, cut, insert) in edits {
                let at = at.index(bytes.len());
                bytes.splice(at..(at + cut).min(bytes.len()), insert);
            }
            bytes
        },
    )
}

pub fn manifests(yaml: &str) -> Manifests {
    let mut manifests = Manifests::new("default");
    manifests.read("example.yaml", yaml.as_bytes()).unwrap();
    manifests
}

pub fn view(yaml: &str) -> View {
    manifests(yaml).into_view()
}

/// What `upgate check` would report.
pub fn check(config: &str, existing: &str, incoming: &str) -> Report {
    let config = Settings::parse(config).unwrap();
    manifests(incoming).check(&Judge::new(&config), &view(existing))
}
