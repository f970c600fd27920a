//! Expressions that list the probes which a webhook configuration blocks.
//!
//! Each is a list of `{hook, request, spare}`. It covers one resource and operation, tests rules
//! before selectors and reads the old object only on a hit, which keeps it within the cost limit.
//!
//! To never deny what the rules allow, the new object is counted low (certain matches only) and
//! the old one high (anything that may match).

use std::collections::BTreeMap;

use super::cel;
use crate::{
    model::{identity::ServiceRef, labels::NAMESPACE_NAME, view::View},
    probe::{
        Probe, Shape,
        conditions::Conditions,
        remedy::{self, Remedy},
        table::backend_probes,
    },
};

const PROBES_PER_EXPRESSION: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Proved, and introduced by this write.
    Denied,
    /// Every hit but those.
    Tolerated,
    All,
}

/// What the conditions that fixes ask for say about a probe. Any other condition is undecided.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KnownConditions {
    true_for_it: Vec<&'static str>,
    false_for_it: Vec<&'static str>,
}

impl KnownConditions {
    fn of(probe: &Probe, conditions: &Conditions) -> Self {
        let answering = |answer| {
            let expressions =
                remedy::CONDITIONS.iter().map(|condition| condition.expression.as_str());
            expressions
                .filter(|expression| conditions.evaluate(expression, probe) == Some(answer))
                .collect()
        };
        Self { true_for_it: answering(true), false_for_it: answering(false) }
    }

    /// The webhooks of `list` that may be called for `shape`, selectors aside.
    fn candidates(&self, list: &str, shape: Shape) -> String {
        let spared = format!(
            "w.matchConditions.exists(c, c.expression in {})",
            cel::strings(&self.false_for_it)
        );
        format!(
            "{list}.filter(w, {} && !(has(w.matchConditions) && {spared}))",
            cel::rules_cover(shape)
        )
    }

    fn is_provable(&self) -> String {
        format!(
            "has(w.clientConfig.service) && w.clientConfig.service.namespace != variables.writer && \
             (!has(w.matchConditions) || w.matchConditions.all(c, c.expression in {}))",
            cel::strings(&self.true_for_it),
        )
    }
}

/// Predicates on a webhook `w` that is already known to cover the request.
struct Tests {
    certain: String,
    possible: String,
    possible_before: String,
}

/// The webhooks to blame, out of the candidates `now` and the old candidates `was`.
fn blamed(tests: &Tests, wanted: Wanted) -> String {
    let possible = format!("now.filter(w, {})", tests.possible);
    let compare = |body: &str| {
        let before = format!("was.filter(w, {}).map(w, w.name)", tests.possible_before);
        cel::bind(
            "sure",
            &format!("now.filter(w, {})", tests.certain),
            &cel::bind("old", &before, body),
        )
    };
    match wanted {
        Wanted::Denied => compare("size(sure) > size(old) ? sure.filter(w, !(w.name in old)) : []"),
        Wanted::Tolerated => compare(&format!("size(sure) > size(old) ? [] : {possible}")),
        Wanted::All => possible,
    }
}

fn when_covered(
    known: &KnownConditions,
    webhooks: &str,
    shape: Shape,
    wanted: Wanted,
    hits: &str,
) -> String {
    let hits = match wanted {
        Wanted::All => hits.into(),
        _ => cel::bind("was", &known.candidates("variables.closedBefore", shape), hits),
    };
    cel::bind("now", &known.candidates(webhooks, shape), &format!("size(now) == 0 ? [] : {hits}"))
}

fn literal(probe: &Probe) -> String {
    let mut fields = vec![
        ("request", cel::string(&crate::text::printable(&probe.to_string()))),
        ("spare", cel::string(Remedy::key(probe))),
        ("labels", cel::labels(&probe.labels.labels)),
    ];
    if let Some(namespace) = &probe.namespace {
        fields.extend([
            ("ns", cel::labels(&namespace.labels.labels)),
            ("known", namespace.labels.complete.to_string()),
        ]);
    }
    cel::record(&fields)
}

