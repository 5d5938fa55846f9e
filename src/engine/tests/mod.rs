//! Seeded property tests of the engine's decisions, each against an oracle that shares no code with them.

mod queue;
mod settling;

use proptest::test_runner::{Config, RngSeed};

use crate::definition::{Definition, DefinitionError, LoadOptions, Overrides, Source};

const TAG: &str = "ase-agent-w";

fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Config::default() }
}

/// The agent `w` with these options. An empty value stands for a flag.
fn definition(options: &[(&str, &str)]) -> Result<Definition, DefinitionError> {
    let overrides = options.iter().fold(Overrides::default().set("prompt-text", "x"), |overrides, (key, value)| {
        if value.is_empty() { overrides.flag(key) } else { overrides.set(key, *value) }
    });
    let options = LoadOptions { name: Some("w".into()), overrides, ..LoadOptions::default() };
    futures::executor::block_on(Definition::load(&Source::Adhoc(None), &options))
}
