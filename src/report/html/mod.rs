//! One page that needs nothing else, to attach to a change request.

mod addons;
mod findings;
mod fixes;
mod hops;
mod links;
mod notes;
mod parts;
mod pieces;
mod plan;
mod roll;
mod teams;

use maud::{Markup, PreEscaped, html};

use self::pieces::{definitions, section, tone};
use super::{
    digest::{Digest, FindingGroup},
    notes::Topic,
    plan::outline::Outline,
    subject::{Checked, Subject},
    summary, tables,
};
use crate::finding::report::Verdict;

/// With its policy, the browser itself refuses any outside request.
const HEAD: &str = r#"<meta charset="utf-8"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:;
  style-src 'unsafe-inline'; script-src 'unsafe-inline'"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<link rel="icon" href="data:,"/>
"#;
const SCRIPT: &str =
    concat!("//<![CDATA[\n", include_str!("filter.js"), include_str!("copy.js"), "//]]>\n");

pub fn render(digest: &Digest<'_>) -> String {
    let subject = digest.subject;
    let groups = digest.groups();
    let outline = Outline::of(digest);
    let page = html! {
        (PreEscaped("<!doctype html>\n"))
        html lang="en" {
            head {
                (PreEscaped(HEAD))
                title { (summary::sentence(digest)) }
                style {
                    (PreEscaped(include_str!("page.css")))
                    @if outline.is_some() { (PreEscaped(include_str!("plan.css"))) }
                }
            }
            body data-noun=(subject.noun()) {
                (header(digest, &groups))
                main { (sections(digest, &groups, outline.as_ref())) }
                footer { "upgate " (env!("CARGO_PKG_VERSION")) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.0 + "\n"
}

fn header(digest: &Digest<'_>, groups: &[FindingGroup<'_, '_>]) -> Markup {
    let subject = digest.subject;
    let (headline, details) = match subject {
        // The last line of a check only counts, which is too little for the top of a page.
        Subject::Check(checked) => (check_headline(checked), summary::sentence(digest)),
        _ => (summary::headline(subject), summary::tally(digest)),
    };
    html! {
        header.(tone(subject.verdict())) {
            h1 { (headline) }
            p { (details) }
            (findings::causes_of_stalls(groups))
            (definitions("labels", &summary::facts(subject)))
        }
    }
}

fn check_headline(checked: &Checked) -> String {
    let target = match checked.target {
        Some(release) => format!("Kubernetes {release}"),
        None => "any supported release".into(),
    };
    match Subject::Check(checked).verdict() {
        Verdict::Safe => format!("Passes for {target}"),
        Verdict::AtRisk => format!("Passes, at a risk, for {target}"),
        Verdict::CannotTell => format!("Not all could be checked for {target}"),
        Verdict::DoNotUpgrade => format!("Do not apply, for {target}"),
    }
}

/// A plan's page is an audit's, with the steps on top.
fn sections(
    digest: &Digest<'_>,
    groups: &[FindingGroup<'_, '_>],
    outline: Option<&Outline<'_, '_>>,
) -> Markup {
    let subject = digest.subject;
    let lines_on = |topic: Topic| section(topic.heading(), notes::lines(digest, topic));
    html! {
        @for table in tables::opening(subject, usize::MAX) {
            (section(table.title, parts::grid(subject, &table)))
        }
        @if let Some(outline) = outline { (plan::sections(outline)) }
        @if let Subject::Audit(report) = subject {
            @let assumed = notes::lines(digest, Topic::Rollout);
            (section("Hop by hop", hops::cards(report, groups)))
            (section("The roll", html! { (roll::picture(report)) (assumed) }))
        }
        (section(Topic::Team.heading(), teams::list(digest)))
        @if !groups.is_empty() {
            section #findings {
                h2 { "Findings" }
                @for (index, group) in groups.iter().enumerate() {
                    (findings::article(digest, index, group))
                }
            }
        }
        (section("Cluster by cluster", parts::each_cluster(subject, groups)))
        @if let Subject::Audit(report) = subject {
            @let table = addons::table(report, &hops::hops_of(report));
            div #addons { (section(Topic::AddOn.heading(), table)) }
        } @else {
            (lines_on(Topic::Rollout))
            (lines_on(Topic::AddOn))
        }
        (lines_on(Topic::AlreadyBroken))
        (section("Not checked", notes::definitions(digest, &[Topic::Skipped, Topic::Unchecked])))
        (section("Exempted", notes::definitions(digest, &[Topic::Exempted])))
        (lines_on(Topic::Support))
        (lines_on(Topic::Config))
    }
}
