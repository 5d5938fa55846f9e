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
    // Packages tell Deno by this key.
    Patch { file: "ext:deno_node/_process/process.ts", old: r#"deno: "","#, new: "" },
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
    // deno_fetch gives a failure no code.
    Patch { file: "ext:deno_fetch/26_fetch.js", old: "new Error(cause)", new: "Deno.describeFetchFailure(cause)" },
    // Node.js throws when it cannot watch a path, and its watchers can be chained.
    Patch { file: FS, old: "openError = makeWatchNodeError(e);", new: "throw makeWatchNodeError(e);" },
    Patch { file: FS, old: "this.#watcher()?.ref();", new: "this.#watcher()?.ref(); return this;" },
    Patch { file: FS, old: "this.#watcher()?.unref();", new: "this.#watcher()?.unref(); return this;" },
    // The third argument is the position when a text is written. Ignoring it would overwrite other bytes.
    Patch { file: FS, old: "buffer, 0, buffer.length, position);", new: "buffer, 0, buffer.length, offsetOrOptions);" },
    // These errors lack Node's names and codes.
    Patch { file: FS, old: "options.signal.throwIfAborted();", new: "readFileCheckAborted(options.signal);" },
    Patch {
        file: "ext:deno_node/internal/fs/promises.ts",
        old: "opts.signal.throwIfAborted();",
        new: "throw new (core.loadExtScript('ext:deno_node/internal/errors.ts').AbortError)(undefined, { cause: opts.signal.reason });",
    },
    Patch { file: "ext:deno_node/_fs/_fs_readdir.ts", old: r#"syscall: "readdir""#, new: "syscall: 'scandir'" },
    Patch {
        file: "ext:deno_web/00_url.js",
        old: "throw new TypeError(\n      `Invalid URL:",
        new: "throw ((text) => Object.assign(new TypeError(text), { code: 'ERR_INVALID_URL', input: href }))(`Invalid URL:",
    },
    // `process.execPath` is a real Node.js, so its arguments must not be translated to Deno's.
    Patch { file: "ext:deno_node/internal/child_process.ts", old: "Deno.execPath()", new: r#""\0""# },
    Patch {
        file: CHILD_PROCESS,
        old: "if (Deno.build.standalone) {",
        new: "args = nodeArgs; if (true); else if (0) {",
    },
    Patch { file: CHILD_PROCESS, old: "Deno.execPath()", new: "lazyProcess().default.execPath" },
];

/// What makes an absent feature fail by its name. Without these, each would fail obscurely or do nothing.
const ABSENCE: &[Patch] = &[
    Patch {
        file: "ext:deno_node/worker_threads.ts",
        old: "const id = op_create_worker(",
        new: "const id = Deno.unsupported('Worker (node:worker_threads)')(",
    },
    Patch { file: INSPECTOR, old: "op_inspector_connect(", new: "Deno.unsupported('node:inspector')(" },
    Patch { file: INSPECTOR, old: "op_inspector_open(", new: "Deno.unsupported('node:inspector')(" },
    Patch {
        file: "node:module",
        old: r#"core.loadExtScript("ext:deno_node/sqlite.ts")"#,
        new: "Deno.unsupported('node:sqlite')",
    },
    Patch {
        file: "node:module",
        old: "module.exports = op_napi_open(",
        new: "Deno.unsupported(`The native addon ${filename}`); op_napi_open(",
    },
    Patch {
        file: "node:module",
        old: "function register(_specifier, _parentUrl, _options) {",
        new: "function register() { Deno.unsupported('module.register()');",
    },
    Patch {
        file: "node:module",
        old: "Module.registerHooks = registerHooks;",
        new: "Module.register = register; Module.registerHooks = registerHooks;",
    },
    Patch {
        file: "node:module",
        old: "function registerHooks(hooks) {",
        new: "function registerHooks(hooks) { Deno.unsupported('module.registerHooks()');",
    },
    Patch {
        file: "ext:deno_node/testing.ts",
        old: "globalThis.addEventListener(",
        new: "Deno.unsupported('node:test')(",
    },
];

/// What keeps rarely used modules out of the snapshot, whose size decides the start-up time.
const DEFERRAL: &[Patch] = &[
    Patch { file: "node:process", old: LOAD_ASSERT, new: DEFER_ASSERT },
    Patch { file: "ext:deno_node/path/_win32.ts", old: LOAD_ASSERT, new: DEFER_ASSERT },
    Patch { file: "ext:deno_node/_fs/_fs_dir.ts", old: LOAD_ASSERT, new: DEFER_ASSERT },
    Patch { file: "ext:deno_node/_fs/_fs_glob.ts", old: LOAD_ASSERT, new: DEFER_ASSERT },
    Patch { file: FILE_HANDLE, old: LOAD_ASSERT, new: DEFER_ASSERT },
    Patch {
        file: "node:process",
        old: r#"import { getBinding } from "ext:deno_node/internal_binding/mod.ts";"#,
        new: "const getBinding = (name) => core.createLazyLoader('ext:deno_node/internal_binding/mod.ts')().getBinding(name);",
    },
    Patch {
        file: FILE_HANDLE,
        old: "const { readableStreamCancel } = core.loadExtScript(",
        new: "const readableStreamCancel = ((name) => (stream) => core.loadExtScript(name).readableStreamCancel(stream))(",
    },
];

const CHILD_PROCESS: &str = "ext:deno_node/child_process.ts";
const FILE_HANDLE: &str = "ext:deno_node/internal/fs/handle.ts";
const FS: &str = "ext:deno_node/fs.ts";
const INSPECTOR: &str = "ext:deno_node/inspector.js";
const LOAD_ASSERT: &str = r#"const { default: assert } = core.loadExtScript("ext:deno_node/assert.ts");"#;
const DEFER_ASSERT: &str = "const assert = (holds, message) => holds || core.loadExtScript('ext:deno_node/assert.ts').default(holds, message);";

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

fn all() -> impl Iterator<Item = &'static Patch> {
    [COMPATIBILITY, ABSENCE, DEFERRAL, CONTAINMENT].into_iter().flatten()
}

/// Applies the patches of the built-in source `name`.
pub(crate) fn apply(name: &str, source: &str) -> String {
    let patches = all().filter(|patch| patch.file == name);
    patches.fold(source.to_owned(), |code, Patch { old, new, .. }| {
        assert!(code.contains(old), "{name} no longer contains {old}");
        code.replace(old, new)
    })
}

/// Fails the build when a patch names a source that no longer exists.
pub(crate) fn assert_files_exist(exists: impl Fn(&str) -> bool) {
    for patch in all() {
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
