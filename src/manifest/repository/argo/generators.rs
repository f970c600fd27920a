//! An ApplicationSet's generators, each of which gives the parameters of some Applications.
//!
//! <https://github.com/argoproj/argo-cd/tree/master/applicationset/generators>

use std::{cell::OnceCell, collections::BTreeMap};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    clusters::ArgoClusters,
    git_generator::GitGenerator,
    templater::{Parameters, TemplateJob, Templater, flattened},
};
use crate::{
    k8s::labels::Selector,
    manifest::repository::{
        scope::DeployerScope,
        spec::{self, Reason, ScalarText},
    },
};

/// Of one generator. A matrix of matrices multiplies four lists.
const MOST_APPLICATIONS: usize = 10_000;
/// Argo CD allows a matrix or a merge within another, and no more.
const MOST_NESTING: usize = 2;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Generator {
    list: Option<ListGenerator>,
    git: Option<GitGenerator>,
    clusters: Option<ClusterGenerator>,
    matrix: Option<CombinedGenerator>,
    merge: Option<CombinedGenerator>,
    /// It chooses among the results, whose parameters it takes for labels.
    selector: Option<Selector>,
    /// Each of the other generators asks a service, such as GitHub.
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListGenerator {
    elements: Vec<Map<String, Value>>,
    elements_yaml: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterGenerator {
    selector: Selector,
    flat_list: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CombinedGenerator {
    generators: Vec<Value>,
    merge_keys: Vec<String>,
}

pub struct Generators<'a> {
    scope: DeployerScope<'a>,
    templater: Templater,
    clusters: OnceCell<Result<ArgoClusters, Reason>>,
}

/// Where a generator stands among others.
#[derive(Clone, Copy)]
struct Position<'a> {
    nesting: usize,
    /// For the second generator of a matrix, one result of the first.
    outer: Option<&'a Parameters>,
}

impl<'a> Generators<'a> {
    pub fn new(scope: DeployerScope<'a>, templater: Templater) -> Self {
        Self { scope, templater, clusters: OnceCell::new() }
    }

    pub fn generate(&self, generator: &Value) -> Result<Vec<Parameters>, Reason> {
        self.generate_at(generator, Position { nesting: 0, outer: None })
    }

    /// Whether some generator asked for clusters, and no Secret of one was found.
    pub fn lacked_clusters(&self) -> bool {
        self.clusters.get().is_some_and(|known| known.as_ref().is_ok_and(ArgoClusters::is_empty))
    }

    fn generate_at(&self, json: &Value, position: Position<'_>) -> Result<Vec<Parameters>, Reason> {
        if position.nesting > MOST_NESTING {
            return Err("its generators nest deeper than Argo CD allows".into());
        }
        let inner = Position { nesting: position.nesting + 1, ..position };
        let generator: Generator = spec::read(json)?;
        let mut all = if let Some(list) = generator.list {
            self.list(list)?
        } else if let Some(git) = generator.git {
            let found = git.generate(self.scope.checkout, self.templater.is_go)?;
            self.with_values(found, &json["git"]["values"], position)?
        } else if let Some(clusters) = generator.clusters {
            self.clusters(&clusters, &json["clusters"]["values"], position)?
        } else if let Some(matrix) = generator.matrix {
            self.matrix(&matrix.generators, inner)?
        } else if let Some(merge) = generator.merge {
            self.merge(&merge, inner)?
        } else {
            let name = generator.others.keys().next().ok_or("one of its generators is empty")?;
            return Err(format!(
                "upgate does not follow the {name} generator; check what `argocd appset generate \
                 -o yaml` prints"
            )
            .into());
        };
        if let Some(selector) = generator.selector {
            all.retain(|parameters| is_selected(&selector, parameters));
        }
        within_limit(all.len())?;
        Ok(all)
    }

    /// Without Go's templates, a parameter is text, and has dots in its name.
    fn in_style(&self, parameters: Parameters) -> Parameters {
        if self.templater.is_go { parameters } else { flattened(&parameters).into() }
    }

    fn list(&self, list: ListGenerator) -> Result<Vec<Parameters>, Reason> {
        let mut elements = list.elements;
        let more = spec::parse_yaml(&list.elements_yaml, "its elementsYaml")?;
        elements.extend(spec::read::<Vec<Map<String, Value>>>(&more)?);
        Ok(elements.into_iter().map(|element| self.in_style(element.into())).collect())
    }

    fn clusters(
        &self,
        generator: &ClusterGenerator,
        values: &Value,
        position: Position<'_>,
    ) -> Result<Vec<Parameters>, Reason> {
        let known = self.clusters.get_or_init(|| ArgoClusters::known_in(self.scope));
        let found = known.as_ref().map_err(Clone::clone)?.matching(&generator.selector);
        let found = found.into_iter().map(|cluster| self.in_style(cluster)).collect();
        let found = self.with_values(found, values, position)?;
        Ok(if generator.flat_list { vec![json!({"clusters": found})] } else { found })
    }

    /// A generator's `values` are templates too, and become the parameters `values.KEY`.
    fn with_values(
        &self,
        mut all: Vec<Parameters>,
        values: &Value,
        position: Position<'_>,
    ) -> Result<Vec<Parameters>, Reason> {
        let values: BTreeMap<String, ScalarText> = spec::read(values)?;
        if values.is_empty() {
            return Ok(all);
        }
        let mut visible = all.clone();
        if let Some(outer) = position.outer {
            visible.iter_mut().for_each(|parameters| spec::merge(parameters, outer.clone()));
        }
        let filled = self.fill_each(&json!({"values": values}), &visible)?;
        for (parameters, values) in all.iter_mut().zip(filled) {
            spec::merge(parameters, self.in_style(values));
        }
        Ok(all)
    }

    pub fn fill_each(&self, template: &Value, all: &[Parameters]) -> Result<Vec<Value>, Reason> {
        let jobs: Vec<_> =
            all.iter().map(|parameters| TemplateJob { template, parameters }).collect();
        self.templater.fill(&jobs)
    }

    /// Every pair of results. The second generator is a template, filled from each of the first's.
    fn matrix(&self, pair: &[Value], position: Position<'_>) -> Result<Vec<Parameters>, Reason> {
        let [first, second] = pair else { return Err("a matrix needs two generators".into()) };
        let firsts = self.generate_at(first, position)?;
        // Its `values` may name its own parameters, which do not exist yet.
        let mut template = second.clone();
        let values = take_values(&mut template);

        let mut all = Vec::new();
        for (outer, mut second) in firsts.iter().zip(self.fill_each(&template, &firsts)?) {
            for (pointer, values) in &values {
                second.pointer_mut(pointer).into_iter().for_each(|slot| slot.clone_from(values));
            }
            for mut parameters in
                self.generate_at(&second, Position { outer: Some(outer), ..position })?
            {
                spec::merge(&mut parameters, outer.clone());
                all.push(parameters);
            }
            within_limit(all.len())?;
        }
        Ok(all)
    }

    /// The first generator's results, each overridden by later ones that have the same keys.
    fn merge(
        &self,
        merge: &CombinedGenerator,
        position: Position<'_>,
    ) -> Result<Vec<Parameters>, Reason> {
        let key_of = |parameters: &Parameters| -> Vec<Value> {
            merge.merge_keys.iter().map(|key| parameters[key].clone()).collect()
        };
        let (first, later) = merge.generators.split_first().ok_or("a merge has no generators")?;
        let mut by_key = IndexMap::new();
        for parameters in self.generate_at(first, position)? {
            if by_key.insert(key_of(&parameters), parameters).is_some() {
                return Err("two results of a generator have the same merge keys".into());
            }
        }
        for generator in later {
            for overrides in self.generate_at(generator, position)? {
                if let Some(parameters) = by_key.get_mut(&key_of(&overrides)) {
                    spec::merge(parameters, overrides);
                }
            }
        }
        Ok(by_key.into_values().collect())
    }
}

/// Takes out the `values` of a generator and of those within it, each with its JSON pointer.
fn take_values(generator: &mut Value) -> Vec<(String, Value)> {
    let mut taken = Vec::new();
    for pointer in ["/git/values", "/clusters/values"] {
        taken.extend(generator.pointer_mut(pointer).map(|values| (pointer.into(), values.take())));
    }
    for list in ["/matrix/generators", "/merge/generators"] {
        let inner = generator.pointer_mut(list).and_then(Value::as_array_mut);
        for (index, generator) in inner.into_iter().flatten().enumerate() {
            for (pointer, values) in take_values(generator) {
                taken.push((format!("{list}/{index}{pointer}"), values));
            }
        }
    }
    taken
}

fn is_selected(selector: &Selector, parameters: &Parameters) -> bool {
    let flat = flattened(parameters);
    let labels = flat.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    selector.matches(&BTreeMap::from_iter(labels).into())
}

fn within_limit(count: usize) -> Result<(), Reason> {
    if count > MOST_APPLICATIONS {
        let reason =
            format!("a generator gives more than the limit of {MOST_APPLICATIONS} results");
        return Err(reason.into());
    }
    Ok(())
}
