//! The HTML report in a real browser.

use serde_json::{Value, json};

use crate::harness::{
    browser::Page,
    cluster::Cluster,
    fleet::{kubeconfig, saved_fleet},
    objects::{budget, crd, merged, namespace, object, stream, webhook, webhooks, workload},
    process::upgate,
    tenants::Tenants,
    tools::{NEWEST, OLDEST},
};

const DESK: &str = "width=1280 height=720";
const PHONE: &str = "width=360";

/// Nothing overflows a phone's width, and every command has a button and is printed.
fn assert_whole(page: &Page, least_commands: usize) {
    let script = r#"
        all("details").forEach((it) => (it.open = true));
        const { scrollWidth, clientWidth } = page.documentElement;
        const commands = all("pre.paste").map((it) => it.textContent.replace(/\s/g, ""));
        return [scrollWidth - clientWidth, all(".paste:not(:has(+ button))").length, commands];"#;
    let (overflow, without_button, commands): (i64, u64, Vec<String>) =
        serde_json::from_value(page.ask(PHONE, "", script)).unwrap();
    assert_eq!((overflow, without_button), (0, 0));
    assert!(commands.len() >= least_commands, "{commands:?}");
    let printed = page.printed();
    for command in commands {
        assert!(printed.contains(&command), "{command} is not in {printed}");
    }
}

