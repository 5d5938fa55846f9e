//! The checks that need servers, which `servers.mjs` runs on loopback.

use std::collections::BTreeMap;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::{FOLDER, NODE, compare};
use crate::support::postgres::Postgres;
use crate::support::{Running, Sandbox};

struct Servers {
    /// Their URLs, and the file of the authority that signed the TLS server's certificate.
    variables: BTreeMap<String, String>,
    _running: (Running, Sandbox, tokio::net::TcpSocket),
}

#[test]
fn the_network_works_as_in_node() {
    let servers = Servers::start();
    compare("network", &servers.with(&[]));
}

#[test]
fn extra_certificates_are_trusted_as_in_node() {
    let servers = Servers::start();
    compare("certificates", &servers.with(&[("NODE_EXTRA_CA_CERTS", &servers.variables["AUTHORITY"])]));
}

#[test]
fn proxies_are_used_as_in_node() {
    let servers = Servers::start();
    let [proxy, authority] = ["PROXY", "AUTHORITY"].map(|name| servers.variables[name].as_str());
    let mut variables = vec![("HTTP_PROXY", proxy), ("HTTPS_PROXY", proxy), ("NO_PROXY", "localhost")];
    compare("unasked-proxies", &servers.with(&variables));
    variables.extend([("NODE_USE_ENV_PROXY", "1"), ("NODE_EXTRA_CA_CERTS", authority)]);
    compare("proxies", &servers.with(&variables));
}

#[test]
fn packages_work_as_in_node() {
    let (servers, postgres) = (Servers::start(), Postgres::start());
    compare("packages", &servers.with(&[("DATABASE_URL", &postgres.url())]));
}

impl Servers {
    fn start() -> Self {
        let sandbox = Sandbox::new();
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, "Test authority");
        let authority = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
        sandbox.write("key.pem", key.serialize_pem());
        sandbox.write("certificate.pem", certificate.pem());
        sandbox.write("authority.pem", authority.pem());
        let running = Running::start(sandbox.command(&*NODE).arg(format!("{FOLDER}/servers.mjs")), &sandbox.base);
        running.wait_for("}\n");
        let mut variables: BTreeMap<_, _> = serde_json::from_str(&running.output()).unwrap();
        // A port that is bound and not listened on refuses connections, and nobody else can take it.
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        variables.insert("CLOSED".into(), format!("http://{}", closed.local_addr().unwrap()));
        Self { variables, _running: (running, sandbox, closed) }
    }

    fn with<'a>(&'a self, more: &[(&'a str, &str)]) -> Vec<(&'a str, String)> {
        let own = self.variables.iter().map(|(name, value)| (name.as_str(), value.clone()));
        own.chain(more.iter().map(|&(name, value)| (name, value.into()))).collect()
    }
}
