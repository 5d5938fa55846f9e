//! Edits to the JavaScript of Deno's crates. One that stops matching fails the build.

use deno_core::wrap_lazy_ext_script;

struct Patch {
    file: &'static str,
    old: &'static str,
    new: &'static str,
}

/// What makes the crates behave as Node.js does without `deno_runtime`.
const COMPATIBILITY: &[Patch] = &[
    // deno_runtime's own transpiler fills this in.
    Patch { file: "ext:deno_node/_process/process.ts", old: "__NODE_VERSION__", new: deno_node::NODE_VERSION },
    // Node's global object is no event target.
    Patch { file: "node:process", old: "globalThis.addEventListener(", new: "Deno.events.addEventListener(" },
    Patch { file: "node:process", old: "globalThis.removeEventListener(", new: "Deno.events.removeEventListener(" },
    Patch { file: "ext:deno_web/02_event.js", old: "globalThis_.dispatchEvent(", new: "Deno.events.dispatchEvent(" },
    // Generated code cannot see the private `Deno`.
    Patch {
        file: "ext:deno_fs/30_fs.js",
        old: r#"new Function("view", str)"#,
        new: r#"new Function("Deno", "return (view) => {" + str + "}")(Deno)"#,
    },
    // `require` has no hook for the modules that the embedder provides.
    Patch {
        file: "node:module",
        old: "Module._load = function (request, parent, isMain) {",
        new: "Module._load = function (request, parent, isMain) { \
              if (Deno.host.provided.has(request)) return op_import_sync(Deno.host.provided.get(request));",
    },
];

/// What hands the acts that reach beyond the isolate to `js/host.js`.
const CONTAINMENT: &[Patch] = &[
    // These would end the embedder's process.
    Patch { file: "node:process", old: "op_process_abort();", new: "Deno.host.abort();" },
    Patch { file: "ext:deno_os/30_os.js", old: "op_exit();", new: "Deno.host.exit(code);" },
    // These would change the embedder's process, unless the isolate's thread has its own copy of both.
    Patch {
        file: "ext:deno_fs/30_fs.js",
        old: "op_fs_chdir(pathFromURL(",
        new: "Deno.host.requireOwnDirectory('process.chdir()'); op_fs_chdir(pathFromURL(",
    },
    Patch {
        file: "node:process",
        old: "return op_fs_umask(mask",
        new: "Deno.host.requireOwnDirectory('process.umask()'); return op_fs_umask(mask",
    },
    // V8 cannot be asked whose code is running while the thread waits for a child.
    Patch {
        file: "ext:deno_process/40_process.js",
        old: "op_spawn_sync(spawnArgs)",
        new: "Deno.host.blocking(() => op_spawn_sync(spawnArgs))",
    },
    // A throw in an event listener would terminate whatever else is running.
    Patch {
        file: "ext:deno_web/02_event.js",
        old: "core.reportUnhandledException(error);",
        new: "Deno.host.uncaught(error);",
    },
    // Reads come from Rust without an async context, so a listener of a child's output would belong to no call.
    Patch {
        file: "ext:deno_node/internal/child_process.ts",
        old: "new Socket({",
        new: "Deno.host.childSocket(Socket, {",
    },
    // The console writes to the embedder's sink, not to the process's streams.
    Patch { file: "node:process", old: ".bindStreamsLazy(globalThis.console, process);", new: ";" },
];

/// Applies the patches of the built-in source `name`.
pub(crate) fn apply(name: &str, source: &str) -> String {
    let patches = COMPATIBILITY.iter().chain(CONTAINMENT).filter(|patch| patch.file == name);
    patches.fold(source.to_owned(), |code, Patch { old, new, .. }| {
        assert!(code.contains(old), "{name} no longer contains {old}");
        code.replace(old, new)
    })
}

/// Fails the build when a patch names a source that no longer exists.
pub(crate) fn assert_files_exist(exists: impl Fn(&str) -> bool) {
    for patch in COMPATIBILITY.iter().chain(CONTAINMENT) {
        assert!(exists(patch.file), "{} is patched, but no extension has it", patch.file);
    }
}

/// The crates expect a global `Deno`. Packages that saw one would use Deno's API, so each source gets it privately.
pub(crate) fn bind_private_namespace(name: &str, code: String, is_script: bool) -> String {
    if name.starts_with("ext:host/") || !code.contains("Deno") {
        code
    } else if is_script {
        format!("(function (Deno) {{ {} }})(__bootstrap.internals.Deno)", wrap_lazy_ext_script(&code))
    } else {
        format!("{code}\nimport {{ Deno }} from 'ext:host/deno.js';")
    }
}