#[test]
fn a_large_report_can_be_filtered_linked_printed_and_read_on_a_phone() {
    let pair = |nth: usize| {
        let name = format!("team-{}/web-{nth}", nth % 30);
        let owner = json!({"meta.helm.sh/release-name": format!("shop-{}", nth % 3)});
        let mut shut = budget(&name, json!({"maxUnavailable": 0}));
        shut["metadata"]["annotations"] = owner;
        [workload("Deployment", &name, json!({"replicas": 2})), shut]
    };
    let mut objects = Vec::from_iter((0..300).flat_map(pair));
    objects.push(webhooks("guard", [webhook("guard", "", &["nodes"])]));
    let page = Page::new(&upgate(&["check", "-", "-o", "html"], stream(&objects)).stdout);

    let script = r##"
        const counts = [shown(".finding").length];
        for (const [name, value] of [["namespace", "team-7"], ["text", "WEB-37"]]) {
          page.forms[0].elements[name].value = value;
          page.forms[0].dispatchEvent(new Event("input"));
          counts.push(shown(".finding").length);
        }
        return [counts, page.location.hash];"##;
    assert_eq!(page.ask(DESK, "", script), json!([[6, 10, 1], "#namespace=team-7&text=WEB-37"]));
    let count = r#"return shown(".finding").length"#;
    for (link, expected) in [
        ("namespace=team-7&text=WEB-37", 1),
        ("owner=Helm+release+shop-1", 100),
        ("severity=error", 1),
    ] {
        assert_eq!(page.ask(DESK, link, count), expected, "{link}");
    }

    let unfolded = format!(r#"all("details").forEach((it) => (it.open = true)); {count}"#);
    assert_eq!(page.ask("sandbox=allow-same-origin", "", &unfolded), 301, "without scripts");
    assert_whole(&page, 300);
}

#[test]
fn a_fleets_row_leads_to_its_clusters_commands_or_to_why_it_has_no_verdict() {
    let [old, new] = Cluster::pair([OLDEST, NEWEST]);
    for cluster in [&old, &new] {
        cluster.establish(&crd("racks.storage.k8s.io"));
        for nth in 0..8 {
            let name = format!("guard-{nth}");
            cluster.put(&webhooks(&name, [webhook(&name, "", &["nodes"])])).ok();
        }
    }
    let [first, second, dead] = ["production-payments", "staging-payments", "retired"]
        .map(|name| format!("arn:aws:eks:eu-central-1:123456789012:cluster/{name}-blue-2"));
    let file = kubeconfig(&[
        (&first, &old, &old.url()),
        (&second, &new, &new.url()),
        (&dead, &new, "https://127.0.0.1:1"),
    ]);
    let flags = ["--kubeconfig", &file, "--target-version=1.36", "-o", "html"];
    let report = new.upgate(&[&["audit", "--contexts", "*"], &flags[..]].concat(), "");
    let page = Page::new(&report.stdout);

    let script = r#"
        const rows = all("main > section:first-child tbody tr");
        const follow = async (link) => { link.click(); await settle(); };
        await follow(rows[2].querySelector("a"));
        const ofUnreachable = shown(".paste").filter((it) => it.textContent.includes("--context"));
        const reason = page.querySelector(":target").textContent.includes("No verdict: ");
        // The first cluster shares these findings, and its commands come first on the page.
        const offered = () => shown("pre.paste").map((it) => it.textContent);
        await follow(rows[1].querySelector("a"));
        const commands = [...ofUnreachable.map((it) => it.textContent), ...offered()];
        for (const link of page.querySelectorAll(":target a")) {
          await follow(link);
          commands.push(...offered());
        }
        const hops = rows[0].querySelectorAll(".chips .badge").length;
        return [rows.map((it) => it.cells[0].textContent), hops, reason, commands];"#;
    let (verdicts, hops, has_reason, commands): (Value, u8, bool, Vec<String>) =
        serde_json::from_value(page.ask(PHONE, "", script)).unwrap();
    assert_eq!(verdicts, json!(["do not upgrade", "do not upgrade", "unreachable"]));
    assert!(hops == 6 && has_reason);
    assert!(
        commands.len() >= 3 * 9 && commands.iter().all(|it| it.contains(&second)),
        "{commands:?}"
    );
    assert_whole(&page, 18);
}

#[test]
fn backticks_in_a_name_get_no_copy_button() {
    let name = "shop/`kubectl delete namespace shop`";
    let objects = [
        workload("Deployment", name, json!({"replicas": 2})),
        merged(
            budget(name, json!({"maxUnavailable": 0})),
            &json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "`reboot`"}}}),
        ),
    ];
    let page = Page::new(&upgate(&["check", "-", "-o", "html"], stream(&objects)).stdout);
    let script = r#"
        const copied = all("button:not(form *)").map((it) => it.previousElementSibling.textContent);
        return [copied, page.body.innerText];"#;
    let (copied, text): (Vec<String>, String) =
        serde_json::from_value(page.ask(DESK, "", script)).unwrap();
    assert!(
        text.contains("`kubectl delete namespace shop`") && text.contains("`reboot`"),
        "{text}"
    );
    let [only] = &copied[..] else { panic!("{copied:?}") };
    assert!(only.starts_with("kubectl patch 'poddisruptionbudget/`kubectl delete"), "{only}");
}

fn tenants_page(cluster: &Tenants) -> Page {
    Page::new(&cluster.run("audit", &["-o", "html"]).stdout)
}

/// Follows each link twice, the first time with a filter that hides every finding. Each must put
/// something on the screen, and give it the focus.
const LINKS_THAT_FAIL: &str = r##"
    const failing = [];
    for (const link of all("a[href]")) {
      page.forms[0].elements.text.value = "no finding says this";
      page.forms[0].dispatchEvent(new Event("input"));
      for (const attempt of [1, 2]) {
        frames[0].scrollTo(0, 0);
        page.activeElement.blur();
        link.click();
        await settle();
        const target = page.activeElement;
        const top = target.getBoundingClientRect().top;
        const isEmpty = target.matches("#findings, #findings *") && !shown(".finding").length;
        if (target === page.body || isEmpty || top < -1 || top >= frames[0].innerHeight) {
          failing.push(`${link.textContent}, ${attempt}`);
        }
      }
    }
    return [all("a[href]").length, failing];"##;

