//! The certificate authorities that scripts trust.

use std::sync::OnceLock;

use deno_error::JsErrorBox;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

const EXTRA: &str = "NODE_EXTRA_CA_CERTS";

/// Mozilla's roots and those in the file `NODE_EXTRA_CA_CERTS`, as in Node.js. Read at the first connection.
#[derive(Default)]
pub(crate) struct Roots(OnceLock<RootCertStore>);

impl deno_tls::RootCertStoreProvider for Roots {
    fn get_or_try_init(&self) -> Result<&RootCertStore, JsErrorBox> {
        Ok(self.0.get_or_init(|| {
            let mut roots = deno_tls::create_default_root_cert_store();
            if let Some(file) = std::env::var_os(EXTRA).filter(|file| !file.is_empty()) {
                let read = CertificateDer::pem_file_iter(&file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                match read.map(|certificates| roots.add_parsable_certificates(certificates)) {
                    Ok((0, _)) => tracing::warn!("{EXTRA}: {} has no usable certificate", file.display()),
                    Ok(_) => {}
                    Err(error) => tracing::warn!("{EXTRA}: cannot read {}: {error}", file.display()),
                }
            }
            roots
        }))
    }
}
