//! "Does this pod fit this node", for generated pods and nodes. An extender learns which nodes the
//! real scheduler's filters have passed, and refuses them all, so that no probe changes the
//! cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::BufReader,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    is_sweep,
    net::{Message, TcpServer, respond},
    nodes::Nodes,
    objects::{merged, object},
    wait_for, wait_until,
};

const NODES: usize = 20;
const RESIDENTS: usize = 50;
const VOLUMES: usize = 24;
const PROBES: usize = 400;
const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const SPACES: [&str; 3] = ["one", "two", "three"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const GPU: &str = "example.com/gpu";
const REFUSAL: &str = "refused by the test";

struct Dice(Rng);

impl Dice {
    fn one_in(&mut self, times: u8) -> bool {
        self.0.u8(..times) == 0
    }

    fn pick(&mut self, values: Value) -> Value {
        self.0.choice(values.as_array().unwrap()).unwrap().clone()
    }

    fn sometimes(&mut self, times: u8, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.one_in(times) { make(self) } else { Value::Null }
    }

    fn few(&mut self, make: impl Fn(&mut Self) -> Value) -> Value {
        (0..1 + usize::from(self.one_in(3))).map(|_| make(self)).collect()
    }

    fn node_name(&mut self) -> String {
        format!("n{}", self.0.usize(..NODES))
    }

    fn node(&mut self) -> Value {
        let taint = |it: &mut Self| {
            let effect = it.pick(json!(["NoSchedule", "NoExecute", "PreferNoSchedule"]));
            json!([{"key": "team", "value": it.pick(json!(["a", "b"])), "effect": effect}])
        };
        json!({
            "metadata": {"labels": {
                ZONE: self.pick(json!(["a", "b", "c", "a", "b", "c", null])),
                "disk": self.pick(json!(["ssd", "hdd", null])), "size": self.0.u8(..9).to_string(),
            }},
            "spec": {"unschedulable": self.one_in(8), "taints": self.sometimes(5, taint)},
            "status": {"allocatable": {
                "cpu": self.pick(json!(["2", "4", "7900m"])),
                "memory": self.pick(json!(["4Gi", "9G"])),
                "pods": self.pick(json!([3, 110, 110, 110])), GPU: self.pick(json!([2, null])),
                "ephemeral-storage": "10Gi",
            }},
        })
    }

    fn node_terms(&mut self, may_name: bool) -> Value {
        let terms = self.few(|it| {
            let [one, other] = [it.node_name(), it.node_name()];
            if may_name && it.one_in(5) {
                return json!({"matchFields": [{"key": "metadata.name", "operator": "NotIn",
                    "values": [one]}]});
            }
            let requirements = json!([
                {"key": ZONE, "operator": "In", "values": ["a", "b"]},
                {"key": "disk", "operator": "NotIn", "values": ["ssd"]},
                {"key": "disk", "operator": "Exists"}, {"key": ZONE, "operator": "DoesNotExist"},
                {"key": "size", "operator": "Gt", "values": ["3"]},
                {"key": "size", "operator": "Lt", "values": ["6"]},
                {"key": HOST, "operator": "In", "values": [one, other]},
            ]);
            json!({"matchExpressions": it.few(|it| it.pick(requirements.clone()))})
        });
        json!({"nodeSelectorTerms": terms})
    }

    fn volume(&mut self, name: &str) -> Value {
        let key = if self.one_in(2) { ZONE } else { "failure-domain.beta.kubernetes.io/zone" };
        let zones = self.sometimes(4, |it| json!({key: it.pick(json!(["a", "a__b"]))}));
        json!({"metadata": {"labels": zones}, "spec": {
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"],
            "csi": {"driver": self.pick(json!(["limited.test", "limited.test", "free.test"])),
                "volumeHandle": name},
            "nodeAffinity": self.sometimes(4, |it| json!({"required": it.node_terms(false)})),
        }})
    }

    fn container(&mut self, name: &str) -> Value {
        let amounts = json!({
            "cpu": self.pick(json!(["100m", "500m", "1500m", "0", null])),
            "memory": self.pick(json!(["1Gi", "1500M", "100m", null, null])),
            "ephemeral-storage": self.sometimes(10, |_| json!("6Gi")),
        });
        let side = if self.one_in(5) { "limits" } else { "requests" };
        let resources = merged(
            json!({side: amounts}),
            &json!({"limits": {GPU: self.sometimes(12, |_| json!(1))}}),
        );
        let ports = self.sometimes(6, |it| {
            let port = if name == "main" { 80 } else { 81 };
            json!([{
                "containerPort": port, "hostPort": port,
                "protocol": it.pick(json!(["TCP", "TCP", "UDP"])),
                "hostIP": it.pick(json!([null, "0.0.0.0", "127.0.0.2", "127.0.0.3"])),
            }])
        });
        json!({"name": name, "image": "example.invalid/a", "resources": resources, "ports": ports})
    }

    fn selector(&mut self) -> Value {
        let app = self.pick(json!(["a", "b", "c", "rare"]));
        self.pick(json!([
            {"matchLabels": {"app": app}}, {"matchLabels": {"app": app}},
            {"matchLabels": {"app": app}},
            {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [app]}]},
            {"matchExpressions": []}, null,
        ]))
    }

    fn pod_terms(&mut self, keys: Value) -> Value {
        json!({REQUIRED: self.few(|it| json!({
            "topologyKey": it.pick(keys.clone()), "labelSelector": it.selector(),
            "namespaces": it.sometimes(4, |_| json!(["one", "two"])),
            "namespaceSelector": it.sometimes(4,
                |it| it.pick(json!([{"matchLabels": {"name": "two"}}, {"matchExpressions": []}]))),
        }))})
    }

    fn spread(&mut self, key: &str) -> Value {
        let (selector, is_soft) = (self.selector(), self.one_in(8));
        let policy = json!([null, "Honor", "Ignore"]);
        json!({
            "topologyKey": key, "maxSkew": self.pick(json!([1, 1, 2])),
            "whenUnsatisfiable": if is_soft { "ScheduleAnyway" } else { "DoNotSchedule" },
            "minDomains": self.sometimes(4, |it| json!((!is_soft).then(|| it.0.u8(2..5)))),
            "matchLabelKeys": self.sometimes(4,
                |_| json!((!selector.is_null()).then_some(["revision", "absent"]))),
            "nodeTaintsPolicy": self.pick(policy.clone()), "nodeAffinityPolicy": self.pick(policy),
            "labelSelector": selector,
        })
    }

    fn pod(&mut self, name: &str, is_resident: bool) -> Value {
        let space = self.0.usize(..SPACES.len());
        let init = |it: &mut Self, name| {
            merged(it.container(name), &json!({"restartPolicy": it.pick(json!(["Always", null]))}))
        };
        let tolerations = json!([
            {"operator": "Exists"}, {"key": "team", "value": "a"},
            {"key": "team", "operator": "Exists", "effect": "NoExecute"},
            {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
        ]);
        let claims = |it: &mut Self| {
            let volumes =
                BTreeSet::from_iter([(); 2].map(|()| it.0.usize(..VOLUMES / 3) * 3 + space));
            volumes
                .iter()
                .map(|at| {
                    json!({"name": format!("v{at}"),
                "persistentVolumeClaim": {"claimName": format!("v{at}")}})
                })
                .collect()
        };
        let spread = |it: &mut Self| {
            let keys = it.0.choice([&[ZONE][..], &[ZONE], &[HOST], &["disk", ZONE]]).unwrap();
            keys.iter().map(|key| it.spread(key)).collect()
        };
        // Many of these among the residents would leave no node for any probe.
        let (shunning, keys) = if is_resident {
            (8, json!([HOST, HOST, HOST, "size"]))
        } else {
            (5, json!([HOST, ZONE]))
        };
        let mut spec = json!({
            "containers": [self.container("main")],
            "initContainers": self.sometimes(4, |it| json!([init(it, "first"),
                merged(init(it, "second"), &json!({"ports": null}))])),
            "runtimeClassName": self.sometimes(8, |_| json!("heavy")),
            "tolerations": self.sometimes(3, |it| json!([it.pick(tolerations)])),
            "nodeSelector": self.sometimes(8, |_| json!({"disk": "ssd"})),
            "affinity": {
                "nodeAffinity": self.sometimes(5, |it| json!({REQUIRED: it.node_terms(true)})),
                "podAffinity": self.sometimes(6, |it| it.pod_terms(json!([HOST, ZONE]))),
                "podAntiAffinity": self.sometimes(shunning, |it| it.pod_terms(keys)),
            },
            "topologySpreadConstraints": self.sometimes(3, spread),
            "volumes": self.sometimes(4, claims),
            "nodeName": is_resident.then(|| self.node_name()),
        });
        if self.one_in(10) {
            spec["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
            spec = merged(
                spec,
                &json!({"initContainers": null, "resources": {"requests": {"cpu": "3"}}}),
            );
        }
        let apps =
            if is_resident { json!(["a", "b", "c"]) } else { json!(["a", "b", "c", "rare"]) };
        let metadata = json!({
            "labels": {"app": self.pick(apps), "revision": self.pick(json!(["1", "2"]))},
            "ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Probe", "name": name,
                "uid": name, "controller": true}],
        });
        object(
            "v1",
            "Pod",
            &format!("{}/{name}", SPACES[space]),
            json!({"metadata": metadata, "spec": spec}),
        )
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|it| !it.1.is_null())
            .map(|(key, it)| (key, without_nulls(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn populate(cluster: &Cluster, nodes: &Nodes, dice: &mut Dice) {
    let create = |object: Value| {
        let object = without_nulls(object);
        // Admission refuses a pod until it has seen what the pod names.
        wait_until("the object is accepted", || {
            let answer = cluster.create(&object);
            answer.status != 403 && answer.ok().is_ok()
        });
    };
    let overhead = json!({"handler": "a", "overhead": {"podFixed": {"cpu": "600m"}}});
    create(object("node.k8s.io/v1", "RuntimeClass", "heavy", overhead));
    for name in SPACES {
        create(object("v1", "Namespace", name, json!({"metadata": {"labels": {"name": name}}})));
    }
    for name in (0..NODES).map(|at| format!("n{at}")) {
        nodes.add_with(&name, &without_nulls(dice.node()));
        let limit = dice.pick(json!([{"count": 1}, {"count": 2}, null]));
        let drivers = json!([{"name": "limited.test", "nodeID": name, "allocatable": limit}]);
        create(object(
            "storage.k8s.io/v1",
            "CSINode",
            &name,
            json!({"spec": {"drivers": drivers}}),
        ));
    }
    for at in 0..VOLUMES {
        let (name, space) = (format!("v{at}"), SPACES[at % 3]);
        super::case::bound_volume(space, &name, dice.volume(&name)).into_iter().for_each(create);
    }
    (0..RESIDENTS).for_each(|at| create(dice.pod(&format!("resident-{at}"), true)));
    wait_until("the residents run, and the cordons have their taints", || {
        let is_tainted = |node: &Value| {
            node["spec"]["unschedulable"] != true
                || node["spec"]["taints"].to_string().contains("unschedulable")
        };
        nodes.pods().values().flatten().filter(|pod| pod.is_ready).count() == RESIDENTS
            && cluster.get("/api/v1/nodes").json()["items"]
                .as_array()
                .unwrap()
                .iter()
                .all(is_tainted)
    });
    (0..PROBES).for_each(|at| create(dice.pod(&format!("probe-{at}"), false)));
}

#[derive(Default)]
struct Tally {
    /// By upgate's reason, or the empty one for a fit.
    pairs: BTreeMap<String, usize>,
    disagreements: Vec<String>,
    schedulers_words: String,
}

fn compare(seed: u64, tally: &mut Tally) {
    let passed = Arc::new(Mutex::new(BTreeMap::<String, Value>::new()));
    let shared = passed.clone();
    let extender = TcpServer::start("127.0.0.1:0", move |mut socket| {
        let asked: Value =
            serde_json::from_slice(&Message::read(&mut BufReader::new(&socket))?.body)?;
        let nodes = asked["NodeNames"].as_array().unwrap().iter();
        let refusals = Value::from_iter(nodes.map(|node| (node.as_str().unwrap(), REFUSAL)));
        shared.lock().unwrap().insert(
            asked["Pod"]["metadata"]["name"].as_str().unwrap().into(),
            asked["NodeNames"].clone(),
        );
        respond(
            &mut socket,
            200,
            &json!({"NodeNames": [], "FailedAndUnresolvableNodes": refusals}).to_string(),
        )
    });
    let cluster = Nodes::cluster();
    let url = format!("http://{}", extender.address);
    let extenders = json!([{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": true}]);
    let nodes = Nodes::with_scheduler(&cluster, json!({"extenders": extenders}));
    populate(&cluster, &nodes, &mut Dice(Rng::with_seed(seed)));
    let probes = wait_for("the scheduler has tried every probe", || {
        let tried = nodes.pods().values().flatten().filter(|pod| pod.is_unschedulable).count();
        (tried == PROBES)
            .then(|| cluster.get("/api/v1/pods?fieldSelector=status.phase=Pending").json())
    });
    let saved = cluster.path("saved.json.gz");
    cluster.upgate(&["audit", "--fail-on=never", "--save", saved.to_str().unwrap()], "");
    let (misfits, passed) = (upgate::misfits_in(&saved).unwrap(), passed.lock().unwrap());
    for probe in probes["items"].as_array().unwrap() {
        let [space, name] = ["namespace", "name"].map(|it| probe["metadata"][it].as_str().unwrap());
        let words = probe["status"]["conditions"][0]["message"].as_str().unwrap();
        tally.schedulers_words += words;
        for (node, misfit) in &misfits[&format!("Probe {space}/{name}")] {
            let fits =
                passed.get(name).is_some_and(|all| all.as_array().unwrap().contains(&json!(node)));
            *tally.pairs.entry(misfit.clone().unwrap_or_default()).or_default() += 1;
            if fits != misfit.is_none() {
                tally
                    .disagreements
                    .push(format!("{name} on {node}: {misfit:?}; {words}\n{}", probe["spec"]));
            }
        }
    }
}

#[test]
fn the_scheduler_agrees_on_which_nodes_each_pod_fits() {
    let mut tally = Tally::default();
    (0..if is_sweep() { 5 } else { 1 }).for_each(|seed| compare(seed, &mut tally));
    let Tally { pairs, disagreements, schedulers_words } = tally;
    println!(
        "{} pairs, {} disagreements: {pairs:#?}",
        pairs.values().sum::<usize>(),
        disagreements.len()
    );
    assert!(disagreements.is_empty(), "{}", disagreements[..disagreements.len().min(5)].join("\n"));
    // Only older schedulers name the taint.
    for reason in pairs.keys().filter_map(|it| it.split(" {").next()) {
        assert!(schedulers_words.contains(reason), "the scheduler never says {reason}");
    }
    // A fit, two taints, five resources and the eleven other reasons that a scheduled pod can have.
    assert_eq!(pairs.len(), 19);
}
