//! Dates as users write them, and as certificates hold them. All are seconds since 1970, in UTC.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::der;
use crate::error::Error;

pub const DAY: i64 = 86400;
/// A clock that is a little behind must not find a new certificate not yet valid.
pub const CLOCK_ALLOWANCE: i64 = 300;
pub const COMPACT: &str = "%Y%m%d%H%M%SZ";
pub const ISO: &str = "%Y-%m-%dT%H:%M:%SZ";
const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    At(i64),
    FromNow(i64),
}

parameter!(Moment, Text, |value| {
    let text = value.to_string();
    relative(text.trim()).map(Moment::FromNow).or_else(|| absolute(text.trim()).map(Moment::At)).ok_or_else(|| {
        Error::new(format!("'{text}' is not a time")).hint("write it like +32w1d2h, 20300101120000Z or 2030-01-01")
    })
});

impl Moment {
    pub fn resolve(self, now: i64) -> i64 {
        match self {
            Moment::At(second) => second,
            Moment::FromNow(seconds) => now + seconds,
        }
    }

    pub fn fixed(self) -> Option<i64> {
        if let Moment::At(second) = self { Some(second) } else { None }
    }
}

fn relative(text: &str) -> Option<i64> {
    let (sign, terms) =
        text.strip_prefix('+').map(|rest| (1, rest)).or(text.strip_prefix('-').map(|rest| (-1, rest)))?;
    let term = |term: &str| {
        let digits = term.trim_end_matches(char::is_alphabetic);
        let unit = match term[digits.len()..].to_lowercase().as_str() {
            "w" => 7 * DAY,
            "d" => DAY,
            "h" => 3600,
            "m" => 60,
            "s" | "" => 1,
            _ => return None,
        };
        Some(sign * unit * i64::from(digits.parse::<u32>().ok()?))
    };
    let terms: Vec<_> = terms.split_inclusive(char::is_alphabetic).map(term).collect::<Option<_>>()?;
    (1..=5).contains(&terms.len()).then(|| terms.iter().sum())
}

fn absolute(text: &str) -> Option<i64> {
    let civil = civil::DateTime::strptime(COMPACT, text).or_else(|_| civil::DateTime::strptime("%Y%m%d%H%MZ", text));
    let zoned = || text.parse().or_else(|_| Timestamp::strptime("%Y%m%d%H%M%S%z", text)).ok();
    let time = civil.ok().or_else(|| Some(TimeZone::UTC.to_datetime(zoned()?))).or_else(|| text.parse().ok())?;
    Some(time.duration_since(EPOCH).as_secs())
}

pub fn format(second: i64, pattern: &str) -> String {
    EPOCH.saturating_add(jiff::SignedDuration::from_secs(second)).strftime(pattern).to_string()
}

/// RFC 5280 wants UTCTime through 2049, and GeneralizedTime from then on.
pub fn to_der(second: i64) -> Vec<u8> {
    match format(second, COMPACT) {
        text if ("1950".."2050").contains(&text.as_str()) => der::element(0x17, &text[2..]),
        text => der::element(0x18, text),
    }
}
