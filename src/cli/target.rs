//! `--target-version`.

use clap::Args;

use crate::k8s::version::KubeVersion;

#[derive(Debug, Args)]
pub struct TargetArgs {
    /// Also judge against this release's built-in APIs and behaviour
    #[arg(long = "target-version", id = "target_version", value_name = "1.N")]
    #[arg(value_parser = parse_target)]
    pub version: Option<KubeVersion>,
}

/// An unknown release is refused: its new APIs would be missed, and the answer a false "clean".
fn parse_target(text: &str) -> Result<KubeVersion, String> {
    let target = text.parse()?;
    if KubeVersion::known().any(|known| known == target) {
        return Ok(target);
    }
    Err(format!("this upgate knows {}", crate::text::list(KubeVersion::known(), usize::MAX)))
}
