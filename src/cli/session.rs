//! The config and the cluster that a command was given.

use std::time::Duration;

use jiff::Timestamp;

use super::{outcome::CliError, output};
use crate::{
    cluster::{
        api::{Api, Connection},
        gather::{Needs, gather},
    },
    config::{Config, TeamLabel},
    rules,
    snapshot::{
        Snapshot,
        health::GateConfig,
        inputs::{Gap, GapCause, Input},
    },
};

#[derive(Clone)]
pub struct Session {
    /// From `--config`, or the defaults.
    pub config: Config,
    pub connection: Connection,
    pub request_timeout: Duration,
    /// From `--team-label`, which goes before any config's.
    pub team_label: Option<TeamLabel>,
}

impl Session {
    /// Commands that stay offline start no runtime.
    pub fn run<T>(work: impl Future<Output = T>) -> Result<T, CliError> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).enable_all().build().map_err(CliError::Start)?;
        let outcome = runtime.block_on(work);
        runtime.shutdown_background();
        Ok(outcome)
    }

    pub async fn connect(&self) -> Result<Api, CliError> {
        let api = Api::connect(&self.connection, self.request_timeout).await?;
        let is_in_a_pod = self.connection.name().is_none();
        Ok(api.with_compression(!is_in_a_pod))
    }

    pub fn with_cluster<T>(
        &self,
        work: impl AsyncFnOnce(Api) -> Result<T, CliError>,
    ) -> Result<T, CliError> {
        Self::run(async { work(self.connect().await?).await })?
    }

    pub fn in_context(&self, name: &str) -> Self {
        Self { connection: self.connection.with_context(name), ..self.clone() }
    }

    /// Adds to `snapshot`, and shows its progress.
    pub fn gather(&self, needs: &Needs, snapshot: Snapshot) -> Result<Snapshot, CliError> {
        self.with_cluster(async |api| Ok(gather(&api, needs, &output::progress(), snapshot).await?))
    }

    /// What `config_in` needs to have been read.
    pub fn config_input(&self) -> Option<Input> {
        self.config.source().is_none().then_some(Input::GateConfig)
    }

    /// The config that was given, or else that of the gate in the cluster, or else the defaults.
    pub fn config_in(&self, snapshot: &mut Snapshot) -> Config {
        let mut config = self.config_as_written(snapshot);
        config.team_label = self.team_label.clone().or(config.team_label);
        config
    }

    fn config_as_written(&self, snapshot: &mut Snapshot) -> Config {
        let input = &Input::GateConfig;
        // A config that cannot be read matters only if it would have been used, so its gaps are
        // taken out here, and put back below with that advice.
        let mut gaps = snapshot.gaps_in(input).to_vec();
        snapshot.mark_read(input, Timestamp::now());
        if self.config.source().is_some() {
            return self.config.clone();
        }
        if let Some(GateConfig { source, yaml }) = snapshot.observed() {
            match Config::parse(yaml, &rules::known_to_config()) {
                Ok(config) => return config.read_from(source),
                Err(problem) => {
                    gaps.push(Gap::of(input, GapCause::Failed, format!("{source}, line {problem}")))
                }
            }
        }
        for gap in gaps {
            let reason = format!("{}; --config can name the same file", gap.reason);
            snapshot.add_gap(input, Gap { reason, ..gap });
        }
        Config::default().read_from(Config::DEFAULTS)
    }
}
