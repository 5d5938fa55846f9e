//! The certificates of servers, and which of them clients trust.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ServerConfig};

use super::{NetError, Transport};
use crate::Environment;
use crate::tls::{self, Verification};

/// The variable that names a PEM file of further trusted certificates, as under Node.js.
const EXTRA_CERTIFICATES: &str = "NODE_EXTRA_CA_CERTS";

/// The PEM files with which a server proves its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    /// Its certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl TlsFiles {
    /// Reads both files and checks that they belong together.
    pub(crate) fn load(&self) -> Result<ServerConfig, NetError> {
        let chain = tls::certificates("TLS certificate", &self.certificate).map_err(NetError::Setup)?;
        let unusable = |cause: &dyn std::error::Error| {
            NetError::Setup(format!("cannot use TLS key {}: {cause}", self.key.display()))
        };
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(|error| unusable(&error))?;
        ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| unusable(&error))
    }
}

/// Trusts the public authorities, those of the system and those that `NODE_EXTRA_CA_CERTS` names.
pub(super) fn client_config(transport: Transport, environment: &Environment) -> Result<ClientConfig, NetError> {
    // Plain HTTP never uses the configuration, and reading the system's certificates takes longer than most commands.
    if transport != Transport::Tls {
        return tls::client_config(Verification::None).map_err(NetError::Setup);
    }
    let extra = environment.get(EXTRA_CERTIFICATES).map(|file| tls::certificates(EXTRA_CERTIFICATES, file.as_ref()));
    let extra = extra.transpose().map_err(NetError::Setup)?.unwrap_or_default();
    tls::client_config(Verification::Authorities { public: true, extra, checks_name: true }).map_err(NetError::Setup)
}