fn assert_links_lead_somewhere(page: &Page, least: u64) {
    let answer = page.ask(DESK, "", LINKS_THAT_FAIL);
    assert!(answer[0].as_u64() >= Some(least) && answer[1] == json!([]), "{answer}");
}

#[test]
fn the_search_the_links_and_the_copy_buttons_do_as_their_reader_expects() {
    let page = tenants_page(&Tenants::new());
    assert_links_lead_somewhere(&page, 10);
    let script = r##"
        const { text, team } = page.forms[0].elements;
        const enter = (field, value) => {
          field.focus({ preventScroll: true });
          field.value = value;
          page.forms[0].dispatchEvent(new Event("input"));
          return shown(".finding").length;
        };
        frames[0].scrollTo(0, page.getElementById("findings").offsetTop + 1500);
        // Only a fix has these words.
        const inFixes = enter(text, "  patch   poddisruptionbudget/amber-web ");
        const keepsFocus = page.activeElement === text && text.getBoundingClientRect().top >= 0;
        page.forms[0].querySelector("button").click();
        enter(team, "amber");
        const budgets = shown(".finding").filter((it) => it.textContent.includes("no eviction"));

        const button = shown(".paste + button")[0];
        button.click();
        await settle();
        const hasAnswered = button.textContent !== "Copy";
        await new Promise((done) => setTimeout(done, 2500));
        return [inFixes, keepsFocus, budgets.length, hasAnswered, button.textContent];"##;
    assert_eq!(page.ask(DESK, "", script), json!([1, true, 1, true, "Copy"]));
}

#[test]
fn a_plans_timeline_leads_to_each_step_and_its_page_fits_a_phone() {
    let cluster = Tenants::new();
    let steps = cluster.run("plan", &["-o", "json"]).json()["steps"].as_array().unwrap().len();
    let page = Page::new(&cluster.run("plan", &["-o", "html"]).stdout);
    assert_links_lead_somewhere(&page, steps as u64);
    let script = r#"
        const width = (selector) => all(selector)[0].getBoundingClientRect().width;
        const [least, most] = [width(".pool .least"), width(".pool .most")];
        const { scrollWidth, clientWidth } = page.documentElement;
        return [
          shown(".timeline li").length, shown(".step").length,
          all(".timeline")[0].getBoundingClientRect().top < frames[0].innerHeight,
          0 < least && least < most && most <= width(".pool .track") + 2,
          all(".step pre").every((command) => command.nextElementSibling.textContent === "Copy"),
          scrollWidth - clientWidth,
        ];"#;
    for frame in [DESK, "width=360 height=720"] {
        assert_eq!(page.ask(frame, "", script), json!([steps, steps, true, true, true, 0]));
    }
}

#[test]
fn no_hop_is_clear_while_an_add_on_is_out_of_its_range() {
    let addons = [
        ("a", "kedacore/keda:2.19.0"),
        ("b", "kedacore/keda:2.15.0"),
        ("c", "kedacore/keda:2.20.0"),
    ]
    .map(|(space, image)| {
        let pod = json!({"containers": [{"name": "main", "image": image}]});
        let template = json!({"template": {"spec": pod}});
        [namespace(space), workload("Deployment", &format!("{space}/keda"), template)]
    });
    let mut cluster = Tenants::empty();
    cluster.0.extend(addons.into_iter().flatten());
    let script = r##"
        const texts = (elements) => [...elements].map((it) => it.textContent);
        const rows = all("#addons tbody tr").map((row) => texts(row.querySelectorAll(".badge")));
        return [texts(all(".cards h3:not(:has(+ .nodes))")), rows];"##;
    let page = tenants_page(&cluster);
    let (hops, rows): (Vec<String>, Value) =
        serde_json::from_value(page.ask(DESK, "", script)).unwrap();
    assert!(hops.len() == 3 && hops.iter().all(|hop| hop.contains("out of range")), "{hops:?}");
    assert_eq!(
        rows,
        json!([
            ["1.32: untested", "1.33: untested", "1.34: untested"],
            ["1.32: too new", "1.33: stated", "1.34: stated"],
            ["1.32: stated", "1.33: stated", "1.34: stated"],
        ])
    );
    assert_links_lead_somewhere(&page, 3);
}

