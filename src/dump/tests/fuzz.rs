//! Damaged dumps, from the first byte to the verdict. With `UPGATE_SWEEP` it runs for ten minutes.

use std::{
    env,
    io::{self, Write},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Limits, audit_file, forms::*};

const QUICK_CASES: u64 = 120;
const SWEEP: Duration = Duration::from_mins(10);
/// A case takes some milliseconds.
const HANG: Duration = Duration::from_mins(2);

const SYNTAX: [&str; 24] = [
    "",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "\\",
    ":",
    ",",
    "null",
    "-1e999",
    "\n",
    "\r",
    "\n---\n",
    "\n- ",
    "&a ",
    "*a",
    "<<: ",
    "é",
    "\u{feff}",
    "\nitems:\n",
    "\"items\":",
    "\n==== START logs for ",
    "\t",
];

fn damage_bytes(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = (at + random.usize(..12)).min(bytes.len());
        let insert: Vec<u8> = match random.u8(..12) {
            0 => return bytes.truncate(at),
            1 => random.choice(["[", "{\"a\":", "- "]).unwrap().repeat(3000).into(),
            // These keep the length, and so an archive's offsets.
            2..6 => (at..end).map(|_| random.u8(..)).collect(),
            _ => random.choice(SYNTAX).unwrap().into(),
        };
        bytes.splice(at..end, insert);
    }
}

/// Leaves valid JSON, which gets past the readers and into the sources and rules.
fn damage_value(random: &mut Rng, value: &mut Value) {
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = random.choice(children)
        && random.u8(..8) > 0
    {
        return damage_value(random, child);
    }
    let odd = json!([
        null, true, -1, 0, 4_294_967_295_u32, 1e300, "", "null", "é/..%00", "List",
        "v1.4294967295.0",
        "9999-12-30T00:00:00Z", "-009999-01-03T00:00:00Z", [], [null], {}, {"items": [{}]},
    ]);
    *value = random.choice(odd.as_array().unwrap()).unwrap().clone();
}

struct Samples {
    objects: Vec<Value>,
    texts: [Vec<u8>; 5],
    bundles: [Files; 4],
    archives: [Vec<u8>; 4],
}

impl Samples {
    fn new() -> Self {
        let whole = list(&objects());
        let texts = [
            as_json(&whole).into(),
            as_yaml(&whole).into(),
            utf16(&as_yaml(&whole)),
            cluster_info_stream(as_json, "").into(),
            cluster_info_stream(as_yaml, "---\n").into(),
        ];
        let plain = tar(&must_gather());
        let archives = [gzip(&plain), xz(&plain), zip(&rancher()), plain];
        let bundles = [cluster_info_folder(), troubleshoot(), rancher(), must_gather()];
        Self { objects: objects(), texts, bundles, archives }
    }

    fn damaged(&self, seed: u64) -> Vec<u8> {
        let random = &mut Rng::with_seed(seed);
        let mut bytes = match random.u8(..4) {
            0 => random.choice(&self.texts).unwrap().clone(),
            1 => random.choice(&self.archives).unwrap().clone(),
            2 => {
                let mut files = random.choice(&self.bundles).unwrap().clone();
                let file = random.choice(files.values_mut()).unwrap();
                damage_bytes(random, file);
                return tar(&files);
            }
            _ => {
                let mut objects = self.objects.clone();
                for _ in 0..random.usize(1..4) {
                    let object = random.choice(&mut objects).unwrap();
                    damage_value(random, object);
                }
                return list(&objects).to_string().into();
            }
        };
        damage_bytes(random, &mut bytes);
        bytes
    }
}

#[test]
fn no_damaged_dump_makes_upgate_panic_or_hang() {
    let is_sweep = env::var_os("UPGATE_SWEEP").is_some();
    let (samples, started) = (Samples::new(), Instant::now());
    let has_time =
        |seed: &u64| if is_sweep { started.elapsed() < SWEEP } else { *seed < QUICK_CASES };
    let (mut judged, mut refused) = (0, 0);
    for seed in (0..).take_while(has_time) {
        let bytes = samples.damaged(seed);
        let (sender, outcome) = mpsc::channel();
        thread::spawn(move || sender.send(audit_file(Limits::STATED, &bytes, &[])).is_ok());
        let outcome = outcome.recv_timeout(HANG).unwrap_or_else(|error| panic!("{seed}: {error}"));
        // A panic on one of upgate's own threads comes back as an error or a gap.
        let said = format!("{outcome:?}");
        assert!(!said.contains("upgate crashed") && !said.contains("panicked"), "{seed}: {said}");
        *(if outcome.is_ok() { &mut judged } else { &mut refused }) += 1;
    }
    assert!(judged > QUICK_CASES / 4 && refused > QUICK_CASES / 4, "{judged}, {refused}");
    if is_sweep {
        writeln!(io::stderr(), "{judged} dumps were judged, and {refused} refused").unwrap();
    }
}
