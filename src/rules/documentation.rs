//! A rule's documentation as Markdown, for `explain` and the reference page.

use super::rule::{Example, Rule};

impl Rule {
    pub fn documentation(&self) -> String {
        let mut page = format!(
            "## {}\n\n{}. Default severity: {}.\n\n### What it finds\n\n{}\n\n### Why it \
             matters\n\n{}\n\n### Example\n",
            self.name,
            self.summary,
            self.severity.name(),
            self.what,
            self.why,
        );
        match self.example {
            Example::Manifests { config, existing, bad, good } => {
                let parts = [
                    ("With this config", config),
                    ("Already in the cluster", existing),
                    ("Bad", bad),
                    ("Good", good),
                ];
                for (title, yaml) in parts.into_iter().filter(|(_, yaml)| !yaml.is_empty()) {
                    page += &format!("\n{title}:\n\n```yaml\n{yaml}```\n");
                }
            }
            Example::Cluster { bad, good } => {
                page +=
                    &format!("\nThis rule needs a live cluster.\n\n- Bad: {bad}\n- Good: {good}\n");
            }
        }
        page
    }
}
