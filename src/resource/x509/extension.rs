//! Extensions: built from parameters, and compared by what they mean.

use std::collections::{BTreeMap, BTreeSet};

use super::alt_name::{self, AltName};
use super::der;
use crate::bail;
use crate::error::{Error, Result};

pub const SUBJECT_KEY: &str = "2.5.29.14";
pub const KEY_USAGE: &str = "2.5.29.15";
pub const ALT_NAMES: &str = "2.5.29.17";
pub const BASIC_CONSTRAINTS: &str = "2.5.29.19";
pub const NAME_CONSTRAINTS: &str = "2.5.29.30";
pub const CRL_POINTS: &str = "2.5.29.31";
pub const AUTHORITY_KEY: &str = "2.5.29.35";
pub const EXTENDED_USAGE: &str = "2.5.29.37";
pub const AUTHORITY_ACCESS: &str = "1.3.6.1.5.5.7.1.1";
pub const TLS_FEATURE: &str = "1.3.6.1.5.5.7.1.24";
pub const OCSP: &str = "1.3.6.1.5.5.7.48.1";
pub const CA_ISSUERS: &str = "1.3.6.1.5.5.7.48.2";

/// The short and long name of each bit, in order.
const USAGES: [[&str; 2]; 9] = [
    ["digitalSignature", "Digital Signature"],
    ["nonRepudiation", "Non Repudiation"],
    ["keyEncipherment", "Key Encipherment"],
    ["dataEncipherment", "Data Encipherment"],
    ["keyAgreement", "Key Agreement"],
    ["keyCertSign", "Certificate Sign"],
    ["cRLSign", "CRL Sign"],
    ["encipherOnly", "Encipher Only"],
    ["decipherOnly", "Decipher Only"],
];

const PURPOSES: [[&str; 3]; 12] = [
    ["serverAuth", "TLS Web Server Authentication", "1.3.6.1.5.5.7.3.1"],
    ["clientAuth", "TLS Web Client Authentication", "1.3.6.1.5.5.7.3.2"],
    ["codeSigning", "Code Signing", "1.3.6.1.5.5.7.3.3"],
    ["emailProtection", "E-mail Protection", "1.3.6.1.5.5.7.3.4"],
    ["ipsecEndSystem", "IPSec End System", "1.3.6.1.5.5.7.3.5"],
    ["ipsecTunnel", "IPSec Tunnel", "1.3.6.1.5.5.7.3.6"],
    ["ipsecUser", "IPSec User", "1.3.6.1.5.5.7.3.7"],
    ["timeStamping", "Time Stamping", "1.3.6.1.5.5.7.3.8"],
    ["OCSPSigning", "OCSP Signing", "1.3.6.1.5.5.7.3.9"],
    ["ipsecIKE", "ipsec Internet Key Exchange", "1.3.6.1.5.5.7.3.17"],
    ["msSmartcardLogin", "Microsoft Smartcard Login", "1.3.6.1.4.1.311.20.2.2"],
    ["anyExtendedKeyUsage", "Any Extended Key Usage", "2.5.29.37.0"],
];

/// The number of a bit of keyUsage.
#[derive(Clone, Copy, PartialEq)]
pub struct Usage(usize);

impl Usage {
    pub const CERTIFICATE_SIGN: Usage = Usage(5);
    pub const CRL_SIGN: Usage = Usage(6);

    pub fn long_name(self) -> &'static str {
        USAGES[self.0][1]
    }
}

fn position<const N: usize>(table: &[[&str; N]], text: &str, what: &str) -> Result<usize> {
    let is_it = |names: &[&str; N]| names.iter().any(|name| name.eq_ignore_ascii_case(text.trim()));
    let unknown = || Error::new(format!("'{text}' is not {what}")).nearest(text, table.iter().map(|names| names[0]));
    table.iter().position(is_it).ok_or_else(unknown)
}

parameter!(Usage, Text, |value| position(&USAGES, &value.to_string(), "a key usage").map(Usage));

/// The OID of an extended key usage.
#[derive(Clone)]
pub struct Purpose(String);

impl Purpose {
    pub fn long_name(&self) -> &str {
        PURPOSES.iter().find(|known| known[2] == self.0).map_or(&self.0, |known| known[1])
    }
}

