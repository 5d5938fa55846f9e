//! Link settings of the program `ase`, for a quick and small start. A program that embeds the library is not affected.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// The functions that run while an agent starts. `scripts/start-up-functions` writes the list. One that has grown
/// stale does no harm.
const FUNCTIONS: &str = "link/start-up-functions.txt";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed={FUNCTIONS}");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("PROFILE")? != "release" {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // A position-independent program would patch 140,000 addresses at each start, and so copy every page that holds
    // one. The official builds of Node.js are linked the same way.
    let mut arguments = vec!["-no-pie".to_owned()];
    arguments.extend(gather_functions(&out)?);
    for argument in arguments.iter().filter(|argument| is_accepted(argument, &out)) {
        println!("cargo:rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// The kernel maps code 64 KiB at a time. Left scattered, the few megabytes that a start runs cost 24 of memory.
///
/// Rust's names end in a hash that changes, so they go into a linker script as `<crate> <pattern>`, where the crate
/// is the one that holds the copy of a generic function. The others go by name.
fn gather_functions(out: &Path) -> std::io::Result<[String; 2]> {
    let list = fs::read_to_string(FUNCTIONS)?;
    let names: Vec<_> = list.lines().filter(|line| !line.contains(' ')).collect();
    let patterns: Vec<_> = list.lines().filter_map(|line| line.split_once(' ')).collect();
    let mut sections = String::new();
    for group in patterns.chunk_by(|one, next| one.0 == next.0) {
        let own: String = group.iter().map(|(_, name)| format!(".text.{name} .text.unlikely.{name}\n")).collect();
        sections += &format!("*{}-*({own})", group[0].0);
    }
    let (script, order) = (out.join("start-up.ld"), out.join("start-up.order"));
    fs::write(
        &script,
        format!("SECTIONS {{ .text.start : {{ *(.text.startup .text.startup.*) {sections} }} }} INSERT BEFORE .text;"),
    )?;
    fs::write(&order, names.join("\n"))?;
    Ok([
        format!("-Wl,-T,{}", script.display()),
        format!("-Wl,--no-warn-symbol-ordering,--symbol-ordering-file={}", order.display()),
    ])
}

/// Linkers differ, so an empty program is linked with the argument and run.
fn is_accepted(argument: &str, out: &Path) -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let (source, program) = (out.join("probe.rs"), out.join("probe"));
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={argument}")).stderr(Stdio::null());
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.status().is_ok_and(|status| status.success());
    fs::write(&source, "fn main() {}").is_ok() && succeeds(&mut rustc) && succeeds(&mut Command::new(&program))
}
