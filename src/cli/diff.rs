//! `upgate diff`.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::Args;

use super::{
    audit,
    outcome::{CliError, Exit},
    output::{self, ThresholdArgs},
    session::Session,
    teams::TeamLabelArgs,
};
use crate::{
    k8s::version::KubeVersion,
    report::{
        comparison::{
            Comparison, Outcome,
            layout::{self, ComparisonFormat},
        },
        stored::{MAX_MIB, StoredReport, StoredReportError},
    },
    snapshot::file::{self, FileError},
};

/// Enough to tell a saved cluster from a report.
const HEAD_BYTES: u64 = 4096;

#[derive(Debug, Args)]
pub struct DiffArgs {
    /// The earlier audit: a file from `audit --save`, or from `audit -o json`
    old: PathBuf,
    /// The later audit, in either form
    new: PathBuf,
    /// The release that a saved file is judged for [default: its next]
    #[arg(long, value_name = "1.N")]
    target_version: Option<KubeVersion>,
    #[command(flatten)]
    team_label: TeamLabelArgs,
    /// Compare two audits of one cluster that name it differently
    #[arg(long)]
    same_cluster: bool,
    #[command(flatten)]
    threshold: ThresholdArgs,
    /// The output format
    #[arg(long = "output", short = 'o', value_enum, default_value_t)]
    format: ComparisonFormat,
}

pub fn diff(session: &Session, args: &DiffArgs) -> Result<Exit, CliError> {
    let session = &args.team_label.applied_to(session);
    let old = read(session, &args.old, args.target_version)?;
    let new = read(session, &args.new, args.target_version)?;
    if let Some(problem) = mismatch(&old, &new, args) {
        let files = format!("{} and {}", args.old.display(), args.new.display());
        return Err(CliError::Input(format!("{files} {problem}")));
    }

    let comparison = Comparison::of(&old, &new);
    output::to_stdout(layout::render(&comparison, args.format).as_bytes())?;
    let least = args.threshold.fail_on.least();
    Ok(if least.is_some_and(|least| comparison.has_new_as_grave_as(least)) {
        Exit::Findings
    } else if comparison.count(Outcome::Unknown) > 0 {
        Exit::CouldNotCheck
    } else {
        Exit::Clean
    })
}

/// In each of these cases, findings that nobody has touched would look fixed.
fn mismatch(old: &StoredReport, new: &StoredReport, args: &DiffArgs) -> Option<String> {
    let whose = |report: &StoredReport| {
        let team = report.each_cluster().iter().find_map(|cluster| cluster.team.as_ref());
        team.map(|team| format!("team {team}"))
    };
    let time = |report: &StoredReport| report.each_cluster().iter().find_map(|part| part.time);
    // A fleet of which no cluster could be read has no time, and does not say whose it is.
    let times = time(old).zip(time(new));
    if times.is_some() && whose(old) != whose(new) {
        let [first, second] = [old, new].map(|report| whose(report).unwrap_or("all teams".into()));
        return Some(format!("are for {first} and for {second}; compare two of the same"));
    }
    if let (Some(first), Some(second)) = (&old.cluster, &new.cluster)
        && first != second
        && !args.same_cluster
    {
        return Some(format!(
            "are of the clusters {first} and {second}; if those are one, add --same-cluster"
        ));
    }
    let (first, second) = times.filter(|(first, second)| first > second)?;
    Some(format!("are from {first:.0} and {second:.0}; give the earlier one first"))
}

fn read(
    session: &Session,
    path: &Path,
    target: Option<KubeVersion>,
) -> Result<StoredReport, CliError> {
    let unreadable = |error| CliError::from(FileError::Read(path.into(), error));
    // It may be a pipe, which can be read only once.
    let mut rest = File::open(path).map_err(unreadable)?;
    let mut head = Vec::new();
    (&mut rest).take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    let is_saved = file::begins_snapshot(&head);
    let whole = io::Cursor::new(head).chain(rest);

    let report = if is_saved {
        let json = audit::json_of_saved(session, target, file::load_from(path, whole)?)?;
        StoredReport::read(json.as_bytes())
    } else {
        StoredReport::read(whole)
    };
    let problem = match report {
        Ok(report) if report.verdict.is_some() => return Ok(report),
        Ok(_) => "has no verdict: it is a report of `check` or `status`, not of an audit".into(),
        Err(StoredReportError::Read(error)) => return Err(unreadable(error)),
        Err(StoredReportError::TooLarge) => format!("is larger than the limit of {MAX_MIB} MiB"),
        Err(StoredReportError::Invalid(cause)) => {
            format!("is from neither `audit --save` nor `audit -o json`: {cause}")
        }
    };
    Err(CliError::Input(format!("{} {problem}", path.display())))
}
