//! Gets V8's bytecode of a source after it has run.
//!
//! deno_core offers it right after compiling, when it lacks every inner function, and keeps the compiled script to
//! itself. But V8 answers a second compilation of the same text and origin with that very script. So the origins
//! here mirror deno_core's; should they drift apart, the bytecode is still right, only less complete.

use deno_core::url::Url;
use deno_core::v8::script_compiler::{self, CompileOptions, NoCacheReason};
use deno_core::{v8, wrap_lazy_ext_script};

/// A source as deno_core compiles it.
pub(crate) enum Source {
    Module(String),
    /// A module of which most functions will run, but later, as hooks do. All of it is compiled.
    WholeModule(String),
    CommonJs(Vec<u16>),
    BuiltInScript(String),
}

impl Source {
    /// A built-in source, of which scripts come wrapped.
    pub(crate) fn built_in(text: &str) -> Self {
        let wrapped = wrap_lazy_ext_script("\0");
        let (head, _) = wrapped.split_once('\0').expect("the wrapper contains the script");
        if text.starts_with(head) { Self::BuiltInScript(text.into()) } else { Self::Module(text.into()) }
    }

    /// `None` if the source does not compile.
    pub(crate) fn bytecode(&self, scope: &mut v8::PinScope, url: &Url) -> Option<Vec<u8>> {
        v8::scope!(let scope, scope);
        v8::tc_scope!(let scope, scope);
        let (text, parameters, options): (_, &[&str], _) = match self {
            Self::Module(text) | Self::WholeModule(text) => (v8::String::new(scope, text)?, &[], None),
            Self::BuiltInScript(text) => (v8::String::new(scope, text)?, &["__bootstrap"], None),
            Self::CommonJs(units) => {
                let options = v8::PrimitiveArray::new(scope, 1);
                options.set(scope, 0, v8::Boolean::new(scope, true).into());
                let text = v8::String::new_from_two_byte(scope, units, v8::NewStringType::Normal)?;
                (text, &["exports", "require", "module", "__filename", "__dirname"], Some(options.into()))
            }
        };
        let (name, is_module) = (v8::String::new(scope, url.as_str())?.into(), parameters.is_empty());
        // Another first line makes V8 compile anew. Whoever loads the bytecode gives it their own origin.
        let (mode, line) = match self {
            Self::WholeModule(_) => (CompileOptions::EagerCompile, 1),
            _ => (CompileOptions::NoCompileOptions, 0),
        };
        let origin = v8::ScriptOrigin::new(scope, name, line, 0, false, 0, None, false, false, is_module, options);
        let source = &mut script_compiler::Source::new(text, Some(&origin));
        let reason = NoCacheReason::NoReason;
        let data = if is_module {
            let module = script_compiler::compile_module2(scope, source, mode, reason)?;
            module.get_unbound_module_script(scope).create_code_cache()
        } else {
            let parameters: Vec<_> = parameters.iter().filter_map(|name| v8::String::new(scope, name)).collect();
            script_compiler::compile_function(scope, source, &parameters, &[], mode, reason)?.create_code_cache()
        };
        Some(data?.to_vec())
    }
}
