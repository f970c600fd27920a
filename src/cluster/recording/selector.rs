//! The label and field selectors of a list request. See
//! <https://kubernetes.io/docs/concepts/overview/working-with-objects/labels/#api>.

use serde_json::Value;

#[derive(Default)]
pub struct ListFilter(Vec<Condition>);

struct Condition {
    /// The keys that lead from the object to the value.
    path: Vec<String>,
    /// Empty if any value will do.
    values: Vec<String>,
    is_negated: bool,
}

impl ListFilter {
    pub fn require_labels(&mut self, selector: &str) {
        let path_of = |key: &str| vec!["metadata".into(), "labels".into(), key.into()];
        self.0.extend(terms(selector).map(|term| Condition::parse(term, path_of)));
    }

    pub fn require_fields(&mut self, selector: &str) {
        let path_of = |field: &str| field.split('.').map(String::from).collect();
        self.0.extend(terms(selector).map(|term| Condition::parse(term, path_of)));
    }

    pub fn matches(&self, json: &str) -> bool {
        if self.0.is_empty() {
            return true;
        }
        // An object that cannot be parsed is passed on, for its source to report.
        let Ok(object) = serde_json::from_str::<Value>(json) else { return true };
        self.0.iter().all(|condition| condition.holds(&object))
    }
}

/// Splits at each comma that is not within a set's brackets.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut is_in_set = false;
    let ends_term = move |character| {
        match character {
            '(' => is_in_set = true,
            ')' => is_in_set = false,
            _ => {}
        }
        character == ',' && !is_in_set
    };
    selector.split(ends_term).map(str::trim).filter(|term| !term.is_empty())
}

impl Condition {
    fn parse(term: &str, path_of: impl Fn(&str) -> Vec<String>) -> Self {
        let operators =
            [("!=", true), ("==", false), ("=", false), (" notin ", true), (" in ", false)];
        for (operator, is_negated) in operators {
            if let Some((key, values)) = term.split_once(operator) {
                let values = values.trim_matches(['(', ')', ' ']).split(',');
                let values = values.map(|value| value.trim().into()).collect();
                return Self { path: path_of(key.trim()), values, is_negated };
            }
        }
        let key = term.trim_start_matches('!');
        Self { path: path_of(key), values: Vec::new(), is_negated: key != term }
    }

    fn holds(&self, object: &Value) -> bool {
        let value = self.path.iter().fold(object, |value, key| &value[key]).as_str();
        let is_wanted = value.is_some_and(|value| {
            self.values.is_empty() || self.values.iter().any(|wanted| wanted == value)
        });
        is_wanted != self.is_negated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OBJECT: &str = r#"{"metadata": {"labels": {"owner": "helm", "a.io/status": "failed"}},
        "involvedObject": {"kind": "Pod"}, "type": "Warning"}"#;

    #[test]
    fn selectors_mean_what_they_do_to_the_api_server() {
        for (selector, expected) in [
            ("owner=helm,a.io/status in (deployed,failed)", true),
            ("owner==helm,a.io/status in (deployed)", false),
            ("a.io/status notin (deployed, superseded)", true),
            ("owner!=helm", false),
            ("other!=helm", true),
            ("owner,!other", true),
            ("other", false),
        ] {
            let mut filter = ListFilter::default();
            filter.require_labels(selector);
            assert_eq!(filter.matches(OBJECT), expected, "{selector}");
        }
        for (selector, expected) in [("type=Warning,involvedObject.kind=Pod", true), ("a=b", false)]
        {
            let mut filter = ListFilter::default();
            filter.require_fields(selector);
            assert_eq!(filter.matches(OBJECT), expected, "{selector}");
        }
    }
}
