//! `upgate plan`: an audit that also puts the upgrade into steps.

use clap::Args;

use super::{
    audit::{AuditArgs, audit},
    outcome::{CliError, Exit},
    session::Session,
};
use crate::{duration::parse_duration, finding::time_range::TimeRange};

#[derive(Debug, Args)]
pub struct PlanArgs {
    /// How long a new or restarted node takes to be Ready, such as 4m or 2m-6m [default: 3m-5m, and
    /// 30s-1m for a node that is not drained]
    #[arg(long, value_name = "DURATION[-DURATION]", value_parser = parse_time_range)]
    node_time: Option<TimeRange>,
    #[command(flatten)]
    audit: AuditArgs,
}

pub fn plan(session: &Session, args: PlanArgs) -> Result<Exit, CliError> {
    audit(session, &args.audit.planning(args.node_time))
}

fn parse_time_range(text: &str) -> Result<TimeRange, String> {
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let seconds = |text: &str| parse_duration(text.trim()).map(|duration| duration.as_secs());
    let range = TimeRange { least: seconds(least)?, most: seconds(most)? };
    if range.least > range.most {
        return Err("the shorter time comes first, as in 2m-6m".into());
    }
    Ok(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_time_is_one_duration_or_two() {
        assert_eq!(parse_time_range("4m"), Ok(TimeRange::exactly(240)));
        assert_eq!(parse_time_range("90s - 6m"), Ok(TimeRange { least: 90, most: 360 }));
        for wrong in ["6m-2m", "4", "2-6m", "-4m", ""] {
            assert!(parse_time_range(wrong).is_err(), "{wrong}");
        }
    }
}
