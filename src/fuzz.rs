//! The entry point that libFuzzer calls, and the tests that replay its seeds. `scripts/fuzz` builds and runs it.
//!
//! A target takes any bytes, and panics if its parser breaks a rule. Each lives beside its parser.

type Target = fn(&[u8]);

/// Each name also stands for a dictionary and a folder of seeds in `tests/fuzz`.
const TARGETS: [(&str, Target); 3] = [
    ("task", crate::task::fuzz::check),
    ("template", crate::definition::fuzz::check),
    ("stream", crate::tool::fuzz::check),
];

/// Gives an input to the target that `ASE_FUZZ_TARGET` names. A panic aborts, which libFuzzer reports.
#[cfg(fuzzing)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> std::ffi::c_int {
    static TARGET: std::sync::LazyLock<Target> = std::sync::LazyLock::new(|| {
        let name = std::env::var("ASE_FUZZ_TARGET").unwrap_or_default();
        TARGETS.iter().find(|(known, _)| *known == name).expect("ASE_FUZZ_TARGET names a target").1
    });
    // SAFETY: libFuzzer passes an allocation of `size` bytes, which it leaves alone until this call returns.
    TARGET(unsafe { std::slice::from_raw_parts(data, size) });
    0
}

#[test]
fn each_seed_keeps_the_rules_wherever_it_is_cut_off() {
    for (name, target) in TARGETS {
        let folder = format!("{}/tests/fuzz/{name}", env!("CARGO_MANIFEST_DIR"));
        for entry in std::fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            println!("{}", path.display());
            let seed = std::fs::read(path).unwrap();
            (0..=seed.len()).rev().step_by(1 + seed.len() / 100).for_each(|length| target(&seed[..length]));
        }
    }
}
