//! Fills in an ApplicationSet's templates.
//!
//! By default a template has tags such as `{{path.basename}}`. With `goTemplate` it is Go's
//! text/template with Sprig's functions, as a chart is. Nearly all of those only name a parameter,
//! which is done here. Helm renders the rest.
//!
//! <https://github.com/argoproj/argo-cd/blob/master/applicationset/utils/utils.go>

use std::{env, fs, io, path::Path, process::Command};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{
    manifest::{
        error::ManifestError,
        file,
        repository::{
            program,
            spec::{self, Reason},
        },
    },
    text::with_causes,
};

/// `normalize` is Argo CD's own function, which a chart can only have as a named template.
const HELM_TEMPLATE: &str = r#"
{{- define "normalize" -}}
{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}
{{- end -}}
texts:
{{- range .Values.texts }}
- {{ tpl .text (index $.Values.parameters (int .job)) | toJson }}
{{- end }}
"#;

/// What a generator gives for one Application. Always an object.
pub type Parameters = Value;

#[derive(Clone, Copy)]
pub struct Templater {
    pub is_go: bool,
    /// Whether a parameter that is missing is an error.
    pub is_strict: bool,
}

pub struct TemplateJob<'a> {
    /// Each text in it is a template, and so is each key.
    pub template: &'a Value,
    pub parameters: &'a Parameters,
}