#[test]
fn in_a_fleet_each_cluster_has_whole_fixes_its_own_grant_and_unbroken_chips() {
    let folder = tempfile::tempdir().unwrap();
    let contexts = ["eu", "us"].map(|it| format!("arn:aws:eks:{it}-east-1:123456789012:cluster/a"));
    let fleet = saved_fleet(folder.path(), &[&contexts[0], &contexts[1]], |_, snapshot| {
        let mut readings = snapshot["Ok"]["readings"].as_array_mut().unwrap().iter_mut();
        let nodes = readings.find(|reading| reading[0]["objects"][1] == "Node").unwrap();
        nodes[1]["gaps"] = json!([{"subject": "nodes", "reason": "403", "cause": "refused"}]);
    });
    let audit = |format| upgate(&["audit", "--from", &fleet, "--target-version=1.36", format], "");
    for context in &contexts {
        let grant =
            format!("manifests/auditor.yaml --context {}", shlex::try_quote(context).unwrap());
        assert!(audit("-omarkdown").stdout.contains(&grant), "{grant}");
    }
    let page = Page::new(&audit("-ohtml").stdout);
    let script = r##"
        const shape = (copy) => [...copy.children].map((it) => it.tagName).join();
        const copies = all("#findings .for-cluster");
        // After the cluster's name comes a sentence, and only then a command.
        const parted = copies.filter((it) => !shape(it).startsWith("P,P,DIV")).length;
        const grants = all(".cluster").map((cluster) => [...cluster.querySelectorAll("pre")]
          .some((it) => it.textContent.includes(cluster.dataset.part)));
        const lineHeight = (it) => parseFloat(getComputedStyle(it).lineHeight);
        const isBroken = (it) => it.offsetHeight > 1.5 * lineHeight(it);
        const { scrollWidth, clientWidth } = page.documentElement;
        return [
          copies.length > 0, parted, grants,
          shown(".chips .badge").length > 2, shown(".chips .badge").filter(isBroken).length,
          scrollWidth - clientWidth,
        ];"##;
    for frame in ["width=700", "width=920"] {
        assert_eq!(page.ask(frame, "", script), json!([true, 0, [true, true], true, 0, 0]));
    }
    assert_links_lead_somewhere(&page, 10);
}

#[test]
fn during_a_stall_the_cause_is_on_the_first_screen_and_every_node_is_named() {
    let cluster = Cluster::start();
    for index in 0..12 {
        let ready = json!({
            "type": "Ready", "status": "False", "message": "no network",
            "lastTransitionTime": "2020-01-01T00:00:00Z",
        });
        let status = json!({"conditions": [ready], "nodeInfo": {"kubeletVersion": "v1.30.0"}});
        let fields = json!({"spec": {"unschedulable": index > 5}, "status": status});
        cluster.create(&object("v1", "Node", &format!("node-{index}"), fields)).ok();
    }
    let page =
        Page::new(&cluster.upgate(&["status", "--stall-after=1ms", "-o", "html"], "").stdout);
    let script = r#"
        const cause = all("p").find((it) => it.textContent.includes("no network"));
        const nodes = shown("td.name").filter((it) => it.textContent.startsWith("node-"));
        return [cause.getBoundingClientRect().bottom < frames[0].innerHeight, nodes.length];"#;
    assert_eq!(page.ask(DESK, "", script), json!([true, 12]));

    let of_roll = r#"return all(".cards li").some((it) => it.textContent.includes("node-7"))"#;
    assert_eq!(tenants_page(&Tenants::new()).ask(DESK, "", of_roll), true);
}
