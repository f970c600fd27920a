use std::io;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("cannot read {0}")]
    Read(String, #[source] io::Error),
    #[error("{0}:{line}: {cause}", line = .1.line, cause = .1.cause)]
    Invalid(String, Problem),
}

#[derive(Debug)]
pub struct Problem {
    pub line: usize,
    pub cause: String,
}

impl Problem {
    pub fn template(line: usize) -> Self {
        let cause = "this is an unrendered Helm template; render it first: helm template CHART --include-crds | upgate check -";
        Self { line, cause: cause.into() }
    }
}
