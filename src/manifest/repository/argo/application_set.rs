//! The Applications that an ApplicationSet generates, and what those deploy.
//!
//! <https://github.com/argoproj/argo-cd/blob/master/applicationset/controllers/template/template.go>

use serde::Deserialize;
use serde_json::Value;

use super::{application, generators::Generators, templater::Templater};
use crate::manifest::repository::{
    scope::{DeployTarget, DeployerScope},
    spec::{self, Reason},
};

const NO_CLUSTERS: &str = "no Secret of a cluster is in this repository; add --cluster, or name a \
    file that has them";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ApplicationSetSpec {
    go_template: bool,
    go_template_options: Vec<String>,
    generators: Vec<Value>,
    template: Value,
    /// A template of YAML, which is merged into each Application.
    template_patch: Option<String>,
}

pub fn targets(scope: DeployerScope<'_>) -> Vec<DeployTarget> {
    let spec: ApplicationSetSpec = match scope.deployer.object.spec() {
        Ok(spec) => spec,
        Err(reason) => return vec![scope.target(Err(reason))],
    };
    let is_strict = spec.go_template_options.iter().any(|option| option == "missingkey=error");
    let generators = Generators::new(scope, Templater { is_go: spec.go_template, is_strict });

    let mut targets = Vec::new();
    for generator in &spec.generators {
        match spec.applications(&generators, generator) {
            Ok(applications) => {
                for deployer in
                    applications.iter().filter_map(|json| scope.deployer.generated(json))
                {
                    targets.extend(application::targets(DeployerScope {
                        deployer: &deployer,
                        ..scope
                    }));
                }
            }
            Err(reason) => targets.push(scope.target(Err(reason))),
        }
    }
    // Such Secrets have credentials, and are seldom in Git. That none is here proves nothing.
    if generators.lacked_clusters() && scope.options.cluster_secrets.is_none() {
        targets.push(scope.target(Err(NO_CLUSTERS.into())));
    } else if targets.is_empty() {
        targets.push(scope.target(Err("the generators give no Application".into())));
    }
    targets
}

impl ApplicationSetSpec {
    fn applications(
        &self,
        generators: &Generators<'_>,
        generator: &Value,
    ) -> Result<Vec<Value>, Reason> {
        let parameters = generators.generate(generator)?;
        let mut applications = generators.fill_each(&self.template_for(generator), &parameters)?;
        if let Some(patch) = &self.template_patch {
            let patches = generators.fill_each(&patch.as_str().into(), &parameters)?;
            for (application, patch) in applications.iter_mut().zip(patches) {
                let text = patch.as_str().unwrap_or_default();
                let patch = spec::parse_yaml(text, "its templatePatch")?;
                if patch.is_object() {
                    spec::merge(application, patch);
                }
            }
        }
        Ok(applications)
    }

    /// A generator may have a template of its own, whose fields override the set's.
    fn template_for(&self, generator: &Value) -> Value {
        let mut template = self.template.clone();
        for settings in generator.as_object().into_iter().flat_map(|fields| fields.values()) {
            let mut overrides = settings["template"].clone();
            if overrides.is_object() {
                drop_empty_texts(&mut overrides);
                spec::merge(&mut template, overrides);
            }
        }
        template
    }
}

/// The schema makes a generator's template repeat fields such as `project`, which stay empty.
fn drop_empty_texts(json: &mut Value) {
    if let Value::Object(fields) = json {
        fields.retain(|_, value| value != "");
        fields.values_mut().for_each(drop_empty_texts);
    }
}
