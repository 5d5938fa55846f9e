//! Every contact with the private parts of Deno's crates, each with its reason.
//!
//! The crates are written for `deno_runtime`, which we leave out, and promise none of this. That is why their
//! versions are pinned. The JavaScript side of the same seams is the folder `js/` of `ase-runtime`.

pub mod abort;
pub mod async_context;
pub(crate) mod bytecode;
pub(crate) mod import_errors;
pub(crate) mod native_callbacks;
pub(crate) mod ops;
pub(crate) mod patches;
