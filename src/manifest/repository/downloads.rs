//! Charts from Helm repositories and OCI registries. Each is pulled once, however many use it.

use std::{
    collections::HashMap,
    env, fs,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, PoisonError},
};

use tempfile::TempDir;

use super::program;
use crate::manifest::{error::ManifestError, file};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RemoteChart {
    /// `None` if `chart` is an `oci://` address.
    pub repository: Option<String>,
    pub chart: String,
    /// A version, or a range of them.
    pub version: Option<String>,
    /// Whether the registry speaks HTTP without TLS.
    pub is_plain_http: bool,
}

#[derive(Default)]
pub struct ChartDownloads(Mutex<HashMap<RemoteChart, Arc<Mutex<Option<Pulled>>>>>);

enum Pulled {
    Unpacked {
        chart: PathBuf,
        _removed_on_drop: TempDir,
    },
    /// Kept so that an unreachable host is waited for only once.
    Failed {
        said: String,
    },
}

impl RemoteChart {
    /// Argo CD writes a registry's address without its scheme.
    pub fn named(address: &str, chart: &str, version: Option<String>) -> Self {
        if address.starts_with("http://") || address.starts_with("https://") {
            return Self { repository: Some(address.into()), ..Self::at(chart, version) };
        }
        let registry = address.trim_start_matches("oci://").trim_end_matches('/');
        Self::at(&format!("oci://{registry}/{chart}"), version)
    }

    pub fn at(address: &str, version: Option<String>) -> Self {
        Self { repository: None, chart: address.into(), version, is_plain_http: false }
    }

    fn as_typed(&self) -> String {
        let mut helm = Command::new("helm");
        helm.args(["pull", &self.chart]);
        helm.args(self.version.iter().flat_map(|version| ["--version", version]));
        program::line(&helm)
    }

    fn pull(&self) -> Result<Pulled, ManifestError> {
        // Helm would take such a name for a folder.
        if self.chart.starts_with(['/', '.']) || self.chart.contains("..") {
            return Err(ManifestError::NotFollowed("the chart's name is a path"));
        }
        let temporary = TempDir::new().map_err(file::unreadable(&env::temp_dir()))?;
        let unpacked = temporary.path().join("unpacked");
        let mut helm = Command::new("helm");
        helm.current_dir(temporary.path()).args(["pull", "--untar", "--untardir"]).arg(&unpacked);
        helm.args(self.repository.iter().map(|url| format!("--repo={url}")));
        helm.args(self.version.iter().map(|version| format!("--version={version}")));
        if self.is_plain_http {
            helm.arg("--plain-http");
        }
        helm.args(["--", &self.chart]);
        match program::helm_output(helm, &self.as_typed()) {
            Err(ManifestError::Program { said, .. }) => return Ok(Pulled::Failed { said }),
            outcome => outcome?,
        };

        let Some(chart) = file::entries(&unpacked).find(|path| path.join("Chart.yaml").is_file())
        else {
            return Ok(Pulled::Failed { said: "it unpacked no chart".into() });
        };
        // It was applied when the chart was packed, and Helm would apply it to a folder again.
        fs::remove_file(chart.join(".helmignore")).ok();
        let chart = chart.canonicalize().map_err(file::unreadable(&chart))?;
        Ok(Pulled::Unpacked { chart, _removed_on_drop: temporary })
    }
}

impl ChartDownloads {
    /// The canonical folder of the unpacked chart, which lasts as long as `self`.
    pub fn folder_of(&self, remote: &RemoteChart) -> Result<PathBuf, ManifestError> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(remote.clone()).or_default().clone();
        // Other charts may be pulled meanwhile.
        drop(slots);

        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let pulled = match &mut *slot {
            Some(pulled) => pulled,
            empty => empty.insert(remote.pull()?),
        };
        match pulled {
            Pulled::Unpacked { chart, .. } => Ok(chart.clone()),
            Pulled::Failed { said } => {
                Err(ManifestError::Program { command: remote.as_typed(), said: said.clone() })
            }
        }
    }
}
