//! One context of a kubeconfig, as far as it shows who wrote it.

use std::{collections::BTreeMap, path::Path};

use kube::config::Kubeconfig;

#[derive(Clone, Debug, Default)]
pub struct KubeconfigEntry {
    pub cluster_name: String,
    pub user_name: String,
    /// The server's host, and the name in its certificate if a tunnel makes that another.
    hosts: Vec<String>,
    /// The credential plugin. Empty if there is none.
    pub command: String,
    arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl KubeconfigEntry {
    pub fn of(file: Kubeconfig, context: &str) -> Option<Self> {
        let context = file.contexts.into_iter().find(|named| named.name == context)?.context?;
        let user_name = context.user?;
        let cluster = file.clusters.into_iter().find(|named| named.name == context.cluster)?;
        let cluster = cluster.cluster?;
        let user = file.auth_infos.into_iter().find(|named| named.name == user_name)?;

        let addresses = cluster.server.iter().chain(&cluster.tls_server_name);
        let mut entry = Self {
            cluster_name: context.cluster,
            user_name,
            hosts: addresses.filter_map(|address| host_of(address)).collect(),
            ..Self::default()
        };
        if let Some(plugin) = user.auth_info.and_then(|user| user.exec) {
            entry.command = plugin.command.unwrap_or_default();
            entry.arguments = plugin.args.unwrap_or_default();
            for mut variable in plugin.env.unwrap_or_default() {
                entry.environment.extend(variable.remove("name").zip(variable.remove("value")));
            }
        }
        Some(entry)
    }

    /// Whether the credential plugin is this program, in whichever folder.
    pub fn runs(&self, program: &str) -> bool {
        Path::new(&self.command).file_name().is_some_and(|name| name == program)
    }

    pub fn has_argument(&self, word: &str) -> bool {
        self.arguments.iter().any(|argument| argument == word)
    }

    /// The value that the credential plugin gets as `FLAG VALUE` or `FLAG=VALUE`.
    pub fn flag(&self, flag: &str) -> Option<&str> {
        let mut arguments = self.arguments.iter();
        while let Some(argument) = arguments.next() {
            if argument == flag {
                return arguments.next().map(String::as_str);
            }
            if let Some((name, value)) = argument.split_once('=')
                && name == flag
            {
                return Some(value);
            }
        }
        None
    }

    /// Whether the entry leads to this URL or host.
    pub fn leads_to(&self, endpoint: &str) -> bool {
        host_of(endpoint).is_some_and(|host| self.hosts.contains(&host))
    }
}

fn host_of(address: &str) -> Option<String> {
    Some(address.parse::<http::Uri>().ok()?.host()?.to_ascii_lowercase())
}
