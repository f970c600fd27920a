//! The real `aws` against moto, in a network with no way out, and with made-up credentials.
//!
//! The kubeconfig is as `aws eks update-kubeconfig` writes it. Two things make it lead to the real
//! API server of the test: a relay puts that server's address and CA into moto's answers, and a
//! token webhook accepts the tokens of `aws eks get-token`, as EKS's own does.

use std::{
    env, fs,
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{add_node, cloud_gaps, roll_of};
use crate::harness::{
    cluster::Cluster,
    namespaces::enter_closed_network,
    net::{Message, TcpServer, respond},
    nodes::SERVER_FLAG,
    process::{Daemon, Ran, run, upgate_binary},
    tools, wait_until,
};

const MOTO: &str = "127.0.0.1:5000";
/// moto puts whoever assumes it into that account.
const ROLE: &str = "arn:aws:iam::111111111111:role/auditor";
const SECRET: &str = "made-up-secret-key";

fn token_webhook() -> TcpServer {
    TcpServer::start("127.0.0.1:0", |mut client| {
        let request = Message::read(&mut BufReader::new(&client))?;
        let mut review: Value = serde_json::from_slice(&request.body)?;
        let token = review["spec"]["token"].as_str().unwrap_or_default();
        review["status"] = json!({
            "authenticated": token.starts_with("k8s-aws-v1."),
            "user": {"username": "aws", "groups": ["system:masters"]},
        });
        respond(&mut client, 200, &review.to_string())
    })
}

fn relay_to_moto(cluster: &Cluster) -> TcpServer {
    let endpoint = cluster.url();
    let authority = STANDARD.encode(&cluster.identity.ca);
    TcpServer::start("127.0.0.1:0", move |mut client| -> io::Result<()> {
        let request = Message::read(&mut BufReader::new(&client))?;
        let mut moto = TcpStream::connect(MOTO)?;
        moto.write_all(&[request.head.as_bytes(), &request.body].concat())?;
        let answer = Message::read(&mut BufReader::new(moto))?;
        match serde_json::from_slice::<Value>(&answer.body) {
            Ok(mut body) if body["cluster"].is_object() => {
                body["cluster"]["endpoint"] = endpoint.as_str().into();
                body["cluster"]["certificateAuthority"]["data"] = authority.as_str().into();
                respond(&mut client, 200, &body.to_string())
            }
            _ => client.write_all(&[answer.head.as_bytes(), &answer.body].concat()),
        }
    })
}

/// A user's home, with the profiles `own` and `assuming`, and no default one.
struct Home<'a> {
    folder: &'a Path,
    aws: PathBuf,
    endpoint: String,
}

impl Home<'_> {
    fn write_profiles(&self) {
        let config = format!(
            "[profile own]\naws_access_key_id = made-up\naws_secret_access_key = {SECRET}\n\
             [profile assuming]\nsource_profile = own\nrole_arn = {ROLE}\n"
        );
        fs::create_dir(self.folder.join(".aws")).unwrap();
        fs::write(self.folder.join(".aws/config"), config).unwrap();
    }

    fn run(&self, program: &Path, words: &str) -> Ran {
        let inherited = env::var_os("PATH").unwrap();
        let first = self.aws.parent().map(Path::to_owned);
        let path = env::join_paths(first.into_iter().chain(env::split_paths(&inherited))).unwrap();
        let mut command = Command::new(program);
        command.env_clear().env("PATH", path).env("HOME", self.folder).current_dir(self.folder);
        command.env("AWS_ENDPOINT_URL", &self.endpoint).env("AWS_EC2_METADATA_DISABLED", "true");
        run(command.env("AWS_MAX_ATTEMPTS", "1").args(words.split_whitespace()), "")
    }

    fn aws(&self, profile: &str, words: &str) -> String {
        let words = format!("--profile {profile} --region eu-north-1 {words}");
        self.run(&self.aws, &words).ok().stdout.trim().into()
    }

    /// The cluster `shop`, with the node group `web`, in the account of that profile.
    fn create_cluster(&self, profile: &str, update_config: &str) {
        let first_subnet = "ec2 describe-subnets --query Subnets[0].SubnetId --output text";
        let subnet = self.aws(profile, first_subnet);
        let network = format!("--resources-vpc-config subnetIds={subnet}");
        self.aws(profile, &format!("eks create-cluster --name shop --role-arn {ROLE} {network}"));
        let group = "--cluster-name shop --nodegroup-name web";
        let definition = format!(
            "--subnets {subnet} --node-role {ROLE} --labels team=shop --ami-type CUSTOM \
             --taints key=web,value=yes,effect=NO_SCHEDULE"
        );
        self.aws(profile, &format!("eks create-nodegroup {group} {definition}"));
        let update = format!("eks update-nodegroup-config {group} --update-config {update_config}");
        self.aws(profile, &update);
    }
}

