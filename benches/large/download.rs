//! The lists that an audit asks for, fetched in turn and thrown away.

use std::process::Command;

use crate::harness::{client::Client, cluster::Cluster, process::upgate_binary, proxy::Proxy};

pub struct Download {
    /// The path and the `Accept` header of each list's first page.
    lists: Vec<(String, String)>,
}

impl Download {
    pub fn of_an_audit(cluster: &Cluster) -> Self {
        let proxy = Proxy::start(cluster);
        let kubeconfig = cluster.write_kubeconfig("proxied", &proxy.url(), &cluster.admin_token);
        let mut audit = Command::new(upgate_binary());
        audit.args(["audit", "--kubeconfig", &kubeconfig]).env("NO_PROXY", "*").output().unwrap();
        let lists = proxy.requests().into_iter().filter_map(|request| {
            let path = request.subject();
            let is_first_page = path.contains("limit=") && !path.contains("continue=");
            is_first_page.then(|| (path.to_owned(), request.header("accept").unwrap().to_owned()))
        });
        Self { lists: lists.collect() }
    }

    /// Returns the number of bytes.
    pub fn run(&self, cluster: &Client) -> usize {
        let mut bytes = 0;
        for (first_page, accept) in &self.lists {
            let (client, mut page) = (cluster.with_header("Accept", accept), first_page.clone());
            loop {
                let answer = client.get(&page);
                assert!(answer.is_ok() || answer.status == 404, "{page}: {}", answer.body);
                bytes += answer.body.len();
                let head = answer.body.split(r#""items":"#).next().unwrap();
                let Some((_, token)) = head.split_once(r#""continue":""#) else { break };
                page = format!("{first_page}&continue={}", token.split('"').next().unwrap());
            }
        }
        bytes
    }
}
