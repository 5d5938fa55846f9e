//! The task store server, the relay and their clients, all on loopback.

mod access;
mod agents;
mod client;
mod commands;
mod events;
#[cfg(feature = "postgres")]
mod postgres;
mod relay;
mod routes;
mod tls;
mod wire;

use serde_json::{Value, json};
use wire::{Peer, TOKEN};

use crate::support::{Running, Sandbox};

const STORE: &str = "task store";
const RELAY: &str = "agent relay";

/// Runs a server in the foreground. Run again in the same sandbox, it has the same port and data.
fn serve(sandbox: &Sandbox, command: &str, options: &str) -> (Running, Peer) {
    let server = sandbox.spawn(&format!("{command} start --foreground --token {TOKEN} {options}"));
    server.wait_for("its token is in");
    let peer = peer_in(&server.output());
    (server, peer)
}

/// The server that a `start` or `status` names.
fn peer_in(output: &str) -> Peer {
    let port = regex::Regex::new(r"running on https?://\S+:(\d+)").unwrap().captures(output).unwrap()[1].parse();
    Peer { port: port.unwrap() }
}

/// A store server with the project `p`.
fn serve_project(sandbox: &Sandbox, options: &str) -> (Running, Peer) {
    let (server, peer) = serve(sandbox, STORE, &format!("--basedir ../tasks {options}"));
    peer.call("PUT /projects/p").is(201);
    (server, peer)
}

fn plan(title: &str, header: Value) -> Value {
    json!({ "header": header, "body": format!("#   TASK: {title}\n") })
}

/// Configures the project `p` with these YAML flow entries.
fn configure(sandbox: &Sandbox, entries: &str) {
    sandbox.write(".ase/config.yaml", format!("project: {{ id: p, {entries} }}\n"));
}
