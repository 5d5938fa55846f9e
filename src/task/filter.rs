//! Selects tasks for a listing by their state, and for a purge by their age.

use std::time::Duration;

use super::{Header, Lifecycle, State};

/// The states that a listing shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StateFilter {
    lifecycle: Lifecycle,
    states: Vec<State>,
}

impl StateFilter {
    /// Reads two comma-separated lists of states, `finished` and `none`. To include none is to include all.
    pub(crate) fn parse(lifecycle: Lifecycle, include: &str, exclude: &str) -> Result<Self, String> {
        let (included, excluded) = (named_states(lifecycle, include)?, named_states(lifecycle, exclude)?);
        let mut states = if included.is_empty() { lifecycle.states().to_vec() } else { included };
        states.retain(|state| !excluded.contains(state));
        if states.is_empty() {
            return Err(format!("to include {include:?} and exclude {exclude:?} leaves no state"));
        }
        Ok(Self { lifecycle, states })
    }

    /// Whether the task is shown. One with an unknown status always is, so that it is not overlooked.
    pub(crate) fn passes(&self, header: &Header) -> bool {
        header.state(self.lifecycle).is_none_or(|state| self.states.contains(&state))
    }
}

/// Reads `<n>h`, `<n>d`, `<n>m` (30 days) or `<n>y` (365 days).
pub(crate) fn parse_age(text: &str) -> Result<Duration, String> {
    let units = [('h', 1), ('d', 24), ('m', 30 * 24), ('y', 365 * 24)];
    let seconds = units.into_iter().find_map(|(unit, hours)| {
        let count = text.strip_suffix(unit).filter(|count| !count.starts_with('+'))?;
        count.parse::<u64>().ok()?.checked_mul(hours * 3600)
    });
    seconds
        .map(Duration::from_secs)
        .ok_or_else(|| format!("{text:?} is no age (expected a number and h, d, m for months, or y, such as \"31d\")"))
}

fn named_states(lifecycle: Lifecycle, names: &str) -> Result<Vec<State>, String> {
    let mut states = Vec::new();
    for name in names.split(',').map(str::trim).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("none")) {
        if name.eq_ignore_ascii_case("finished") {
            states.extend(lifecycle.states().iter().filter(|state| lifecycle.is_finished(**state)));
        } else {
            states.push(lifecycle.expect_state(name)?);
        }
    }
    Ok(states)
}
