//! `upgate policy`.

use clap::Args;

use super::{
    check,
    check_args::Existing,
    outcome::{CliError, Exit},
    output,
    session::Session,
};
use crate::{
    analysis::webhooks::policy::{Inputs, Policy},
    config::Mode,
};

#[derive(Debug, Args)]
pub struct PolicyArgs {
    #[command(flatten)]
    pub existing: Existing,
    /// What the bindings do about an error
    #[arg(long, value_enum, default_value_t)]
    pub mode: Mode,
}

pub fn print(session: &Session, args: &PolicyArgs) -> Result<Exit, CliError> {
    let snapshot = check::existing(session, &args.existing, "default")?;
    if let Some((_, gap)) = snapshot.gaps().find(|(_, gap)| gap.cause.blocks_verdict(false)) {
        return Err(CliError::Input(gap.reason.clone()));
    }
    let inputs = Inputs::new(&snapshot, &session.config);
    for policy in Policy::BOTH {
        for object in [policy.generate(&inputs, &session.config), policy.binding(args.mode)] {
            let yaml = serde_saphyr::to_string(&object)
                .map_err(|error| CliError::Write(std::io::Error::other(error)))?;
            output::to_stdout(format!("---\n{yaml}").as_bytes())?;
        }
    }
    Ok(Exit::Clean)
}
