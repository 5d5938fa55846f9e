//! How a TLS client checks the certificate of its server.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// Which certificates a client accepts.
pub(crate) enum Verification {
    /// Any.
    None,
    /// Those that one of these authorities vouches for.
    Authorities {
        /// Whether the public authorities and those of the system count.
        public: bool,
        extra: Vec<CertificateDer<'static>>,
        /// Whether the certificate must also name the host.
        checks_name: bool,
    },
}

pub(crate) fn client_config(verification: Verification) -> Result<ClientConfig, String> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let broken = |error: &dyn std::error::Error| format!("cannot set up TLS: {error}");
    let trust = match verification {
        Verification::None => None,
        Verification::Authorities { public, extra, checks_name } => {
            let mut roots = RootCertStore::empty();
            if public {
                roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().unwrap_or_default());
            }
            roots.add_parsable_certificates(extra.iter().cloned());
            let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            Some(Trust { chains: chains.map_err(|error| broken(&error))?, extra, checks_name })
        }
    };
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| broken(&error))?.dangerous();
    Ok(builder.with_custom_certificate_verifier(Arc::new(Verifier { trust, provider })).with_no_client_auth())
}

/// The certificates in a PEM file. `what` names the file's role in an error.
pub(crate) fn certificates(what: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let unusable = |cause: &dyn std::fmt::Display| format!("cannot use {what} {}: {cause}", file.display());
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(&"it holds no PEM certificate")),
        result => result.map_err(|error| unusable(&error)),
    }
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
    checks_name: bool,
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
        let Some(Trust { chains, extra, checks_name }) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        let result = match chains.verify_server_cert(own, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority. Node.js accepts one that the user
            // named, while webpki refuses it from a server, after it has checked the dates.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if extra.contains(own) => {
                verify_server_name(&ParsedCertificate::try_from(own)?, name).map(|()| ServerCertVerified::assertion())
            }
            result => result,
        };
        match result {
            // The name is looked at last, so all else is in order.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !checks_name => Ok(ServerCertVerified::assertion()),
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
