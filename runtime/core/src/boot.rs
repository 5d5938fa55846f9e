//! Turns the image that the build script made into a running isolate.

use std::rc::Rc;
use std::sync::{Arc, Once};

use deno_core::error::{CoreError, JsError};
use deno_core::serde_json::json;
use deno_core::{Extension, JsRuntime, RuntimeOptions, serde_v8, v8};
use sys_traits::impls::RealSys;

use crate::loader::{Loader, NodeModules};
use crate::seams;
use crate::tls::Roots;

/// What the build script produces and the program embeds. Every table is sorted by specifier.
#[derive(Clone, Copy)]
pub struct Image {
    /// V8's start-up snapshot.
    pub snapshot: &'static [u8],
    /// The built-in scripts that stayed outside the snapshot.
    pub scripts: &'static [(&'static str, &'static str)],
    /// The built-in modules that stayed outside the snapshot.
    pub modules: &'static [(&'static str, &'static str)],
    /// V8's compiled form of `scripts` and `modules`.
    pub code_cache: &'static [(&'static str, &'static [u8])],
}

/// Loading modules makes little garbage, so collecting in the middle of it only copies. Pages count once they are
/// used, and V8 lowers this figure under a small memory limit.
const INITIAL_YOUNG_GENERATION: usize = 32 << 20;

/// Does what V8 needs once in a process, unless it has been done.
pub fn prepare_process() {
    static PROCESS: Once = Once::new();
    PROCESS.call_once(|| {
        // With protection keys, only descendants of the thread that initialised V8 could run JavaScript.
        v8::V8::set_flags_from_string("--no-memory-protection-keys");
        JsRuntime::init_platform(None);
        // Deno's TLS code panics if the program has two providers and has chosen none. An earlier choice stands.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    });
}

/// Creates an isolate from the image. Must be called inside a Tokio runtime, on any thread.
pub fn boot(image: Image, loader: Rc<Loader>, params: v8::CreateParams) -> Result<JsRuntime, CoreError> {
    prepare_process();
    let runtime = JsRuntime::try_new(RuntimeOptions {
        extensions: extensions(&loader),
        module_loader: Some(loader.clone()),
        validate_import_attributes_cb: Some(seams::import_errors::check_imports(loader.clone())),
        startup_snapshot: Some(image.snapshot),
        residual_lazy_js_sources: image.scripts,
        residual_lazy_esm_sources: image.modules,
        skip_op_registration: true,
        create_params: Some(params.set_initial_young_generation_size_in_bytes(INITIAL_YOUNG_GENERATION)),
        is_main: true,
        ..Default::default()
    })?;
    loader.serve_commonjs_bytecode(&runtime);
    Ok(runtime)
}

/// Runs the per-isolate half of `js/bootstrap.js`. `natives` has the functions that `js/host.js` and
/// `js/driver.js` call, and `signatures` the arity of each host function and whether it is async. Returns the
/// driver's `run` and `answer`.
pub fn start<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    loader: &Loader,
    natives: v8::Local<'s, v8::Object>,
    signatures: &[(usize, bool)],
) -> Result<[v8::Local<'s, v8::Function>; 2], Box<JsError>> {
    let facts = json!({
        "node": which::which("node").map_or("node".into(), |path| path.to_string_lossy().into_owned()),
        "pid": std::process::id(),
        "ppid": std::os::unix::process::parent_id(),
        "provided": loader.provided_urls().collect::<Vec<_>>(),
        "signatures": signatures,
        "v8": v8::VERSION_STRING,
    });
    let facts = serde_v8::to_v8(scope, facts).expect("JSON converts to JavaScript");
    v8::tc_scope!(let scope, scope);
    let global = scope.get_current_context().global(scope);
    let name = v8::String::new(scope, "__start").expect("the name is short");
    let function = global.get(scope, name.into()).expect("the snapshot defines __start").cast::<v8::Function>();
    let Some(parts) = function.call(scope, global.into(), &[facts, natives.into()]) else {
        let exception = scope.exception().unwrap_or_else(|| v8::undefined(scope).into());
        return Err(JsError::from_v8_exception(scope, exception));
    };
    let part = |index| parts.cast::<v8::Array>().get_index(scope, index).expect("it has three parts").cast();
    let [run, answer, report] = [0, 1, 2].map(part);
    seams::native_callbacks::report_throws(scope, report);
    Ok([run, answer])
}

/// The list must be the same, in the same order, when the snapshot is made and when it is loaded.
pub(crate) fn extensions(loader: &Rc<Loader>) -> Vec<Extension> {
    let fs: deno_fs::FileSystemRc = deno_fs::sync::MaybeArc::new(deno_fs::RealFs);
    let node = deno_node::NodeExtInitServices {
        node_require_loader: loader.clone(),
        node_resolver: loader.resolver.node.clone(),
        pkg_json_resolver: loader.resolver.packages.clone(),
        sys: RealSys,
    };
    let roots: Option<Arc<dyn deno_tls::RootCertStoreProvider>> = Some(Arc::new(Roots::default()));
    let fetch = deno_fetch::Options {
        user_agent: "node".into(),
        root_cert_store_provider: roots.clone(),
        ..Default::default()
    };
    vec![
        deno_webidl::deno_webidl::init(),
        deno_web::deno_web::init(deno_web::BlobStore::default_arc(), None, false, Default::default()),
        deno_fetch::deno_fetch::init(fetch),
        deno_websocket::deno_websocket::init(),
        deno_crypto::deno_crypto::init(None),
        deno_net::deno_net::init(roots, None),
        deno_tls::deno_tls::init(),
        deno_io::deno_io::init(Some(Default::default())),
        deno_fs::deno_fs::init(fs.clone()),
        deno_os::deno_os::init(Some(Default::default())),
        deno_process::deno_process::init(None),
        deno_node_crypto::deno_node_crypto::init(),
        deno_node::deno_node::init::<NodeModules, NodeModules, RealSys>(Some(node), fs),
        seams::ops::host::init(),
    ]
}
