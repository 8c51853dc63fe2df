//! Random choices. With a seed they are Python's, so that `60 | random(seed=inventory_hostname)` keeps its value.

use minijinja::Value;
use rand_mt::Mt;
use sha2::{Digest, Sha512};

use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::secret::random_bytes;
use crate::template::arguments::{Arguments, Optional, items};

pub const FILTERS: Table<Filter> = &[("random", random), ("shuffle", shuffle)];

/// Without a seed, every draw comes from the system.
pub struct Dice(Option<Box<Mt>>);

impl Dice {
    pub fn new(seed: Option<&Value>) -> Dice {
        Dice(seed.map(|seed| {
            let bytes = match seed.as_i64() {
                Some(number) => number.unsigned_abs().to_be_bytes().to_vec(),
                None => [seed.to_string().as_bytes(), &Sha512::digest(seed.to_string())].concat(),
            };
            let mut words: Vec<_> =
                bytes.rchunks(4).map(|word| word.iter().fold(0, |all, &byte| all << 8 | u32::from(byte))).collect();
            words.truncate(words.iter().rposition(|&word| word != 0).unwrap_or(0) + 1);
            Box::new(Mt::new_with_key(words))
        }))
    }

    fn bits(&mut self, count: u32) -> u64 {
        let word = self.0.as_mut().map_or_else(|| u32::from_le_bytes(random_bytes()), |twister| twister.next_u32());
        if count <= 32 { u64::from(word >> (32 - count)) } else { u64::from(word) | self.bits(count - 32) << 32 }
    }

    /// `limit` is at least 1.
    pub fn below(&mut self, limit: u64) -> u64 {
        std::iter::repeat_with(|| self.bits(limit.ilog2() + 1)).find(|&draw| draw < limit).unwrap_or(0)
    }

    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| choices[self.below(choices.len() as u64) as usize].clone())
    }
}

pub fn password_of(alphabet: &str, length: usize, seed: Option<&Value>) -> String {
    let (alphabet, mut dice) = (Vec::from_iter(alphabet.chars()), Dice::new(seed));
    (0..length).filter_map(|_| dice.choose(&alphabet)).collect()
}

fn random(value: &Value, arguments: Arguments) -> Result<Value> {
    let [start, step, seed] = arguments.bind(["start", "step", "seed"])?;
    let mut dice = Dice::new(seed.given());
    let Some(end) = value.as_i64() else {
        return dice.choose(&items(value)?).ok_or_else(|| "the list is empty".into());
    };
    let (start, step) = (start.integer_or(0)?, step.integer_or(1)?.max(1));
    if end <= start {
        bail!("there is no number from {start} up to {end}");
    }
    Ok(start.saturating_add_unsigned(dice.below(end.abs_diff(start).div_ceil(step as u64)) * step as u64).into())
}

fn shuffle(list: &Value, arguments: Arguments) -> Result<Value> {
    let (mut list, mut dice) = (items(list)?, Dice::new(arguments.bind(["seed"])?[0].given()));
    (1..list.len()).rev().for_each(|index| list.swap(index, dice.below(index as u64 + 1) as usize));
    Ok(list.into())
}
