//! No input makes the reader of certificates panic, and what it takes is read back from what we write.

#![no_main]

use push::resource::x509::pem;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(found) = pem::certificates(input) {
        let text: String = found.iter().map(|der| pem::encode(pem::CERTIFICATE, der)).collect();
        assert_eq!(pem::certificates(text.as_bytes()).ok(), Some(found));
    }
});
