//! Turns each shape's selectors into lists and tallies, once, before any pod moves.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::{
    compiler::Compiler,
    eligibility::EligibleLists,
    inputs::{ByShape, Host, ShapeId, Shapes},
    inter_pod::{self, AffinityRules, AffinityTerms},
    spread::{SpreadConstraint, SpreadConstraints},
    tables::{HostListId, Tables},
    work::{OutOfWork, Work},
};

/// One shape may spend this much for each host and shape there is, which is enough for several
/// selectors that each mean all of them.
const STEPS_PER_HOST_OR_SHAPE: usize = 256;
/// The same, whatever the cluster's size.
const LEAST_STEPS: usize = 100_000;

pub struct ShapeRules {
    pub eligible: HostListId,
    pub spread: SmallVec<[SpreadConstraint; 1]>,
    pub affinity: AffinityRules,
}

pub struct CompiledRules {
    pub tables: Tables,
    pub rules: ByShape<ShapeRules>,
    pub too_costly: Vec<ShapeId>,
}

pub fn compile(hosts: &[Host<'_>], shapes: &Shapes<'_, '_>, work: &Work) -> CompiledRules {
    let mut compiled = compile_own_rules(hosts, shapes, work);
    let affinities = compiled.rules.iter_mut().map(|rules| &mut rules.affinity).collect();
    inter_pod::repel_the_shunned(&mut compiled.tables, affinities);
    compiled.tables.shrink_to_fit();
    compiled
}

/// What each shape asks for itself. The compiler's index and caches are large, and end here.
fn compile_own_rules(hosts: &[Host<'_>], shapes: &Shapes<'_, '_>, work: &Work) -> CompiledRules {
    let mut compiler = Compiler::new(hosts, shapes);
    let no_hosts = compiler.tables.host_lists.number(Box::default());
    let unplaceable = |_| ShapeRules {
        eligible: no_hosts,
        spread: SmallVec::new(),
        affinity: AffinityRules::default(),
    };
    let mut rules = ByShape::from_iter(shapes.iter().map(unplaceable));
    let mut too_costly = Vec::new();

    let mut eligible_lists = EligibleLists::new(hosts);
    let mut spread_constraints = SpreadConstraints::default();
    let mut affinity_terms = AffinityTerms::default();
    let steps_per_shape = LEAST_STEPS + STEPS_PER_HOST_OR_SHAPE * (hosts.len() + shapes.len());
    for shape in by_turns_of_namespaces(shapes) {
        let compiled = work.lend(steps_per_shape, |work| {
            Ok(ShapeRules {
                eligible: eligible_lists.of(&mut compiler, shape, work)?,
                spread: spread_constraints.of(&mut compiler, shape, work)?,
                affinity: affinity_terms.of(&mut compiler, shape, work)?,
            })
        });
        match compiled {
            Ok(compiled) => rules[shape] = compiled,
            Err(OutOfWork) => too_costly.push(shape),
        }
    }
    CompiledRules { tables: compiler.tables, rules, too_costly }
}

/// The first shape of each namespace, then the second of each, and so on. So if one team's
/// thousands of selectors use up the work, the smaller namespaces have had their turn by then.
fn by_turns_of_namespaces(shapes: &Shapes<'_, '_>) -> Vec<ShapeId> {
    let mut turns_taken: HashMap<&str, usize> = HashMap::new();
    let mut turns = ByShape::new();
    for shape in shapes {
        let taken = turns_taken.entry(shape.namespace).or_default();
        turns.push(*taken);
        *taken += 1;
    }
    let mut order = Vec::from_iter(shapes.indices());
    order.sort_by_key(|&shape| turns[shape]);
    order
}
