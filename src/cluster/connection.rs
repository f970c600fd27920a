//! Which cluster to talk to, and as whom.

use std::{
    env, io,
    path::{self, PathBuf},
};

use kube::config::{KubeConfigOptions, Kubeconfig};

use super::kubeconfig_entry::KubeconfigEntry;
use crate::{finding::fix::Destination, text::with_causes};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    /// The context in use. `None` under a pod's ServiceAccount.
    pub fn name(&self) -> Option<String> {
        self.context.clone().or_else(|| self.read().ok()?.current_context)
    }

    /// Whether a flag names the cluster.
    pub fn is_chosen(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// What a pasted command needs in order to reach the same cluster.
    pub fn destination(&self) -> Destination {
        // kubectl's flag takes one file, so a list of them is left to the reader's own $KUBECONFIG.
        let from_environment = || {
            let listed = env::var_os("KUBECONFIG")?;
            let files = env::split_paths(&listed).filter(|file| !file.as_os_str().is_empty());
            match &Vec::from_iter(files)[..] {
                [only] => Some(only.clone()),
                _ => None,
            }
        };
        let file = self.kubeconfig.clone().or_else(from_environment);
        let file = file.map(|file| path::absolute(&file).unwrap_or(file));
        Destination {
            kubeconfig: file.map(|file| file.to_string_lossy().into()),
            context: self.name().map(Into::into),
        }
    }

    /// Another context of the same kubeconfig.
    pub fn with_context(&self, name: &str) -> Self {
        Self { context: Some(name.into()), ..self.clone() }
    }

    /// The names of the kubeconfig's contexts.
    pub fn contexts(&self) -> Result<Vec<String>, String> {
        Ok(self.read()?.contexts.into_iter().map(|context| context.name).collect())
    }

    /// The context in use. `None` under a pod's ServiceAccount.
    pub(super) fn entry(&self) -> Option<KubeconfigEntry> {
        KubeconfigEntry::of(self.read().ok()?, &self.name()?)
    }

    fn read(&self) -> Result<Kubeconfig, String> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        file.map_err(|error| with_causes(&error))
    }

    /// The pod's ServiceAccount is used only where there is no kubeconfig at all. In place of a
    /// broken one, it would give a verdict on the cluster that a CI job runs in.
    pub(super) async fn load(&self) -> Result<kube::Config, String> {
        if !self.is_chosen() && !has_default_kubeconfig() {
            return kube::Config::incluster().map_err(|error| {
                format!(
                    "there is no --kubeconfig, $KUBECONFIG or ~/.kube/config, and no pod's \
                     ServiceAccount: {}",
                    with_causes(&error)
                )
            });
        }
        select(self.read()?, self.context.clone()).await
    }
}

fn has_default_kubeconfig() -> bool {
    let is_in = |folder: PathBuf| match folder.join("config").symlink_metadata() {
        Ok(_) => true,
        Err(error) => error.kind() != io::ErrorKind::NotFound && folder.is_dir(),
    };
    env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty())
        || env::home_dir().is_some_and(|home| is_in(home.join(".kube")))
}

async fn select(file: Kubeconfig, context: Option<String>) -> Result<kube::Config, String> {
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| with_causes(&error))
}

/// A kubeconfig that someone else wrote. It may neither run a command nor read a file, such as
/// the token of upgate's own ServiceAccount.
pub(super) async fn load_inline(text: &str) -> Result<kube::Config, String> {
    // The parser's message would quote the credentials.
    let file = Kubeconfig::from_yaml(text).map_err(|_| "the text is not a kubeconfig")?;
    match outside_reference(&file) {
        Some(field) => Err(format!(
            "the kubeconfig names a command or a file in `{field}`; only inline credentials \
             are used"
        )),
        None => select(file, None).await,
    }
}

fn outside_reference(file: &Kubeconfig) -> Option<&'static str> {
    let clusters = file.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let of_clusters =
        clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
    let users = file.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    let of_users = users.flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    of_clusters.chain(of_users).find_map(|(field, is_set)| is_set.then_some(field))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(cluster: &str, user: &str) -> String {
        format!(
            "current-context: a\n\
             contexts: [{{name: a, context: {{cluster: c, user: u}}}},\n  \
                        {{name: b, context: {{cluster: d, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:1', {cluster}}}}},\n  \
                        {{name: d, cluster: {{server: 'https://127.0.0.2:1'}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}]"
        )
    }

    #[tokio::test]
    async fn a_foreign_kubeconfig_may_name_no_command_and_no_file() {
        assert!(load_inline(&kubeconfig("", "token: t")).await.is_ok());
        for (cluster, user, field) in [
            ("certificate-authority: ca.crt", "", "`certificate-authority`"),
            ("", "exec: {command: 'true'}", "`exec`"),
            ("", "auth-provider: {name: gcp}", "`auth-provider`"),
            ("", "tokenFile: token", "`tokenFile`"),
            ("", "client-certificate: tls.crt", "`client-certificate`"),
            ("", "client-key: tls.key", "`client-key`"),
        ] {
            let error = load_inline(&kubeconfig(cluster, user)).await.unwrap_err();
            assert!(error.contains(field), "{error}");
        }
        let error = load_inline("users: [{user: {token: hush").await.unwrap_err();
        assert_eq!(error, "the text is not a kubeconfig");
    }

    #[tokio::test]
    async fn each_context_of_a_file_can_be_loaded() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig("", "token: t")).unwrap();
        let connection = Connection { kubeconfig: Some(file.path().into()), context: None };
        assert_eq!(connection.contexts().unwrap(), ["a", "b"]);
        let config = connection.with_context("b").load().await.unwrap();
        assert_eq!(config.cluster_url.host(), Some("127.0.0.2"));
        assert!(connection.with_context("c").load().await.is_err());
    }
}
