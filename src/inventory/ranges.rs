//! Host names as inventories write them: with ranges, and with a port.

use crate::bail;
use crate::error::Result;

const MAX_HOSTS_IN_A_NAME: usize = 1_000_000;

/// Takes `:2222` off a name, leaving IPv6 addresses and ranges whole.
pub fn split_port(written: &str) -> (&str, Option<u16>) {
    let Some((name, Ok(port))) = written.rsplit_once(':').map(|(name, port)| (name, port.parse())) else {
        return (written, None);
    };
    let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    match bracketed.filter(|address| address.parse::<std::net::IpAddr>().is_ok()) {
        Some(address) => (address, Some(port)),
        None if name.split(['[', ']']).step_by(2).any(|outside| outside.contains(':')) => (written, None),
        None => (name, Some(port)),
    }
}

/// `web[01:03]` is three names. A third number is the step, and single letters make a range too.
pub fn expand(pattern: &str) -> Result<Vec<String>> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((before, after)) = rest.split_once('[') {
        let Some((range, tail)) = after.split_once(']') else { bail!("the range in `{pattern}` has no `]`") };
        let Some(members) = members(range) else {
            bail!("`[{range}]` is not a range; write it like `[1:20]`, `[01:20:2]` or `[a:f]`")
        };
        if names.len().saturating_mul(members.len()) > MAX_HOSTS_IN_A_NAME {
            bail!("`{pattern}` names more than {MAX_HOSTS_IN_A_NAME} hosts");
        }
        names =
            names.iter().flat_map(|name| members.iter().map(move |member| format!("{name}{before}{member}"))).collect();
        rest = tail;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn members(range: &str) -> Option<Vec<String>> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|&step| step > 0)?),
        _ => return None,
    };
    let members: Vec<_> = match (first.as_bytes(), last.as_bytes()) {
        (&[from], &[to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
            (from..=to).filter(u8::is_ascii_alphabetic).step_by(step).map(|letter| char::from(letter).into()).collect()
        }
        _ => {
            let (from, width) = (if first.is_empty() { 0 } else { first.parse::<u64>().ok()? }, first.len());
            let numbers = (from..=last.parse().ok()?).step_by(step).take(MAX_HOSTS_IN_A_NAME + 1);
            numbers.map(|number| format!("{number:0width$}")).collect()
        }
    };
    Some(members).filter(|members| !members.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_padding_and_multiply() {
        assert_eq!(expand("w[08:12:2]-[a:b]").unwrap(), ["w08-a", "w08-b", "w10-a", "w10-b", "w12-a", "w12-b"]);
        assert!(expand("w[3:1]").is_err());
        assert!(expand("w[0:99999999999]").unwrap_err().message.contains("more than"));
    }

    #[test]
    fn a_port_is_told_from_an_address() {
        assert_eq!(split_port("w[1:2]:22"), ("w[1:2]", Some(22)));
        assert_eq!(split_port("::1"), ("::1", None));
        assert_eq!(split_port("[::1]:22"), ("::1", Some(22)));
    }
}
