//! HTTPS between the binary's servers and its clients.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};

use super::wire::TOKEN;
use super::{RELAY, configure, serve};
use crate::support::{Finished, Sandbox};

fn parameters(name: &str, is_authority: bool) -> CertificateParams {
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
    parameters.is_ca = if is_authority { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::NoCa };
    parameters
}

fn ask(sandbox: &Sandbox, port: u16, query: &str, trusted: &str) -> Finished {
    let mut command = sandbox.ase_command(&format!("agent ps --agent-relay ases://127.0.0.1:{port}/{TOKEN}{query}"));
    Finished::of(command.env("NODE_EXTRA_CA_CERTS", trusted))
}

#[test]
fn a_certificate_is_verified_against_the_named_authorities() {
    let sandbox = Sandbox::new();
    let authority = CertifiedIssuer::self_signed(parameters("authority", true), KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    sandbox.write(".ase/server.pem", parameters("127.0.0.1", false).signed_by(&key, &authority).unwrap().pem());
    sandbox.write(".ase/key.pem", key.serialize_pem());
    sandbox.write("authority.pem", authority.pem().replace('\n', "\r\n"));
    sandbox.write("other.pem", KeyPair::generate().unwrap().serialize_pem());
    configure(&sandbox, "relay: { crt: server.pem, key: key.pem }");
    sandbox.ase("agent relay start -f --tls-cert .ase/server.pem --tls-key other.pem").failure().says("other.pem");

    let (_server, peer) = serve(&sandbox, RELAY, "");
    sandbox.ase("agent relay status").success().says("running on https://127.0.0.1:");
    ask(&sandbox, peer.port, "", "authority.pem").success().says("NAME");
    ask(&sandbox, peer.port, "", "").failure().says("UnknownIssuer");
    ask(&sandbox, peer.port, "", "none.pem").failure().says("NODE_EXTRA_CA_CERTS none.pem");
    ask(&sandbox, peer.port, "?insecure", "").success();
}

#[test]
fn a_self_signed_authority_serves_only_if_it_is_named_current_and_for_the_host() {
    for (name, last_year, refusal) in
        [("127.0.0.1", 4000, None), ("127.0.0.1", 2001, Some("expired")), ("other", 4000, Some("not valid for name"))]
    {
        let sandbox = Sandbox::new();
        let (key, mut parameters) = (KeyPair::generate().unwrap(), parameters(name, true));
        parameters.not_after = date_time_ymd(last_year, 1, 1);
        sandbox.write("server.pem", parameters.self_signed(&key).unwrap().pem());
        sandbox.write("key.pem", key.serialize_pem());
        configure(&sandbox, "");
        let (_server, peer) = serve(&sandbox, RELAY, "--tls-cert server.pem --tls-key key.pem");
        ask(&sandbox, peer.port, "", "").failure().says("certificate");
        let answer = ask(&sandbox, peer.port, "", "server.pem");
        match refusal {
            Some(cause) => answer.failure().says(cause),
            None => answer.success(),
        };
    }
}
