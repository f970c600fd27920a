//! `upgate policy`.

use super::{CliError, Exit, Session, args::PolicyArgs, check, output};
use crate::policy::{Inputs, Policy};

pub fn print(session: &Session, args: &PolicyArgs) -> Result<Exit, CliError> {
    let (view, gaps) = check::existing(session, &args.existing, "default")?;
    if let Some(reason) = gaps.into_values().next() {
        return Err(CliError::Input(reason));
    }
    let inputs = Inputs::new(&view, &session.config);
    for policy in Policy::BOTH {
        for object in [policy.generate(&inputs, &session.config), policy.binding(args.mode)] {
            let yaml = serde_saphyr::to_string(&object)
                .map_err(|error| CliError::Write(std::io::Error::other(error)))?;
            output::to_stdout(format!("---\n{yaml}").as_bytes())?;
        }
    }
    Ok(Exit::Clean)
}
