//! Hands a command that this program lacks to another program named `ase`, such as that of `@rse/ase`.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result};
use sha1::{Digest, Sha1};

use super::Context;

/// A list in the form of `PATH`: a digest of the arguments, then the programs that have had them. The digest keeps the
/// list from applying to other commands, which the program that takes over may run in turn.
const TRAIL: &str = "ASE_HANDED_ON";

/// Replaces this process with the first `ase` on `PATH` that has not had the command yet. Returns if there is none.
pub(super) fn to_other_program(context: &Context) -> Result<()> {
    let arguments = context.arguments.iter().map(|argument| argument.as_bytes()).collect::<Vec<_>>().join(&0);
    let digest = PathBuf::from(format!("{:x}", Sha1::digest(arguments)));
    let mut trail: Vec<_> = env::split_paths(context.environment.get(TRAIL).unwrap_or_default()).collect();
    if trail.first() != Some(&digest) {
        trail = vec![digest];
    }
    let this = env::current_exe().and_then(|path| path.canonicalize());
    trail.push(this.context("cannot find this program")?);

    for program in which::which_in_all("ase", context.environment.get("PATH"), &context.dir).into_iter().flatten() {
        if let Ok(real) = program.canonicalize()
            && !trail.contains(&real)
        {
            // It may be a wrapper around a copy of this program, which could not tell by itself.
            trail.push(real);
            let error = Command::new(&program).args(&context.arguments).env(TRAIL, env::join_paths(trail)?).exec();
            return Err(error).with_context(|| format!("cannot run {}", program.display()));
        }
    }
    Ok(())
}