parameter!(Purpose, Text, |value| match value.to_string() {
    oid if der::parse_oid(&oid).is_some() => Ok(Purpose(oid)),
    name => Ok(Purpose(PURPOSES[position(&PURPOSES, &name, "an extended key usage")?][2].into())),
});

#[derive(Clone, PartialEq)]
pub struct Extension {
    pub critical: bool,
    pub value: Vec<u8>,
}

/// By OID.
#[derive(Clone, Default, PartialEq)]
pub struct Extensions(pub BTreeMap<String, Extension>);

impl Extensions {
    pub fn parse(list: &[u8]) -> Extensions {
        let extension = |item: der::Element<'_>| {
            let fields = der::inside(item.whole);
            let critical = der::field(&fields, der::BOOLEAN).is_some_and(|flag| flag.content != [0]);
            let value = der::field(&fields, der::OCTETS)?.content.into();
            Some((der::dotted(fields.first()?.content), Extension { critical, value }))
        };
        Extensions(der::inside(list).into_iter().filter_map(extension).collect())
    }

    pub fn der(&self) -> Vec<u8> {
        der::sequence(self.0.iter().map(|(oid, Extension { critical, value })| {
            let flag = if *critical { der::TRUE.into() } else { Vec::new() };
            der::sequence([der::oid(oid), flag, der::element(der::OCTETS, value)])
        }))
    }

    pub fn set(&mut self, oid: &str, critical: bool, value: Vec<u8>) {
        self.0.insert(oid.into(), Extension { critical, value });
    }

    /// Sets an extension that is a list, without repeats. An empty one is left out.
    pub fn set_list(&mut self, oid: &str, critical: bool, items: impl IntoIterator<Item = Vec<u8>>) {
        let items: indexmap::IndexSet<_> = items.into_iter().collect();
        if !items.is_empty() {
            self.set(oid, critical, der::sequence(items));
        }
    }

    pub fn set_names(&mut self, critical: bool, names: &[AltName]) -> Result<()> {
        if let Some(network) =
            names.iter().find(|name| name.kind == alt_name::IP && ![4, 16].contains(&name.bytes.len()))
        {
            bail!("{network} is a network, and an alternative name must be one address");
        }
        self.set_list(ALT_NAMES, critical, names.iter().map(AltName::der));
        Ok(())
    }

    pub fn set_usages(&mut self, critical: bool, usages: &[Usage]) {
        if let Some(bits) = der::named_bits(usages.iter().map(|usage| usage.0)) {
            self.set(KEY_USAGE, critical, der::element(der::BITS, bits));
        }
    }

    pub fn set_purposes(&mut self, critical: bool, purposes: &[Purpose]) {
        self.set_list(EXTENDED_USAGE, critical, purposes.iter().map(|purpose| der::oid(&purpose.0)));
    }

    pub fn set_basic_constraints(&mut self, critical: bool, is_ca: bool, path_length: Option<u32>) {
        let fields = is_ca.then(|| der::TRUE.to_vec()).into_iter().chain(path_length.map(der::integer));
        self.set(BASIC_CONSTRAINTS, critical, der::sequence(fields));
    }

    pub fn set_name_constraints(&mut self, critical: bool, permitted: &[AltName], excluded: &[AltName]) {
        let subtrees = |(number, names): (u8, &[AltName])| {
            let list: Vec<_> = names.iter().flat_map(|name| der::sequence([name.der()])).collect();
            (!list.is_empty()).then(|| der::element(der::NESTED_FIELD + number, list))
        };
        self.set_list(NAME_CONSTRAINTS, critical, [(0, permitted), (1, excluded)].into_iter().filter_map(subtrees));
    }

    pub fn items(&self, oid: &str) -> Vec<der::Element<'_>> {
        self.0.get(oid).map(|extension| der::inside(&extension.value)).unwrap_or_default()
    }

    pub fn names(&self) -> Vec<AltName> {
        self.items(ALT_NAMES).into_iter().map(AltName::parse).collect()
    }

    pub fn usages(&self) -> Vec<Usage> {
        let bits = self.0.get(KEY_USAGE).and_then(|extension| der::content(&extension.value)).unwrap_or_default();
        let is_set = |bit: &usize| bits.get(1 + bit / 8).is_some_and(|byte| byte & 0x80 >> (bit % 8) != 0);
        (0..USAGES.len()).filter(is_set).map(Usage).collect()
    }

    pub fn purposes(&self) -> Vec<Purpose> {
        self.items(EXTENDED_USAGE).iter().map(|oid| Purpose(der::dotted(oid.content))).collect()
    }

    pub fn is_ca(&self) -> bool {
        der::field(&self.items(BASIC_CONSTRAINTS), der::BOOLEAN).is_some_and(|flag| flag.content != [0])
    }

    pub fn path_length(&self) -> Option<u32> {
        let length = der::field(&self.items(BASIC_CONSTRAINTS), der::INTEGER)?;
        Some(length.content.iter().fold(0, |number, byte| number << 8 | u32::from(*byte)))
    }

    /// The permitted names for 0, and the excluded ones for 1.
    pub fn constrained_names(&self, number: u8) -> Vec<AltName> {
        let subtrees = der::field(&self.items(NAME_CONSTRAINTS), der::NESTED_FIELD + number);
        let subtrees = subtrees.map(|list| der::inside(list.whole)).unwrap_or_default();
        subtrees.iter().filter_map(|subtree| der::inside(subtree.whole).first().copied()).map(AltName::parse).collect()
    }

    pub fn subject_key(&self) -> Option<&[u8]> {
        der::content(&self.0.get(SUBJECT_KEY)?.value)
    }

    /// What an extension says, as text in which order, repeats and spelling have no part.
    fn meaning(&self, oid: &str) -> BTreeSet<String> {
        match oid {
            ALT_NAMES => self.names().iter().map(AltName::to_string).collect(),
            KEY_USAGE => self.usages().iter().map(|usage| USAGES[usage.0][0].into()).collect(),
            EXTENDED_USAGE => self.purposes().iter().map(|purpose| purpose.long_name().into()).collect(),
            BASIC_CONSTRAINTS => {
                let length = self.path_length().map(|length| format!("pathlen:{length}"));
                self.is_ca().then(|| "CA:TRUE".into()).into_iter().chain(length).collect()
            }
            NAME_CONSTRAINTS => {
                let [permitted, excluded] = [0, 1].map(|number| self.constrained_names(number).into_iter());
                permitted.map(|name| name.to_string()).chain(excluded.map(|name| format!("not {name}"))).collect()
            }
            CRL_POINTS | AUTHORITY_ACCESS => self.items(oid).iter().map(|item| der::to_hex(item.whole)).collect(),
            _ => self.0.get(oid).iter().map(|extension| der::to_hex(&extension.value)).collect(),
        }
    }

    /// How `found` differs from these. Key identifiers count only where these have them.
    pub fn difference(&self, found: &Extensions, criticality_counts: impl Fn(&str) -> bool) -> Option<String> {
        let surplus = found.0.keys().filter(|oid| ![SUBJECT_KEY, AUTHORITY_KEY].contains(&oid.as_str()));
        self.0.keys().chain(surplus).find_map(|oid| {
            let [wanted, has] = [self, found].map(|extensions| extensions.meaning(oid));
            let [is_critical, was_critical] =
                [self, found].map(|all| all.0.get(oid).map(|extension| extension.critical));
            let title = match oid.as_str() {
                ALT_NAMES => "alternative names",
                KEY_USAGE => "key usages",
                EXTENDED_USAGE => "extended key usages",
                BASIC_CONSTRAINTS => "basic constraints",
                NAME_CONSTRAINTS => "name constraints",
                CRL_POINTS if wanted != has => return Some("its CRL URLs differ".into()),
                AUTHORITY_ACCESS if wanted != has => return Some("its issuer or OCSP URLs differ".into()),
                _ if wanted != has => return Some(format!("its extension {oid} differs")),
                other => other,
            };
            if wanted != has {
                let gone = has.difference(&wanted).map(|item| format!("-{item}"));
                let changes: Vec<_> = gone.chain(wanted.difference(&has).map(|item| format!("+{item}"))).collect();
                return Some(format!("its {title} differ ({})", changes.join(", ")));
            }
            (is_critical != was_critical && criticality_counts(oid))
                .then(|| format!("the critical flag of {title} differs"))
        })
    }
}

/// The first field of a DistributionPoint.
pub fn full_names(names: &[AltName]) -> Vec<u8> {
    let names: Vec<_> = names.iter().flat_map(AltName::der).collect();
    der::element(der::NESTED_FIELD, der::element(der::NESTED_FIELD, names))
}
