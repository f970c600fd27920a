//! `--team-label`, `--team` and `--split`: who gets which report.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use clap::Args;

use super::{
    outcome::{CliError, Exit},
    output::{self, Printer},
    session::Session,
};
use crate::{
    config::TeamLabel,
    report::{
        subject::Subject,
        teams::{FleetTeamReports, TeamReports},
    },
    text::{counted, fingerprint, list, printable},
};

const MOST_TEAMS_NAMED: usize = 20;
/// The longest value of a label, and the longest name of a namespace.
const LONGEST_STEM: usize = 63;

#[derive(Debug, Args)]
pub struct TeamLabelArgs {
    /// The label on a workload or its namespace that names its team [default: the config's
    /// teamLabel, or else each namespace is a team]
    #[arg(long, value_name = "KEY")]
    team_label: Option<TeamLabel>,
}

impl TeamLabelArgs {
    pub fn applied_to(&self, session: &Session) -> Session {
        Session { team_label: self.team_label.clone(), ..session.clone() }
    }
}

#[derive(Debug, Args)]
pub struct TeamArgs {
    #[command(flatten)]
    label: TeamLabelArgs,
    /// Show only this team's part; the verdict and the exit code stay the whole cluster's
    #[arg(long, value_name = "NAME", conflicts_with = "split")]
    team: Option<String>,
    /// Also write each team's part to a file of its own in this folder
    #[arg(long, value_name = "FOLDER")]
    split: Option<PathBuf>,
}

impl TeamArgs {
    /// Called before the work, so that a folder that cannot be made is refused at once. The
    /// session that it returns judges by `--team-label`.
    pub fn prepare(&self, session: &Session) -> Result<Session, CliError> {
        if let Some(folder) = &self.split {
            fs::create_dir_all(folder).map_err(|error| CliError::Split(folder.clone(), error))?;
        }
        Ok(self.label.applied_to(session))
    }

    /// Whether any team's part is asked for.
    pub fn is_given(&self) -> bool {
        self.team.is_some() || self.split.is_some()
    }

    /// The team of `--team`, if that was given. It must be one of `teams`.
    pub fn chosen(&self, teams: &BTreeSet<&str>) -> Result<Option<&str>, CliError> {
        match self.team.as_deref() {
            // If no cluster could be read there are no teams, and the report says why.
            Some(team) if !teams.contains(team) && !teams.is_empty() => {
                let known = list(teams, MOST_TEAMS_NAMED);
                Err(CliError::Input(format!("no team is named {team:?}; there are: {known}")))
            }
            team => Ok(team),
        }
    }

    /// Under `--split`, writes what `render` makes for each team. A team without a finding gets a
    /// file too, which replaces the one from when it had some.
    pub fn write_each(
        &self,
        teams: &BTreeSet<&str>,
        extension: &str,
        render: impl Fn(&str) -> String,
    ) -> Result<(), CliError> {
        let Some(folder) = &self.split else { return Ok(()) };
        for (team, stem) in teams.iter().zip(file_stems(teams)) {
            let path = folder.join(format!("{stem}.{extension}"));
            replace_file(folder, &path, &render(team))
                .map_err(|error| CliError::Split(path, error))?;
        }
        let notice = format!("wrote {} to {}", counted(teams.len(), "file"), folder.display());
        output::to_stderr(&format!("upgate: {}\n", printable(&notice)));
        Ok(())
    }

    /// Prints an audit, and returns the exit code that the whole of it earns.
    pub fn print(&self, printer: &Printer, whole: Subject<'_>) -> Result<Exit, CliError> {
        match whole {
            Subject::Audit(report) if self.is_given() => {
                let reports = TeamReports::of(report);
                self.deliver(printer, whole, &reports.teams(), |team, render| {
                    render(Subject::Audit(&reports.report(team)))
                })
            }
            Subject::Fleet(clusters) if self.is_given() => {
                let reports = FleetTeamReports::of(clusters);
                self.deliver(printer, whole, &reports.teams(), |team, render| {
                    render(Subject::Fleet(&reports.outcomes(team)))
                })
            }
            _ => printer.print(whole),
        }
    }

    fn deliver(
        &self,
        printer: &Printer,
        whole: Subject<'_>,
        teams: &BTreeSet<&str>,
        render_part: impl Fn(&str, &dyn Fn(Subject<'_>) -> String) -> String,
    ) -> Result<Exit, CliError> {
        let shown = match self.chosen(teams)? {
            Some(team) => render_part(team, &|part| printer.for_stdout(part)),
            None => printer.for_stdout(whole),
        };
        output::to_stdout(shown.as_bytes())?;
        self.write_each(teams, printer.extension(), |team| {
            render_part(team, &|part| printer.for_others(part))
        })?;
        Ok(printer.exit_for(whole))
    }
}

/// A team's name as it is, if that is safe. Otherwise what is safe of it, and a hash of the whole.
fn file_stems(teams: &BTreeSet<&str>) -> Vec<String> {
    // Some file systems take `Shop` and `shop` for one name, and one team would get the other's.
    let mut uses: HashMap<String, usize> = HashMap::new();
    for team in teams {
        *uses.entry(team.to_lowercase()).or_default() += 1;
    }
    let stem = |team: &&str| {
        let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
        let safe: String = team.chars().filter(is_allowed).take(LONGEST_STEM).collect();
        let safe = safe.trim_start_matches(['.', '-']);
        if safe == *team && uses[&team.to_lowercase()] == 1 {
            safe.to_owned()
        } else {
            // No safe name has a plus sign, so this is no other team's.
            format!("{safe}+{}", fingerprint(team))
        }
    };
    teams.iter().map(stem).collect()
}

/// The file appears whole or not at all, and a link in its place is replaced and not followed.
fn replace_file(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    // As for any new file, the umask takes away from these.
    let permissions = Permissions::from_mode(0o666);
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_the_folder_hides_its_file_or_shares_one() {
        let long = "x".repeat(300);
        let teams = ["../../up", "..", "a/b", "ab", "-rf", "Shop", "shop", "é", &long, "pay.eu_1"];
        let stems = file_stems(&teams.into());
        assert!(stems.contains(&"ab".into()) && stems.contains(&"pay.eu_1".into()));
        let distinct = BTreeSet::from_iter(stems.iter().map(|stem| stem.to_lowercase()));
        assert_eq!(distinct.len(), teams.len());
        for stem in stems {
            assert!(!stem.contains('/') && !stem.starts_with(['.', '-']) && stem.len() < 100);
        }
    }
}
