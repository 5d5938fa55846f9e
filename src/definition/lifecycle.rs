//! Whether a definition runs under a project's lifecycle model.

use super::fault::Problem;
use super::options::Key;
use super::{Definition, Fault, Resolved};
use crate::task::{Lifecycle, State};

impl Definition {
    /// The fault stands at what rules the model out: the option `lifecycle`, or else a state that the model lacks.
    pub(crate) fn check_lifecycle(&self, project: Lifecycle) -> Result<(), Box<Fault>> {
        if self.lifecycles.contains(&project) {
            return Ok(());
        }
        let given = || self.resolved().iter().filter(|value| !value.origin.is_default());
        let states = || given().filter(|value| value.key.starts_with("state-"));
        let listed = given().find(|value| value.key == Key::Lifecycle.name());
        let cause = listed.or_else(|| states().find(|value| lacks(project, value))).or_else(|| states().next());

        let models: Vec<_> = self.lifecycles.iter().map(|model| format!("\"{model}\"")).collect();
        let problem = Problem::new(format!(
            "the project has the \"{project}\" task lifecycle model, but the agent runs under {}",
            models.join(" or ")
        ));
        let switch = "switch the project with `ase task lifecycle <model>`";
        let hint = if listed.is_some() {
            switch.to_owned()
        } else {
            let names: Vec<_> = project.states().iter().map(|state| state.name()).collect();
            format!("use the project's states ({}), or {switch}", names.join(", "))
        };
        let origin = cause.map(|value| value.origin.clone()).unwrap_or_default();
        Err(problem.hint(hint).at(Key::Lifecycle.name(), &origin).into())
    }
}

/// Whether the value, a list or `VERDICT=STATE` too, names a state that the model does not have.
fn lacks(model: Lifecycle, Resolved { value, .. }: &Resolved) -> bool {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let mut states = items.iter().filter_map(|item| State::named(item.as_str()?.rsplit('=').next()?));
    states.any(|state| !model.states().contains(&state))
}
