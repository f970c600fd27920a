//! A report as others are to read it. They have the context too, but not the author's files.

use std::path::Path;

use super::subject::{Checked, ClusterOutcome, Subject};
use crate::finding::{fix::Destination, plan::PlannedUpgrade, report::Report};

/// Calls `render` with a copy of `subject` that names no kubeconfig, and no folder of the config.
pub fn without_local_paths(subject: Subject<'_>, render: impl Fn(Subject<'_>) -> String) -> String {
    match subject {
        Subject::Audit(report) => {
            let mut report = report.clone();
            remove_paths(&mut report);
            render(Subject::Audit(&report))
        }
        Subject::Fleet(clusters) => {
            let mut clusters: Vec<ClusterOutcome> = clusters.to_vec();
            clusters.iter_mut().flat_map(|cluster| &mut cluster.report).for_each(remove_paths);
            render(Subject::Fleet(&clusters))
        }
        Subject::Check(checked) => {
            let mut checked: Checked = checked.clone();
            checked.installs.iter_mut().for_each(|install| remove_paths(&mut install.report));
            remove_paths(&mut checked.rest);
            render(Subject::Check(&checked))
        }
    }
}

fn remove_paths(report: &mut Report) {
    if report.destination.kubeconfig.is_some() {
        report.aim_fixes_at(&Destination { kubeconfig: None, ..report.destination.clone() });
    }
    // A relative path is one within the repository, which its readers have too.
    if let Some(config) = &mut report.config
        && Path::new(&config.source).is_absolute()
        && let Some(name) = Path::new(&config.source).file_name()
    {
        let name = name.to_string_lossy().into_owned();
        for fix in report.plan.iter_mut().flat_map(PlannedUpgrade::fixes_mut) {
            fix.replace_argument(&config.source, &name);
        }
        config.source = name;
    }
}
