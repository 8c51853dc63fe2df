//! Certificates. They are built and checked here; a private key is only ever used by openssl on its own machine.

mod certificate;
mod keys;
mod pem;
mod template;

use super::Definition;

pub const MODULES: &[Definition] = &[Definition::of::<certificate::Certificate>()];
