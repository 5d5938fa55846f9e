//! A short run of `examples/endurance.rs`.

#[path = "../../examples/endurance.rs"]
#[expect(dead_code, reason = "its `main` is for the full run")]
mod example;

use crate::support::Finished;

const ALONE: &str = "ASE_TEST_ALONE";

/// Other tests would show in the memory of the process, so this one starts itself again.
#[tokio::test]
async fn memory_stays_flat() {
    if std::env::var_os(ALONE).is_some() {
        return example::run(40, 30_000).await.unwrap();
    }
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "scripts::endurance::memory_stays_flat", "--nocapture"]).env(ALONE, "1");
    Finished::of(&mut command).success().says("1 passed");
}
