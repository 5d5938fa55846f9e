//! Build-time work: the snapshot, the sources that stay outside it, and their code cache.

mod prepare;
mod table;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;
use std::rc::Rc;
use std::{fs, io};

use deno_core::error::CoreError;
use deno_core::serde_json::json;
use deno_core::snapshot::{CreateSnapshotOptions, create_snapshot};
use deno_core::{Extension, ExtensionFileSource, JsRuntimeForSnapshot, v8, wrap_lazy_ext_script};
use deno_node::ContextInitMode::ForSnapshot;

use crate::Image;
use crate::loader::Loader;
use crate::seams::patches;

/// Writes `snapshot.bin` and the tables `scripts` and `modules` into `out`.
/// `js` holds our bootstrap sources, and `preload` lists the built-in modules to evaluate into the snapshot.
pub fn create(target: &str, js: &Path, preload: &[&str], out: &Path) -> Result<(), Box<dyn Error>> {
    let mut extensions = crate::boot::extensions(&Rc::new(Loader::new(Default::default())));
    add_host_sources(extensions.last_mut().expect("ours comes last"), target, js, preload)?;
    let names = |files: fn(&Extension) -> &[ExtensionFileSource]| -> BTreeSet<_> {
        extensions.iter().flat_map(files).map(|file| file.specifier).collect()
    };
    let scripts = names(|extension| &extension.lazy_loaded_js_files);
    let modules = names(|extension| &extension.lazy_loaded_esm_files);

    let cache = out.join("transpiled");
    fs::create_dir_all(&cache)?;
    let prepared = Rc::new(RefCell::new(BTreeMap::new()));
    let evaluated = Rc::new(RefCell::new(String::new()));
    let options = CreateSnapshotOptions {
        cargo_manifest_dir: env!("CARGO_MANIFEST_DIR"),
        startup_snapshot: None,
        skip_op_registration: false,
        extensions,
        extension_transpiler: Some(Rc::new({
            let (scripts, prepared) = (scripts.clone(), prepared.clone());
            move |name, source| {
                let code = prepare::prepare(&name, &source, scripts.contains(name.as_str()), &cache);
                prepared.borrow_mut().insert(name.to_string(), code.clone());
                Ok((code.into(), None))
            }
        })),
        with_runtime_cb: Some(Box::new({
            let evaluated = evaluated.clone();
            move |runtime| {
                evaluated.replace(evaluated_modules(runtime));
                add_vm_context(runtime);
            }
        })),
    };
    let snapshot = create_snapshot(options, None)?;
    fs::write(out.join("snapshot.bin"), &snapshot.output)?;

    let (prepared, evaluated) = (prepared.borrow(), evaluated.borrow());
    patches::assert_files_exist(|name| prepared.contains_key(name));
    let is_outside = |name: &&str| !snapshot.consumed_lazy_specifiers.iter().any(|used| used == name);
    let [scripts, modules] = [&scripts, &modules].map(|names| names.iter().copied().filter(is_outside));
    // deno_core drops the source of a module that only `createLazyLoader` pulled into the snapshot,
    // and V8 then compiles that module's functions from unrelated memory.
    let lost: Vec<_> = modules.clone().filter(|name| evaluated.split(',').any(|other| other == *name)).collect();
    assert!(lost.is_empty(), "add these to the preload list: {lost:?}");
    table::save(out, "scripts", "include_str", scripts.map(|name| (name, wrap_lazy_ext_script(&prepared[name]))))?;
    Ok(table::save(out, "modules", "include_str", modules.map(|name| (name, &prepared[name])))?)
}

/// Boots the snapshot, loads every built-in module, and writes the table `code_cache` into `out`.
///
/// Needs a process of its own: V8 runs with other flags while it makes a snapshot, and rejects a code cache that
/// was made under other flags.
pub fn record_code_cache(out: &Path) -> Result<(), Box<dyn Error>> {
    let image = Image {
        snapshot: fs::read(out.join("snapshot.bin"))?.leak(),
        scripts: table::restore(out, "scripts")?,
        modules: table::restore(out, "modules")?,
        code_cache: &[],
    };
    let loader = Rc::new(Loader::new(Default::default()));
    let mut recorded = BTreeMap::new();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut runtime = crate::boot(image, loader.clone(), Default::default())?;
        runtime.execute_script("ext:host/warm", format!("__warm({})", json!(out)))?;
        runtime.run_event_loop(Default::default()).await?;
        deno_core::scope!(scope, runtime);
        loader.drain_bytecode(scope, |url, _, data| drop(recorded.insert(String::from(url), data)));
        Ok::<_, CoreError>(())
    })?;
    Ok(table::save(out, "code_cache", "aligned", recorded.iter().map(|(name, data)| (name.as_str(), data)))?)
}

/// Writes an image without content, for builds that only check the code.
pub fn create_empty(out: &Path) -> io::Result<()> {
    fs::write(out.join("snapshot.bin"), "")?;
    ["scripts.rs", "modules.rs", "code_cache.rs"].iter().try_for_each(|table| fs::write(out.join(table), "&[]"))
}

fn add_host_sources(host: &mut Extension, target: &str, js: &Path, preload: &[&str]) -> io::Result<()> {
    let file = |specifier, name| {
        fs::read_to_string(js.join(name)).map(|code| ExtensionFileSource::new_computed(specifier, code.into()))
    };
    let imports = ["ext:host/bootstrap.js"].iter().chain(preload).chain(&["ext:host/target.js", "ext:host/warm.js"]);
    let target = format!("import {{ core }} from 'ext:core/mod.js'; core.setBuildInfo({target:?});");
    let entry: String = imports.map(|name| format!("import {name:?};")).collect();
    host.esm_entry_point = Some("ext:host/entry.js");
    host.esm_files = vec![
        ExtensionFileSource::new_computed("ext:host/entry.js", entry.into()),
        ExtensionFileSource::new_computed("ext:host/target.js", target.into()),
        file("ext:host/bootstrap.js", "bootstrap.js")?,
        file("ext:host/deno.js", "deno.js")?,
        // It imports what the embedder names, so it must not have the rights of a built-in module.
        file("ase:driver", "driver.js")?,
        file("ext:host/host.js", "host.js")?,
        file("ext:host/warm.js", "warm.js")?,
        // `node:console` imports this module of deno_runtime by name.
        file("ext:runtime/98_global_scope_shared.js", "globals.js")?,
    ]
    .into();
    host.lazy_loaded_js_files = vec![
        file("ext:host/navigator.js", "navigator.js")?,
        file("ext:host/watch.js", "watch.js")?,
        file("ext:deno_telemetry/telemetry.ts", "telemetry.js")?,
        file("ext:deno_telemetry/util.ts", "telemetry.js")?,
    ]
    .into();
    Ok(())
}

fn evaluated_modules(runtime: &mut JsRuntimeForSnapshot) -> String {
    let list = runtime.execute_script("ext:host/list", "__evaluated.join()").expect("the bootstrap made the list");
    deno_core::scope!(scope, runtime);
    v8::Local::new(scope, list).to_rust_string_lossy(scope)
}

/// `node:vm` clones its contexts from this one.
fn add_vm_context(runtime: &mut JsRuntimeForSnapshot) {
    v8::scope!(scope, runtime.v8_isolate());
    let template = deno_node::init_global_template(scope, ForSnapshot);
    let context = deno_node::create_v8_context(scope, template, ForSnapshot, std::ptr::null_mut());
    assert_eq!(scope.add_context(context), deno_node::VM_CONTEXT_INDEX);
}
