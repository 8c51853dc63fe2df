//! Certificates. They are built and checked here; a private key is only ever used by openssl on its own machine.

mod alt_name;
mod certificate;
mod community;
mod container;
mod der;
mod document;
mod extension;
mod import;
mod issue;
mod keys;
mod moment;
mod name;
mod openssl;
pub mod pem;
mod public_key;
mod signature;
mod store;

pub use import::import;

use super::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<certificate::Arguments>(),
    Definition::of::<community::csr::OpensslCsr>(),
    Definition::of::<community::dhparam::OpensslDhparam>(),
    Definition::of::<community::info::CertificateInfo>(),
    Definition::of::<community::info::CsrInfo>(),
    Definition::of::<community::info::PrivatekeyInfo>(),
    Definition::of::<community::keypair::OpensshKeypair>(),
    Definition::of::<community::privatekey::OpensslPrivatekey>(),
    Definition::of::<community::x509::X509Certificate>(),
];
