//! The flags of `serve`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use crate::{config::Mode, duration::parse_duration};

#[derive(Debug, clap::Args)]
pub struct ServeOptions {
    /// The webhook's address (TLS)
    #[arg(long, default_value = "0.0.0.0:8443", value_name = "ADDRESS")]
    #[arg(value_parser = parse_address)]
    pub(super) listen: SocketAddr,
    /// The address of /livez, /readyz, /metrics and /findings
    #[arg(long, default_value = "0.0.0.0:8080", value_name = "ADDRESS")]
    #[arg(value_parser = parse_address)]
    pub(super) admin_listen: SocketAddr,
    /// What to do about an error
    #[arg(long, value_enum, default_value_t)]
    pub(super) mode: Mode,
    /// What to do about a write that starts an upgrade while the audit has errors
    #[arg(long, value_enum, default_value_t)]
    pub(super) hold: HoldMode,
    /// Audit the Cluster API and Rancher clusters that this one manages
    #[arg(long)]
    pub(super) workload_clusters: bool,
    /// Publish the background audit's findings as OpenReports
    #[arg(long)]
    pub(super) open_reports: bool,
    #[command(flatten)]
    pub(super) opt_ins: OptIns,
    /// The namespace that upgate is installed in
    #[arg(long, short, default_value = "upgate-system")]
    pub(super) namespace: String,
    /// Serve this PEM certificate chain, reloading it when it changes, instead of managing one
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    pub(super) tls_cert: Option<PathBuf>,
    /// The PEM private key of --tls-cert
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    pub(super) tls_key: Option<PathBuf>,
    /// How long a self-managed certificate lasts; it is renewed after two thirds of that
    #[arg(long, default_value = "8760h", value_name = "DURATION")]
    #[arg(value_parser = parse_lifetime)]
    pub(super) cert_lifetime: Duration,
    /// The time between background audits, and so between requests for /openapi/v2
    #[arg(long, default_value = "5m", value_name = "DURATION")]
    #[arg(value_parser = parse_duration)]
    pub(super) audit_interval: Duration,
    /// How long to keep answering after SIGTERM, while the Service drops this pod
    #[arg(long, default_value = "5s", value_name = "DURATION")]
    #[arg(value_parser = parse_duration)]
    pub(super) shutdown_delay: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum HoldMode {
    /// Nothing
    Off,
    /// Allow it, with the errors as warnings
    #[default]
    Warn,
    /// Deny it
    Deny,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct OptIns {
    /// In audits, read Helm's release Secrets and ConfigMaps
    #[arg(long)]
    pub helm_releases: bool,
    /// In audits, read each kubelet's cgroup version and settings
    #[arg(long)]
    pub read_kubelets: bool,
    /// In audits, ask by dry runs whether pods can be evicted and replaced
    #[arg(long)]
    pub rehearse: bool,
}

/// Takes `ADDRESS:PORT`, `:PORT` or `PORT`.
fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let on_any_address =
        text.trim_start_matches(':').parse().map(|port| SocketAddr::from(([0, 0, 0, 0], port)));
    on_any_address
        .or_else(|_| text.parse())
        .map_err(|_| "expected an address such as 0.0.0.0:8443 or [::]:8443".into())
}

fn parse_lifetime(text: &str) -> Result<Duration, String> {
    // Less would leave no time for an old and a new CA to overlap.
    Some(parse_duration(text)?)
        .filter(|lifetime| lifetime.as_secs() >= 30)
        .ok_or_else(|| "expected at least 30s".into())
}
