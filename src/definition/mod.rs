//! Definitions: one table of options, layers of values over it, and the checked [`Definition`] that results.
//!
//! [`Definition::load`] reads a [`Source`] and its base definitions, lays the [`Overrides`] over them and checks the
//! result. [`Kinds`] finds the definition files of a project without running any.

mod builtin;
mod check;
mod fault;
mod file;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod kinds;
mod layer;
mod lifecycle;
mod load;
mod model;
mod options;
mod origin;
mod overrides;
mod params;
mod prompt;
#[cfg(test)]
pub(crate) mod reference;
mod resolved;
mod schema;
mod script;
mod structured;
mod template;
#[cfg(test)]
mod tests;

pub(crate) use builtin::{builtin_reference, builtin_references};
pub(crate) use fault::closest;
pub use fault::{DefinitionError, Fault};
pub use kinds::{Kind, KindOrigin, Kinds};
pub use load::{LoadOptions, Source};
pub use model::Definition;
pub(crate) use model::*;
pub(crate) use options::GROUPS;
pub use origin::Origin;
pub use overrides::Overrides;
pub(crate) use overrides::arguments;
pub(crate) use params::parameter_variable;
pub(crate) use prompt::{Followup, ModelChoice, PromptTemplate};
pub use resolved::Resolved;
pub use schema::json_schema;
pub(crate) use template::TemplateValues;