impl Templater {
    /// One value for each job. They share one run of Helm, if any needs it.
    pub fn fill(self, jobs: &[TemplateJob<'_>]) -> Result<Vec<Value>, Reason> {
        let mut for_helm = Vec::new();
        let filled = self.fill_with(jobs, |job, text| {
            for_helm.push(json!({"job": job, "text": with_included_functions(text)}));
            String::new()
        })?;
        if for_helm.is_empty() {
            return Ok(filled);
        }
        let parameters: Vec<&Parameters> = jobs.iter().map(|job| job.parameters).collect();
        let texts = render_with_helm(&json!({"texts": for_helm, "parameters": parameters}))?;
        // The second pass meets the same texts, in the same order.
        let mut texts = texts.into_iter();
        self.fill_with(jobs, |_, _| texts.next().unwrap_or_default())
    }

    fn fill_with(
        self,
        jobs: &[TemplateJob<'_>],
        mut ask_helm: impl FnMut(usize, &str) -> String,
    ) -> Result<Vec<Value>, Reason> {
        let mut filled = Vec::new();
        for (index, job) in jobs.iter().enumerate() {
            filled.push(map_texts(job.template, &mut |text| {
                let by_itself = self.fill_text(text, job.parameters)?;
                Ok(by_itself.unwrap_or_else(|| ask_helm(index, text)))
            })?);
        }
        Ok(filled)
    }

    /// `None` if it takes Helm.
    fn fill_text(self, mut text: &str, parameters: &Parameters) -> Result<Option<String>, Reason> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("{{")
            && let Some((tag, after)) = rest.split_once("}}")
        {
            filled.push_str(before);
            if !self.is_go {
                match parameters[tag.trim()].as_str() {
                    Some(value) => filled.push_str(value),
                    None => filled.extend(["{{", tag, "}}"]),
                }
            } else if let Some(value) = self.field(tag.trim(), parameters)? {
                filled.push_str(&value);
            } else {
                return Ok(None);
            }
            text = after;
        }
        Ok(Some(filled + text))
    }

    /// The text of an action such as `.path.basename`. `None` for any other action.
    fn field(self, action: &str, parameters: &Parameters) -> Result<Option<String>, Reason> {
        let is_in_path = |character: char| character.is_alphanumeric() || "._".contains(character);
        let Some(path) = action.strip_prefix('.').filter(|path| path.chars().all(is_in_path))
        else {
            return Ok(None);
        };
        Ok(match path.split('.').fold(parameters, |value, key| &value[key]) {
            _ if path.is_empty() => None,
            Value::Null if self.is_strict => {
                return Err(format!("its generator gives no parameter {action}").into());
            }
            Value::Null => Some("<no value>".into()),
            Value::Array(_) | Value::Object(_) => None,
            scalar => Some(text_of(scalar)),
        })
    }
}

fn map_texts(
    value: &Value,
    fill: &mut impl FnMut(&str) -> Result<String, Reason>,
) -> Result<Value, Reason> {
    Ok(match value {
        Value::String(text) => fill(text)?.into(),
        Value::Array(items) => {
            items.iter().map(|item| map_texts(item, fill)).collect::<Result<Value, _>>()?
        }
        Value::Object(fields) => {
            let mut filled = Map::new();
            for (key, field) in fields {
                filled.insert(fill(key)?, map_texts(field, fill)?);
            }
            filled.into()
        }
        other => other.clone(),
    })
}

/// Turns each call of `normalize` into one of the named template.
fn with_included_functions(text: &str) -> String {
    let mut changed = String::new();
    for (index, piece) in text.split("{{").enumerate() {
        let (action, after) = match piece.find("}}") {
            Some(end) if index > 0 => piece.split_at(end),
            _ => ("", piece),
        };
        changed.push_str(if index > 0 { "{{" } else { "" });
        let is_separator = |character: char| character.is_whitespace() || "|()".contains(character);
        for word in action.split_inclusive(is_separator) {
            match word.strip_prefix("normalize") {
                Some(end) if end.chars().all(is_separator) => {
                    changed.extend([r#"include "normalize""#, end]);
                }
                _ => changed.push_str(word),
            }
        }
        changed.push_str(after);
    }
    changed
}

fn render_with_helm(values: &Value) -> Result<Vec<String>, Reason> {
    let output = run_helm(values).map_err(|error| match error {
        ManifestError::NoProgram { .. } => "its Go template needs helm on the PATH".to_owned(),
        // Helm quotes the template, and then says what is wrong with it.
        ManifestError::Program { said, .. } => {
            let said = said.split(" Use --debug").next().unwrap_or_default();
            let cause = said.rsplit_once("template: ").map_or(said, |(_, cause)| cause);
            format!("upgate cannot render its Go template: {cause}")
        }
        error => with_causes(&error),
    })?;
    let document = spec::parse_yaml(&String::from_utf8_lossy(&output), "its rendered template")?;
    spec::read(&document["texts"])
}

fn run_helm(values: &Value) -> Result<Vec<u8>, ManifestError> {
    let temporary = TempDir::new().map_err(file::unreadable(&env::temp_dir()))?;
    let scratch = temporary.path();
    write_chart(scratch, values).map_err(file::unreadable(scratch))?;
    let mut helm = Command::new("helm");
    helm.current_dir(scratch).args(["template", "./chart", "--values=values.json"]);
    program::helm_output(helm, "helm template")
}

fn write_chart(scratch: &Path, values: &Value) -> io::Result<()> {
    fs::create_dir_all(scratch.join("chart/templates"))?;
    fs::write(scratch.join("chart/Chart.yaml"), "{apiVersion: v2, name: set, version: 1.0.0}")?;
    fs::write(scratch.join("chart/templates/texts.yaml"), HELM_TEMPLATE)?;
    fs::write(scratch.join("values.json"), values.to_string())
}

/// As Go prints it.
fn text_of(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), String::from)
}

/// Each value as text, under its path with dots, such as `cluster.ports.0`.
pub fn flattened(parameters: &Parameters) -> Map<String, Value> {
    fn add(path: String, value: &Value, flat: &mut Map<String, Value>) {
        let below = |key: &str| if path.is_empty() { key.into() } else { format!("{path}.{key}") };
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| add(below(key), field, flat));
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    add(below(&index.to_string()), item, flat);
                }
            }
            scalar => drop(flat.insert(path, text_of(scalar).into())),
        }
    }

    let mut flat = Map::new();
    add(String::new(), parameters, &mut flat);
    flat
}

/// Argo CD's `normalize`, which makes a DNS name.
pub fn normalized(name: &str) -> String {
    let is_allowed = |character: char| matches!(character, 'a'..='z' | '0'..='9' | '-' | '.');
    let mut name = name.to_lowercase().replace(|character| !is_allowed(character), "-");
    name.truncate(253);
    name.trim_matches(['-', '.']).into()
}
