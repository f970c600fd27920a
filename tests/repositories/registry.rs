//! Charts in an OCI registry.

use std::{
    collections::HashMap,
    fs,
    io::{BufReader, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use ring::digest;
use serde_json::{Value, json};

use crate::{
    fixtures::{helm_release, stalled, with_chart, with_spec},
    harness::{
        net::{Message, TcpServer},
        objects::stream,
    },
};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// The part of the distribution API that a pull needs, with the chart `charts/web` 1.0.0.
///
/// <https://github.com/opencontainers/distribution-spec/blob/main/spec.md#pull>
struct Registry {
    server: TcpServer,
    manifest_digest: String,
    requests: Arc<AtomicUsize>,
}

fn digest_of(bytes: &[u8]) -> String {
    let hash = digest::digest(&digest::SHA256, bytes);
    let hex: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}

impl Registry {
    fn start() -> Self {
        let source = with_chart(&[]);
        source.sh("helm package charts/web").ok();
        let chart = fs::read(source.path("web-1.0.0.tgz")).unwrap();
        let config = br#"{"apiVersion": "v2", "name": "web", "version": "1.0.0"}"#.to_vec();
        let descriptor = |sort: &str, bytes: &[u8]| {
            let media_type = format!("application/vnd.cncf.helm.{sort}");
            json!({"mediaType": media_type, "digest": digest_of(bytes), "size": bytes.len()})
        };
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST,
            "config": descriptor("config.v1+json", &config),
            "layers": [descriptor("chart.content.v1.tar+gzip", &chart)],
        });
        let manifest = manifest.to_string().into_bytes();
        let manifest_digest = digest_of(&manifest);
        let answers = HashMap::from([
            ("tags/list".to_owned(), br#"{"name": "charts/web", "tags": ["1.0.0"]}"#.to_vec()),
            ("manifests/1.0.0".to_owned(), manifest.clone()),
            (format!("manifests/{manifest_digest}"), manifest),
            (format!("blobs/{}", digest_of(&config)), config),
            (format!("blobs/{}", digest_of(&chart)), chart),
        ]);

        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        let server = TcpServer::start("127.0.0.1:0", move |mut socket| {
            let request = Message::read(&mut BufReader::new(&socket))?;
            counter.fetch_add(1, Ordering::SeqCst);
            let path = request.subject().trim_start_matches("/v2/charts/web/");
            let (status, body) = match answers.get(path) {
                Some(body) => ("200 OK", &body[..]),
                None => ("404 Not Found", &[][..]),
            };
            write!(socket, "HTTP/1.1 {status}\r\nContent-Type: {MANIFEST}\r\n")?;
            write!(socket, "Docker-Content-Digest: {}\r\n", digest_of(body))?;
            write!(socket, "Content-Length: {}\r\nConnection: close\r\n\r\n", body.len())?;
            socket.write_all(body)
        });
        Self { server, manifest_digest, requests }
    }
}

#[test]
fn a_chart_is_pulled_by_tag_range_or_digest_and_only_on_request() {
    let registry = Registry::start();
    let url = format!("oci://{}/charts", registry.server.address);
    let source =
        |kind, name: &str, spec| with_spec("source.toolkit.fluxcd.io/v1", kind, name, spec);
    let one = json!({"values": {"replicas": 1}});
    let referring = |name: &str, reference: Value| {
        let spec = json!({"url": format!("{url}/web"), "insecure": true, "ref": reference});
        let mut release = one.clone();
        release["chartRef"] = json!({"kind": "OCIRepository", "name": name});
        let name = format!("a/{name}");
        [
            source("OCIRepository", &name, spec),
            with_spec("helm.toolkit.fluxcd.io/v2", "HelmRelease", &name, release),
        ]
    };
    let chart = json!({"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "all"}});
    let objects = [
        referring("tag", json!({"tag": "1.0.0"})),
        referring("range", json!({"semver": "1.x", "tag": "gone"})),
        referring("digest", json!({"digest": registry.manifest_digest})),
        [
            source("HelmRepository", "a/all", json!({"type": "oci", "url": url, "insecure": true})),
            helm_release("a/named", chart, one.clone()),
        ],
    ];
    let checkout = crate::Checkout::of(&[("all.yaml", stream(&objects.concat()))]);

    assert_eq!(stalled(&checkout, ""), [""; 0]);
    assert_eq!(registry.requests.load(Ordering::SeqCst), 0);
    assert_eq!(stalled(&checkout, "--allow-remote"), ["a/digest", "a/named", "a/range", "a/tag"]);

    checkout.write("all.yaml", &stream(&referring("gone", json!({"tag": "2.0.0"}))));
    checkout.sh("upgate check . --allow-remote").fails_with("--version 2.0.0` failed");
}
