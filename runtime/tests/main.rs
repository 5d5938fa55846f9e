//! Tests of the public API, on real V8. One binary, because each link takes long.

mod calls;
mod containment;
mod errors;
mod host_functions;
mod life_cycle;
mod support;
mod typescript;
mod values;
