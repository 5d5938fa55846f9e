//! Stands in for the commands of the servers in a build that has none.

use std::ffi::OsString;

use anyhow::{Result, bail};

use super::{Context, Run};

pub(super) const REFUSAL: &str = "this program was built without the feature \"net\"";

pub(super) type RelayCommand = Refused;
pub(super) type StoreCommand = Refused;

#[derive(clap::Args)]
pub(super) struct Refused {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

impl Run for Refused {
    async fn run(self, _: &Context) -> Result<()> {
        bail!(REFUSAL)
    }
}
