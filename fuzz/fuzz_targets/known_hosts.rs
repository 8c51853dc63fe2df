#![no_main]

use push::remote::ssh::known_hosts::{names, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let key = b" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
    for entry in parse(&[bytes, key].concat()) {
        names(entry.host_patterns(), "[host.example]:2222");
    }
});
