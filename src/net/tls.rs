//! TLS for clients and servers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};

use super::{NetError, Transport};
use crate::Environment;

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
        let chain = certificates("TLS certificate", &self.certificate)?;
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(|error| unusable("TLS key", &self.key, error))?;
        ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| unusable("TLS key", &self.key, error))
    }
}

/// Trusts the public authorities, those of the system and those that `NODE_EXTRA_CA_CERTS` names.
pub(super) fn client_config(transport: Transport, environment: &Environment) -> Result<ClientConfig, NetError> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let broken = |error: &dyn std::error::Error| NetError::Setup(format!("cannot set up TLS: {error}"));
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| broken(&error))?;
    let trust = match transport {
        // Reading the system's certificates takes longer than a whole command does otherwise.
        Transport::Plain => return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth()),
        Transport::UnverifiedTls => None,
        Transport::Tls => {
            let extra = environment.get(EXTRA_CERTIFICATES).map(|file| certificates(EXTRA_CERTIFICATES, file.as_ref()));
            let extra = extra.transpose()?.unwrap_or_default();
            let mut roots: RootCertStore = webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().unwrap_or_default());
            roots.add_parsable_certificates(extra.iter().cloned());
            let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            Some(Trust { chains: chains.map_err(|error| broken(&error))?, extra })
        }
    };
    let verifier = Arc::new(Verifier { trust, provider });
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

fn certificates(what: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, NetError> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(what, file, "it holds no PEM certificate")),
        result => result.map_err(|error| unusable(what, file, error)),
    }
}

fn unusable(what: &str, file: &Path, cause: impl std::fmt::Display) -> NetError {
    NetError::Setup(format!("cannot use {what} {}: {cause}", file.display()))
}

#[derive(Debug)]
struct Verifier {
    /// Absent if any certificate will do.
    trust: Option<Trust>,
    provider: Arc<CryptoProvider>,
}

#[derive(Debug)]
struct Trust {
    chains: Arc<WebPkiServerVerifier>,
    extra: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(Trust { chains, extra }) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        match chains.verify_server_cert(own, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority. Node.js accepts one that the user
            // named, while webpki refuses it from a server, after it has checked the dates.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if extra.contains(own) => {
                verify_server_name(&ParsedCertificate::try_from(own)?, name).map(|()| ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
