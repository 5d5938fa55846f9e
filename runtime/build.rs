//! Makes the start-up snapshot and the code cache of the built-in modules.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, process};

use ase_runtime_core::snapshot;

/// Evaluated into the snapshot. The entries after the first five are what those load lazily; the build fails and
/// names any that is missing.
const PRELOAD: &[&str] = &[
    "node:process",
    "node:fs",
    "node:path",
    "node:console",
    "node:buffer",
    "node:stream",
    "node:timers",
    "ext:deno_node/_fs/_fs_copy.ts",
    "ext:deno_node/_fs/_fs_dir.ts",
    "ext:deno_node/_fs/_fs_exists.ts",
    "ext:deno_node/_fs/_fs_glob.ts",
    "ext:deno_node/_fs/_fs_lutimes.ts",
    "ext:deno_node/_fs/_fs_read.ts",
    "ext:deno_node/_fs/_fs_readdir.ts",
    "ext:deno_node/internal/fs/promises.ts",
    "ext:deno_node/internal/fs/stat_utils.ts",
    "ext:deno_node/internal/fs/streams.mjs",
    "ext:deno_node/internal/streams/fast-utf8-stream.js",
];

const CODE_CACHE_STEP: &str = "code-cache";

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    let target = env::var("TARGET")?;
    if env::args().nth(1).as_deref() == Some(CODE_CACHE_STEP) {
        return snapshot::record_code_cache(&out);
    }
    println!("cargo:rerun-if-changed=js");
    if cfg!(clippy) {
        return Ok(snapshot::create_empty(&out)?);
    }
    if env::var("HOST")? != target {
        return Err(
            "ase-runtime cannot be cross-compiled: a V8 snapshot fits only the kind of machine that made it".into()
        );
    }
    // SAFETY: no other thread exists yet. The snapshot is to keep no option of this machine.
    unsafe { env::remove_var("NODE_OPTIONS") };
    snapshot::create(&target, Path::new("js"), PRELOAD, &out)?;
    let status = process::Command::new(env::current_exe()?).arg(CODE_CACHE_STEP).status()?;
    status.success().then_some(()).ok_or_else(|| format!("recording the code cache ended with {status}").into())
}
