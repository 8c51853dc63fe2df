//! TLS to an LDAP server, which ends on the controller.

use std::fmt;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::error::Result;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tls {
    /// It begins with StartTLS, and not at once.
    pub is_upgrade: bool,
    /// The PEM of what is trusted. Without it, the server is not verified.
    pub trusted: Option<Arc<[u8]>>,
    /// The PEM of a client certificate, and of its key.
    pub identity: Option<[Arc<[u8]>; 2]>,
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TLS")
    }
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

impl Tls {
    pub(super) fn config(&self, name: &str) -> Result<Arc<ClientConfig>> {
        #[expect(deprecated, reason = "ring is the one crypto back end of the whole program")]
        let provider = Arc::new(ring::default_provider());
        let verifier = Verifier {
            name: ServerName::try_from(name.to_owned()).map_err(|_| format!("'{name}' is not a server's name"))?,
            trusted: self.trusted.as_deref().map(certificates),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some([chain, key]) = &self.identity else { return Ok(Arc::new(builder.with_no_client_auth())) };
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "`client_key` is not an unencrypted key in PEM")?;
        let config = builder.with_client_auth_cert(certificates(chain), key);
        Ok(Arc::new(config.map_err(|error| format!("`client_cert` cannot be used with `client_key`: {error}"))?))
    }
}

/// The usual checks, except that a certificate which is itself trusted needs no issuer, as with OpenLDAP's own tools.
#[derive(Debug)]
struct Verifier {
    name: ServerName<'static>,
    trusted: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(leaf)?;
        let is_current = X509Certificate::from_der(leaf).is_ok_and(|(_, leaf)| leaf.validity().is_valid());
        if !(is_current && trusted.iter().any(|known| known == leaf)) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, self.algorithms.all)?;
        }
        verify_server_name(&parsed, &self.name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
