//! Many host names in little room, written as an inventory would: `web[01:30],db1`.

use std::collections::BTreeMap;

use itertools::Itertools;

/// A shorter run of numbers is no shorter as a range.
const SHORTEST_RANGE: usize = 3;

/// Sorts `h2` before `h10`.
pub fn natural_order(name: &str) -> Vec<(usize, String)> {
    let runs = name.chars().chunk_by(char::is_ascii_digit);
    let keyed = runs.into_iter().map(|(is_number, run)| {
        let run: String = run.collect();
        (if is_number { run.len() } else { 0 }, run)
    });
    keyed.collect()
}

/// Each way to read a name as text, a number and more text.
fn readings(name: &str) -> Vec<(&str, &str, &str)> {
    let mut start = 0;
    let mut found = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let end = start + run.len();
        if run[0].is_ascii_digit() && run.len() < 19 {
            found.push((&name[..start], &name[start..end], &name[end..]));
        }
        start = end;
    }
    found
}

/// The terms that stand for exactly these names. Each name is folded at the number that most others differ from it in.
pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let names: Vec<_> = names.into_iter().unique().collect();
    let crowds = names.iter().flat_map(|name| readings(name)).counts_by(|(before, _, after)| (before, after));
    let (mut terms, mut families) = (Vec::new(), BTreeMap::<_, Vec<&str>>::new());
    for name in names {
        match readings(name).into_iter().max_by_key(|(before, _, after)| crowds[&(*before, *after)]) {
            Some((before, number, after)) => families.entry((before, after)).or_default().push(number),
            None => terms.push((natural_order(name), name.to_owned())),
        }
    }
    for ((before, after), mut numbers) in families {
        numbers.sort_by_key(|number| (number.len(), *number));
        let mut rest = &numbers[..];
        while let Some(first) = rest.first() {
            let name = format!("{before}{first}{after}");
            let (length, term) = match run_length(rest) {
                length @ SHORTEST_RANGE.. => (length, format!("{before}[{first}:{}]{after}", rest[length - 1])),
                _ => (1, name.clone()),
            };
            terms.push((natural_order(&name), term));
            rest = &rest[length..];
        }
    }
    terms.into_iter().sorted().map(|(_, term)| term).collect()
}

/// How many of the numbers count up from the first, with its padding.
fn run_length(numbers: &[&str]) -> usize {
    let (first, width) = (numbers[0].parse::<u64>().unwrap_or_default(), numbers[0].len());
    numbers.iter().zip(first..).take_while(|(written, number)| **written == format!("{number:0width$}")).count()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::inventory::ranges::expand;

    #[test]
    fn names_fold_at_the_number_that_varies() {
        let names = ["w09.dc1", "w10.dc1", "w08.dc1", "w12.dc1", "ca", "h10", "h9", "h8", "h2"];
        assert_eq!(fold(names), ["ca", "h2", "h[8:10]", "w[08:10].dc1", "w12.dc1"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn folded_names_expand_to_themselves(names in prop::collection::btree_set("[aé][01]?[0-9](-[1-3])?", 0..150)) {
            let terms = fold(names.iter().map(String::as_str));
            let expanded: Vec<_> = terms.iter().flat_map(|term| expand(term).unwrap()).collect();
            prop_assert_eq!(expanded.len(), names.len());
            prop_assert_eq!(BTreeSet::from_iter(expanded), names);
        }
    }
}
