//! The ops that deno_node's JavaScript expects from crates that we leave out.

use std::sync::Arc;

use deno_core::op2;
use deno_permissions::{PermissionsContainer, RuntimePermissionDescriptorParser};
use sys_traits::impls::RealSys;

use crate::watch;

/// User and system time in microseconds, and peak resident bytes.
#[op2(fast)]
fn op_host_usage(#[buffer] out: &mut [f64]) {
    fill_usage(out);
}

#[op2(fast)]
fn op_current_thread_cpu_usage(#[buffer] out: &mut [f64]) {
    fill_usage(out);
}

fn fill_usage(out: &mut [f64]) {
    // SAFETY: all zeroes is a valid `rusage`, and the pointer is valid for the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let micros = |t: libc::timeval| t.tv_sec as f64 * 1e6 + t.tv_usec as f64;
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    let values = [micros(usage.ru_utime), micros(usage.ru_stime), usage.ru_maxrss as f64 * unit];
    out.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
}

#[op2(fast)]
fn op_host_parallelism() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}

/// No colours: the console feeds a log.
#[op2(fast)]
fn op_bootstrap_color_depth() -> i32 {
    1
}

/// Deno's `--unstable` flags, of which we have none.
#[op2]
#[serde]
fn op_bootstrap_unstable_args() -> Vec<String> {
    Vec::new()
}

/// Kind 0: `node:http` listens where the script says.
#[op2]
#[serde]
fn op_http_serve_address_override() -> (u8, String, u32, bool) {
    (0, String::new(), 0, false)
}

/// Tells Deno's hosting service that a server is up.
#[op2(fast)]
fn op_http_notify_serving() {}

/// `node:module` imports it. A patch refuses native addons before it is called.
#[op2(fast)]
fn op_napi_open() {}

deno_core::extension!(
    host,
    ops = [
        op_host_usage,
        op_host_parallelism,
        watch::op_host_watch,
        watch::op_host_watch_next,
        op_current_thread_cpu_usage,
        op_bootstrap_color_depth,
        op_bootstrap_unstable_args,
        op_http_serve_address_override,
        op_http_notify_serving,
        op_napi_open,
    ],
    // The patches leave no way to these. Should one appear, it must not end the process or take its signals.
    middleware = |op| match op.name {
        "op_exit" | "op_process_abort" | "op_signal_bind" => op.disable(),
        _ => op,
    },
    // Ops panic when these are absent.
    state = |state| {
        state.put(PermissionsContainer::allow_all(Arc::new(RuntimePermissionDescriptorParser::new(RealSys))));
        state.put(Arc::new(deno_features::FeatureChecker::default()));
    },
);
