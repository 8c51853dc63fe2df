//! No text makes the parsers of LDIF and DNs panic, and a DN or a value is read back as itself from what we write.

#![no_main]

use push::resource::ldap::dn::Dn;
use push::resource::ldap::ldif;

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = ldif::parse(text);
    if let Ok(dn) = Dn::parse(text) {
        assert_eq!(Dn::parse(&dn.to_string()).ok(), Some(dn));
    }
    let items = ldif::parse(&format!("dn: cn=a\n{}\n", ldif::line("sn", text.as_bytes()))).unwrap();
    assert_eq!(items[0].edits[0].values, [text.as_bytes()]);
});
