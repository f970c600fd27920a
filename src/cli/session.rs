//! The config and the cluster that a command was given.

use std::time::Duration;

use super::{outcome::CliError, output};
use crate::{
    cluster::{
        api::{Api, Connection},
        gate_config,
        gather::{Needs, gather},
    },
    config::Config,
    snapshot::Snapshot,
};

#[derive(Clone)]
pub struct Session {
    /// From `--config`, or the defaults.
    pub config: Config,
    pub connection: Connection,
    pub request_timeout: Duration,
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
        Ok(Api::connect(&self.connection, self.request_timeout).await?)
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

    /// The config that was given, or else that of the gate in the cluster.
    pub async fn config_in(&self, api: &Api, snapshot: &mut Snapshot) -> Config {
        match self.config.source() {
            Some(_) => self.config.clone(),
            None => gate_config::read(api, snapshot).await,
        }
    }

    pub fn config_for(&self, snapshot: &mut Snapshot) -> Result<Config, CliError> {
        self.with_cluster(async |api| Ok(self.config_in(&api, snapshot).await))
    }
}
