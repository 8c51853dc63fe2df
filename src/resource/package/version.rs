//! The order of Debian versions, as deb-version(7) gives it.

use std::cmp::Ordering;

pub fn compare(left: &str, right: &str) -> Ordering {
    let parts = parts(left).into_iter().zip(parts(right));
    parts.map(|(left, right)| compare_part(left, right)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// The epoch, the upstream version and the revision.
fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

fn compare_part(mut left: &str, mut right: &str) -> Ordering {
    while !left.is_empty() || !right.is_empty() {
        let order = take_run(&mut left).cmp(&take_run(&mut right));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// Takes some text and the number after it, in a form that sorts rightly however long the number is.
fn take_run<'a>(rest: &mut &'a str) -> (Vec<i32>, usize, &'a str) {
    let (text, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
    let (number, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_digit()).unwrap_or(tail.len()));
    *rest = tail;
    let weight = |byte: u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    let number = number.trim_start_matches('0');
    (text.bytes().map(weight).chain([0]).collect(), number.len(), number)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const VERSION: &str = "([01]:)?[01][01a.~+]{0,3}(-[01a~]{1,2})?";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_dpkg(left in VERSION, right in VERSION) {
            let relation = match compare(&left, &right) {
                Ordering::Less => "lt",
                Ordering::Equal => "eq",
                Ordering::Greater => "gt",
            };
            let dpkg = std::process::Command::new("dpkg").args(["--compare-versions", &left, relation, &right]).status();
            prop_assert!(dpkg.unwrap().success());
        }
    }
}
