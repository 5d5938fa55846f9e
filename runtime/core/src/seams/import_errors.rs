//! Makes a failed import throw the error that Node.js throws.
//!
//! deno_core turns whatever a loader returns into a `TypeError` coded `ERR_MODULE_NOT_FOUND`. Only its check of
//! import attributes may throw freely, so the loader does its work there, ahead of being asked.

use std::rc::Rc;

use deno_core::{ValidateImportAttributesCb, serde_v8, v8};

use crate::loader::{ImportError, Loader};

/// deno_core also replaces an error whose stack is empty, so JavaScript has to make it.
const MAKE_ERROR: &str = "([name, code, message]) => Object.assign(new globalThis[name](message), code && { code })";

pub(crate) fn check_imports(loader: Rc<Loader>) -> ValidateImportAttributesCb {
    Box::new(move |scope, attributes, import| {
        let wanted = attributes.get("type").map(String::as_str);
        if !is_built_in(&import.referrer)
            && let Err(error) = loader.prepare_import(&import.specifier, &import.referrer, wanted)
        {
            throw(scope, error);
        }
    })
}

/// Whether a module is one of Deno's, which import each other by URLs that scripts have no business with.
pub(crate) fn is_built_in(url: &str) -> bool {
    url.starts_with("ext:") || url.starts_with("node:")
}

fn throw(scope: &mut v8::PinScope, ImportError { name, code, message }: ImportError) -> Option<()> {
    let function = v8::Script::compile(scope, v8::String::new(scope, MAKE_ERROR)?, None)?.run(scope)?;
    let parts = serde_v8::to_v8(scope, (name, code, message)).ok()?;
    let error = function.cast::<v8::Function>().call(scope, function, &[parts])?;
    scope.throw_exception(error);
    Some(())
}
