//! `start`, `restart`, `status`, `log` and `stop` of both servers.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use super::wire::{Packet, TOKEN};
use super::{RELAY, STORE, peer_in, serve};
use crate::support::{Finished, Sandbox};

/// Stops a detached server also when its test fails.
struct Detached<'a>(&'a Sandbox, &'a str);

impl Detached<'_> {
    fn ase(&self, rest: &str) -> Finished {
        let mut command = self.0.ase_command(&format!("{} {rest}", self.1));
        Finished::of(command.env("ASE_CONFIG_DIR", self.0.base.join("config")))
    }
}

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        self.ase("stop");
    }
}

fn setting(sandbox: &Sandbox, name: &str, key: &str) -> Option<String> {
    let text = sandbox.read(format!("../config/{name}.yaml"));
    text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(": ")?.trim_matches('"').to_owned()))
}

#[test]
fn a_detached_server_keeps_its_port_and_token() {
    for (command, name, listing) in [(STORE, "store", "/projects"), (RELAY, "relay", "/agents")] {
        let sandbox = Sandbox::new();
        let (server, stored) = (Detached(&sandbox, command), |key| setting(&sandbox, name, key));
        server.ase("status").failure().says(&format!("{name}: not running"));
        server.ase("stop").success().says("not running");

        let peer = peer_in(&server.ase("start").success().stderr);
        assert!((42000..=44000).contains(&peer.port));
        let (pid, token) = (stored("pid").unwrap(), stored("token").unwrap());
        assert_eq!(token.len(), 48);
        let file = sandbox.base.join(format!("config/{name}.yaml"));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let status = server.ase("status").success().stdout;
        assert_eq!(status, format!("{name}: running on http://127.0.0.1:{} (pid {pid})\n", peer.port));
        server.ase(&format!("start --port {}", peer.port)).success().says("already running");
        server.ase("start --foreground").failure().says("already running");

        server.ase("restart").success().says(&format!("running on http://127.0.0.1:{}", peer.port));
        assert_ne!(stored("pid").unwrap(), pid);
        peer.raw(&format!("GET {listing}"), &[&format!("Authorization: Bearer {token}")], b"").is(200);

        server.ase(&format!("start --token {TOKEN}")).success().says("stopped");
        peer.get(listing);
        let command_line = sandbox.sh(&format!("ps -o args= -p {}", stored("pid").unwrap()));
        assert!(command_line.ends_with(&format!("ase {command} start")), "{command_line}");
        server.ase("stop").success().says("stopped");
        assert_eq!((stored("pid"), stored("token").as_deref()), (None, Some(TOKEN)));
        server.ase("status").failure().says("not running");
        let log = server.ase("log").success().says("running on").says("shut down").stdout;
        assert!(!log.contains(TOKEN) && !log.contains(&token), "{log}");
    }
}

#[test]
fn bad_options_never_stop_a_running_server() {
    let sandbox = Sandbox::new();
    let server = Detached(&sandbox, STORE);
    server.ase("start").success();
    let before = server.ase("status").success().stdout;
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox.write("file", "text");
    for (options, message) in [
        ("--port 0", "--port"),
        (&format!("--port {}", taken.local_addr().unwrap().port()), "cannot listen on 127.0.0.1:"),
        ("--tls-cert file", "--tls-key"),
        ("--tls-cert none.pem --tls-key none.pem", "cannot use TLS certificate"),
        ("--tls-cert file --tls-key file", "no PEM certificate"),
        ("--cors board.example", "invalid CORS origin"),
        ("--address 'a b'", "no host name"),
        ("--token 'my secret'", "--token: a token must be"),
        ("--module github", "issue tracker"),
        ("--module postgres", "--database"),
        ("--basedir file/tasks", "file/tasks"),
    ] {
        let refusal = server.ase(&format!("restart {options}")).failure().says(message);
        assert!(!refusal.stderr.contains("my secret"));
    }
    assert_eq!(server.ase("status").success().stdout, before);
}

#[test]
fn another_program_on_the_port_sees_no_token_and_gets_no_signal() {
    let sandbox = Sandbox::new();
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = stranger.local_addr().unwrap().port();
    let (report, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in stranger.incoming().flatten() {
            let _ = report.send(Packet::read(&mut stream).unwrap());
            let _ = stream.write_all(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    });
    let bystander =
        crate::support::Running::start(sandbox.command("/bin/sh").args(["-c", "exec sleep 600"]), &sandbox.base);
    sandbox.write("../config/relay.yaml", format!("port: {port}\ntoken: {TOKEN}\npid: {}\n", bystander.pid()));
    let server = Detached(&sandbox, RELAY);
    server.ase("status").failure().says("not running (another program has its port)");
    server.ase("stop").success().says("not running");
    let started = server.ase("start").success().says(&format!("another program has port {port}"));
    peer_in(&started.stderr).get("/agents");
    let requests: Vec<_> = requests.try_iter().collect();
    assert!(requests.len() >= 3 && requests.iter().all(|request| request.header("Authorization").is_none()));
    assert!(sandbox.sh(&format!("ps -o stat= -p {}", bystander.pid())).starts_with(['S', 'R']));
}

#[test]
fn a_server_whose_file_was_edited_is_still_found() {
    let sandbox = Sandbox::new();
    let server = Detached(&sandbox, RELAY);
    server.ase(&format!("start --token {TOKEN}")).success();
    sandbox.write("../config/relay.yaml", sandbox.read("../config/relay.yaml").replace(TOKEN, "edited"));
    server.ase("status").failure().says("rejects the stored token");
    server.ase("start").failure().says("use \"restart\"");
    let peer = peer_in(&server.ase("restart").success().stderr);
    peer.raw("GET /agents", &["Authorization: Bearer edited"], b"").is(200);
}

#[test]
fn a_killed_server_is_not_running_and_starts_again() {
    let sandbox = Sandbox::new();
    let (server, _) = serve(&sandbox, RELAY, "");
    server.stop(Signal::SIGKILL);
    sandbox.ase("agent relay status").failure().says("not running");
    let (_server, peer) = serve(&sandbox, RELAY, "");
    peer.get("/agents");
}