#[test]
#[ignore = "needs root; `make oracle-clouds` runs it"]
fn aws_gives_each_context_its_own_node_groups_settings() {
    // Whatever has to be installed is, while there is still a network.
    let (aws, moto_server) = (tools::aws(), tools::moto_server());
    let _ = (tools::etcd(), tools::server("kube-apiserver", tools::NEWEST));
    let folder = TempDir::with_prefix("upgate-").unwrap();
    let path = |name: &str| folder.path().join(name);
    enter_closed_network(folder.path());

    let mut moto = Command::new(moto_server);
    let _moto = Daemon::start(moto.args(["--host", "127.0.0.1", "--port", "5000"]), &path("log"));
    let tokens = token_webhook();
    let webhook = json!({
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", tokens.address)}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}], "current-context": "a",
    });
    fs::write(path("webhook.json"), webhook.to_string()).unwrap();
    let flag =
        format!("--authentication-token-webhook-config-file={}", path("webhook.json").display());
    let cluster = Cluster::with(tools::NEWEST, &[SERVER_FLAG, &flag]);
    for name in ["a", "b", "c", "d"] {
        add_node(&cluster, name, json!({"eks.amazonaws.com/nodegroup": "web"}), json!({}));
    }
    let relay = relay_to_moto(&cluster);
    wait_until("moto listens", || TcpStream::connect(MOTO).is_ok());

    let home = Home { folder: folder.path(), aws, endpoint: format!("http://{}", relay.address) };
    home.write_profiles();
    home.create_cluster("own", "maxUnavailable=3,updateStrategy=MINIMAL");
    home.create_cluster("assuming", "maxUnavailablePercentage=50,updateStrategy=MINIMAL");
    let write = "eks update-kubeconfig --name shop";
    home.aws("own", &format!("{write} --alias own --user-alias own"));
    home.aws("own", &format!("{write} --alias by-role --user-alias by-role --role-arn {ROLE}"));

    let audit = "audit --contexts own,by-role --save saved.gz --request-timeout 5m -o json";
    let fleet = home.run(&upgate_binary(), audit).ok().json();
    let [own, by_role] = &fleet["clusters"].as_array().unwrap()[..] else { panic!("{fleet:#}") };
    for (report, unavailable) in [(own, 3), (by_role, 2)] {
        let roll = roll_of(report, "web");
        assert_eq!([&roll["surge"], &roll["unavailable"]], [0, unavailable], "{report:#}");
        assert!(report["findings"].to_string().contains("an image of your own"), "{report:#}");
        // moto lacks these three calls.
        let gaps = cloud_gaps(report);
        println!("{roll}\n{gaps:#?}");
        let lacked = ["list-addons", "list-insights", "describe-cluster-versions"];
        assert!(gaps.iter().all(|gap| lacked.iter().any(|call| gap.contains(call))), "{gaps:#?}");
    }

    let mut saved = String::new();
    GzDecoder::new(fs::File::open(path("saved.gz")).unwrap()).read_to_string(&mut saved).unwrap();
    for kept in [r#""team":"shop""#, r#""effect":"NoSchedule""#, r#""zone":"eu-north-1"#] {
        assert!(saved.contains(kept), "{kept}");
    }
    assert!(!saved.contains(SECRET) && !saved.contains(ROLE));
}
