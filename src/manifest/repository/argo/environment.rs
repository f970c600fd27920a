//! The variables that Argo CD fills in, as in `$ARGOCD_APP_NAME`.
//!
//! <https://argo-cd.readthedocs.io/en/stable/user-guide/build-environment/>

/// The commit is not known until it is made, and changes no verdict.
const ANY_COMMIT: &str = "abcdef0123456789abcdef0123456789abcdef01";

pub struct BuildEnvironment<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub project: &'a str,
    pub repository: &'a str,
    pub path: &'a str,
    pub target_revision: &'a str,
}

impl BuildEnvironment<'_> {
    /// As Go's `os.Expand`, to which any other variable is empty.
    pub fn expand(&self, mut text: &str) -> String {
        let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once('$') {
            expanded.push_str(before);
            let in_braces = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let after_name = rest.trim_start_matches(is_in_name);
            let (value, after) = match (in_braces, &rest[..rest.len() - after_name.len()]) {
                (Some((name, after)), _) => (self.value_of(name), after),
                (None, "") => ("$", rest.strip_prefix('$').unwrap_or(rest)),
                (None, name) => (self.value_of(name), after_name),
            };
            expanded.push_str(value);
            text = after;
        }
        expanded + text
    }

    fn value_of(&self, name: &str) -> &str {
        match name.strip_prefix("ARGOCD_APP_") {
            Some("NAME") => self.name,
            Some("NAMESPACE") => self.namespace,
            Some("PROJECT_NAME") => self.project,
            Some("SOURCE_REPO_URL") => self.repository,
            Some("SOURCE_PATH") => self.path,
            Some("SOURCE_TARGET_REVISION") => self.target_revision,
            Some("REVISION") => ANY_COMMIT,
            Some("REVISION_SHORT") => &ANY_COMMIT[..7],
            Some("REVISION_SHORT_8") => &ANY_COMMIT[..8],
            _ => "",
        }
    }
}