fn selectors(probe: &Probe, trusted: Option<&str>) -> String {
    let object = cel::selects("w.objectSelector", "p.labels", None);
    let namespace = cel::selects("w.namespaceSelector", "p.ns", trusted);
    match probe.namespace {
        None => object,
        Some(_) if probe.shape.namespaced => format!("{namespace} && {object}"),
        Some(_) => format!("{namespace} && {}", cel::selects("w.objectSelector", "p.ns", trusted)),
    }
}

/// Expressions for the webhooks in the list `webhooks` that are called for `probes`.
pub fn on_probes<'a>(
    probes: impl IntoIterator<Item = &'a Probe>,
    webhooks: &str,
    wanted: Wanted,
) -> Vec<String> {
    let conditions = Conditions::default();
    let mut groups: BTreeMap<(Shape, KnownConditions), Vec<&Probe>> = BTreeMap::new();
    for probe in probes {
        groups
            .entry((probe.shape, KnownConditions::of(probe, &conditions)))
            .or_default()
            .push(probe);
    }
    let expression = |shape: Shape, known: &KnownConditions, probes: &[&Probe]| {
        let possible = selectors(probes.first()?, None);
        let certain =
            format!("{} && {}", known.is_provable(), selectors(probes.first()?, Some("p.known")));
        let blamed =
            blamed(&Tests { certain, possible_before: possible.clone(), possible }, wanted);
        let hits = format!(
            "{}.map(p, {}).filter(h, size(h.blamed) > 0).map(h, {})",
            cel::list(probes.iter().map(|probe| literal(probe))),
            cel::record(&[("probe", "p".into()), ("blamed", blamed)]),
            cel::record(&[
                ("hook", "h.blamed[0]".into()),
                ("request", "h.probe.request".into()),
                ("spare", "h.probe.spare".into())
            ]),
        );
        Some(when_covered(known, webhooks, shape, wanted, &hits))
    };
    let chunks = groups.iter().flat_map(|(key, probes)| {
        probes.chunks(PROBES_PER_EXPRESSION).map(move |chunk| (key, chunk))
    });
    chunks.filter_map(|((shape, known), probes)| expression(*shape, known, probes)).collect()
}

/// Expressions for webhooks that cover their own backend's pods. Helm creates those milliseconds
/// before the webhook, so their labels are never known: only selectors that need none decide.
pub fn on_own_pods(podless: &[String], wanted: Wanted) -> Vec<String> {
    let has_pods = format!(
        "!(w.clientConfig.service.namespace + '/' + w.clientConfig.service.name in {})",
        cel::strings(podless)
    );
    let with_namespace = |test: &str| {
        cel::bind(
            "ns",
            &format!("{{{}: w.clientConfig.service.namespace}}", cel::string(NAMESPACE_NAME)),
            test,
        )
    };
    let unseen = ServiceRef { namespace: String::new(), name: String::new() };
    let expression = |probe: Probe| {
        let known = KnownConditions::of(&probe, &Conditions::default());
        let selected = format!(
            "has(w.clientConfig.service) && {} && {} && {has_pods}",
            with_namespace(&cel::selects("w.namespaceSelector", "ns", Some("false"))),
            cel::bind(
                "none",
                "dyn({})",
                &cel::selects("w.objectSelector", "none", Some(&probe.labels.complete.to_string()))
            ),
        );
        let tests = Tests {
            certain: format!("{} && {selected}", known.is_provable()),
            possible: selected,
            possible_before: with_namespace(&cel::may_select_namespace("ns")),
        };
        let request = format!(
            "{} + w.clientConfig.service.namespace + ' (its own backend)'",
            cel::string(&format!("{} in ", probe.shape))
        );
        let hit = cel::record(&[
            ("hook", "w".into()),
            ("request", request),
            ("spare", "w.clientConfig.service.namespace".into()),
        ]);
        when_covered(
            &known,
            "variables.closed",
            probe.shape,
            wanted,
            &format!("{}.map(w, {hit})", blamed(&tests, wanted)),
        )
    };
    backend_probes(&View::default(), &unseen).into_iter().map(expression).collect()
}
