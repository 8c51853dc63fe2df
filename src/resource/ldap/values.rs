//! When two attribute values are the same.

use bstr::ByteSlice;

const DN_VALUED: [&str; 8] =
    ["olcsuffix", "olcrootdn", "member", "uniquemember", "owner", "manager", "seealso", "roleoccupant"];

/// A DN without the capitals and blanks that make no difference.
pub fn normal_dn(dn: &str) -> String {
    let part = |part: &str| part.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    dn.to_lowercase().split(',').map(part).collect::<Vec<_>>().join(",")
}

/// The values in a form in which equal sets are equal.
pub fn canonical(attribute: &str, values: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let normal = |value: &Vec<u8>| match attribute {
        _ if DN_VALUED.contains(&attribute) => normal_dn(&value.to_str_lossy()).into_bytes(),
        "objectclass" => value.to_ascii_lowercase(),
        _ => value.clone(),
    };
    let set: std::collections::BTreeSet<_> = values.iter().map(normal).collect();
    set.into_iter().collect()
}
