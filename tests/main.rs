//! All integration tests, in one binary because each link of V8 is slow. One module per topic.

mod definition;
mod support;
mod tool;
mod workdir;
