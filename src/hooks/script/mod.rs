//! Definitions written in TypeScript or JavaScript, and their hooks.
//!
//! The definition loader makes one `ScriptHost::new(ScriptLimits { time, memory })` per agent, which starts V8 only
//! when the first script is loaded, and calls `host.load(path).await` for each script file of a chain of base
//! definitions. All share one isolate. The result is a `LoadedScript` with:
//!
//! - `options`: the definition object less `hooks`, as a `serde_json::Value`;
//! - `hooks`: an `Arc<dyn Hooks>`;
//! - `locate(&["state", "incoming"])`: the line and column of a key in the file, where it can be told.
//!
//! `host.files()` lists the files that were loaded, imports included.
