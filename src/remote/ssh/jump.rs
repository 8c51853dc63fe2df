//! The bastion that a `ProxyJump` or a `ProxyCommand` names.

use super::SshTarget;

/// The options of `ssh` that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";

/// The hop next to the host, which is itself reached through those before it. Like ssh, hand on only `-F`.
pub fn last_hop(hops: &str, target: &SshTarget) -> SshTarget {
    let (earlier, last) = hops.rsplit_once(',').map_or((None, hops), |(earlier, last)| (Some(earlier), last));
    let last = last.trim_start_matches("ssh://");
    let (user, place) = last.rsplit_once('@').map_or((None, last), |(user, place)| (Some(user.to_owned()), place));
    let (address, port) = match place.rsplit_once(':').and_then(|(address, port)| Some((address, port.parse().ok()?))) {
        Some((address, port)) if !address.contains(':') || address.ends_with(']') => (address, Some(port)),
        _ => (place, None),
    };
    let file = target
        .arguments
        .iter()
        .position(|word| word.starts_with("-F"))
        .map(|at| target.arguments.iter().skip(at).take(if target.arguments[at] == "-F" { 2 } else { 1 }).cloned());
    let arguments = file
        .into_iter()
        .flatten()
        .chain(earlier.into_iter().flat_map(|earlier| ["-J".into(), earlier.into()]))
        .collect();
    SshTarget { address: address.trim_matches(['[', ']']).into(), port, user, arguments, ..SshTarget::default() }
}

/// `ssh -W %h:%p bastion` is a jump by another name, and so can share one connection.
pub fn forwarding_ssh(pattern: &str) -> Option<SshTarget> {
    let mut words =
        shlex::split(pattern).filter(|_| !pattern.contains(['$', '`', ';', '|', '&', '<', '>']))?.into_iter();
    words.next().filter(|program| program == "ssh" || program.ends_with("/ssh"))?;
    let (mut hop, mut forwards) = (SshTarget::default(), false);
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some("q") => {}
            Some("W") => forwards = matches!(words.next()?.as_str(), "%h:%p" | "[%h]:%p"),
            Some(flag) if flag.len() == 1 && WITH_VALUE.contains(flag) => hop.arguments.extend([word, words.next()?]),
            Some(flag) if flag.len() == 1 || flag.starts_with('o') => hop.arguments.push(word),
            None if hop.address.is_empty() => {
                (hop.user, hop.address) = word
                    .rsplit_once('@')
                    .map_or((None, word.clone()), |(user, address)| (Some(user.into()), address.into()))
            }
            _ => return None,
        }
    }
    let has_tokens = hop.arguments.iter().chain([&hop.address]).chain(&hop.user).any(|word| word.contains('%'));
    (forwards && !has_tokens && !hop.address.is_empty()).then_some(hop)
}
