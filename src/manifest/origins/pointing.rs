//! Points findings at the lines that cause them, where that takes more than one install.

use std::collections::BTreeSet;

use super::{
    catalog::{Catalog, ObjectAt},
    live,
    value_layers::ValueLayers,
    value_proof::ValueProver,
};
use crate::{
    finding::{Finding, report::Report},
    manifest::{culprit::FaultyField, fields::path::in_words, locate::source_of_live},
    text::printable,
};

/// The objects of an audit's findings that got no file and line.
#[derive(Default)]
pub struct UntracedObjects {
    pub absent: BTreeSet<String>,
    /// Several installs have them, from different files.
    pub ambiguous: BTreeSet<String>,
}

/// For the report on one install. Each finding points at its chart's template already.
pub fn point_at_values(catalog: &Catalog<'_>, install: usize, report: &mut Report) {
    let prover = ValueProver::new(catalog);
    for finding in &mut report.findings {
        if let Some(at) = catalog.meant_by(finding, &finding.object, install) {
            point_at_value(&prover, at, finding);
        }
    }
    report.sort();
}

/// For an audit.
pub fn point_at_manifests(catalog: &Catalog<'_>, report: &mut Report) -> UntracedObjects {
    let prover = ValueProver::new(catalog);
    let mut untraced = UntracedObjects::default();
    for finding in &mut report.findings {
        let candidates = live::manifests_of(catalog, &finding.object, finding.owner.as_ref());
        let mut pointed = candidates.into_iter().map(|at| {
            let source = source_of_live(catalog.kept(at), finding, &catalog.files);
            let mut pointed = Finding { source: Some(source), ..finding.clone() };
            point_at_value(&prover, at, &mut pointed);
            pointed
        });
        let place = |finding: &Finding| finding.source.clone().map(|at| (at.file, at.line));
        match pointed.next() {
            Some(first) if pointed.all(|other| place(&other) == place(&first)) => *finding = first,
            Some(_) => drop(untraced.ambiguous.insert(finding.object.to_string())),
            None => drop(untraced.absent.insert(finding.object.to_string())),
        }
    }
    untraced
}

/// Does nothing unless it can be proved that one of a chart's values sets the faulty field.
fn point_at_value(prover: &ValueProver<'_>, at: ObjectAt, finding: &mut Finding) -> Option<()> {
    let catalog = prover.catalog;
    catalog.installs[at.install].chart_release()?;
    let field = FaultyField::of(finding, catalog.kept(at), &catalog.files)?;
    let layers = ValueLayers::of(catalog, at.install)?;
    let value = prover.value_behind(at, &layers, &field)?;

    let key = field.path.iter().rev().find_map(|step| step.as_key())?;
    let sentence = format!(" The chart takes {key} from the value {}.", in_words(&value));
    finding.message += &printable(&sentence);
    finding.source = Some(layers.place_of(&value)?.source(catalog, &value)?);
    Some(())
}
