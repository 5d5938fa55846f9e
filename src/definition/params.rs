//! Parameters: the options that a definition declares for itself.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::fault::Problem;
use super::kinds::{NAME_RULE, is_name};
use super::layer::Given;
use super::{Fault, Origin};

/// What the layers say of one parameter.
#[derive(Debug, Default)]
pub(super) struct Declaration {
    pub(super) description: Option<String>,
    pub(super) default: Option<Given>,
    pub(super) required: Option<bool>,
    pub(super) allowed: Option<Vec<Given>>,
    pub(super) origin: Origin,
}

impl Declaration {
    pub(super) const FIELDS: [&str; 4] = ["desc", "default", "required", "allow"];

    /// Takes the fields that a derived definition gives, and keeps the others.
    pub(super) fn extend(&mut self, upper: Self) {
        self.description = upper.description.or(self.description.take());
        self.default = upper.default.or(self.default.take());
        self.required = upper.required.or(self.required);
        self.allowed = upper.allowed.or(self.allowed.take());
        self.origin = upper.origin;
    }

    fn check(&self, name: &str, value: &Given) -> Option<Fault> {
        let described = self.description.as_ref().map(|text| format!(" ({text})")).unwrap_or_default();
        let allowed: Vec<_> = self.allowed.iter().flatten().map(|given| given.text.as_str()).collect();
        if value.text.is_empty() {
            let problem = Problem::new(format!("the parameter {name:?}{described} needs a value"));
            let problem = problem.hint(format!("give it as --params {name}=<value>"));
            return (self.required == Some(true)).then(|| problem.at("params", &self.origin));
        }
        if allowed.is_empty() || allowed.contains(&value.text.as_str()) {
            return None;
        }
        let mut problem = Problem::unknown("value", &value.text, allowed);
        problem.message = format!("the parameter {name:?}{described}: {}", problem.message);
        Some(problem.at("params", &value.origin))
    }
}

/// The environment variable that holds a parameter for shell commands.
pub(crate) fn parameter_variable(name: &str) -> String {
    format!("ASE_AGENT_PARAM_{}", name.to_ascii_uppercase().replace('-', "_"))
}

/// The value of each declared parameter. `assignments` are `name=value`.
pub(super) fn resolve(
    declarations: &IndexMap<String, Declaration>,
    assignments: &[Given],
    faults: &mut Vec<Fault>,
) -> IndexMap<String, Given> {
    let mut assigned = HashMap::new();
    for Given { text, origin } in assignments {
        match text.split_once('=') {
            Some((name, value)) if declarations.contains_key(name) => {
                assigned.insert(name, Given { text: value.to_owned(), origin: origin.clone() });
            }
            Some((name, _)) => faults.push(undeclared(name, declarations.keys()).at("params", origin)),
            None => faults.push(Problem::invalid(text, "<name>=<value>").at("params", origin)),
        }
    }

    let mut variables = HashMap::new();
    let values = declarations.iter().map(|(name, declaration)| {
        let mut fault = |problem: Problem| faults.push(problem.at("params", &declaration.origin));
        let variable = parameter_variable(name);
        if !is_name(name) || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            fault(Problem::invalid(name, &format!("a name of {NAME_RULE}, a letter first")));
        } else if let Some(other) = variables.insert(variable.clone(), name) {
            fault(format!("the parameters {other:?} and {name:?} would share the variable {variable}").into());
        }
        let value = assigned.remove(name.as_str()).or_else(|| declaration.default.clone());
        let value = value.unwrap_or(Given { text: String::new(), origin: Origin::default() });
        faults.extend(declaration.check(name, &value));
        (name.clone(), value)
    });
    values.collect()
}

pub(super) fn undeclared<'a>(name: &str, declared: impl Iterator<Item = &'a String>) -> Problem {
    let problem = Problem::new(format!("the parameter {name:?} is not declared"));
    problem.hint("a definition file declares parameters under \"params\"").suggest(name, declared.take(1000))
}
