//! The types that YAML 1.1 gives to unquoted text.

use minijinja::Value;
use minijinja::value::ValueKind;

/// The value of a plain scalar, or `None` where it is text.
pub fn plain_scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::from(())),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Value::from(true)),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(Value::from(false)),
        ".nan" | ".NaN" | ".NAN" => Some(Value::from(f64::NAN)),
        _ => number(text),
    }
}

/// What keywords and parameters take for true and false.
pub fn boolean(value: &Value) -> Option<bool> {
    if value.kind() == ValueKind::Bool {
        return Some(value.is_true());
    }
    match value.to_string().trim().to_ascii_lowercase().as_str() {
        "y" | "yes" | "on" | "t" | "true" | "1" | "1.0" => Some(true),
        "n" | "no" | "off" | "f" | "false" | "0" | "0.0" => Some(false),
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let signed = unsigned.len() < text.len();
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        return Some(Value::from(f64::from(sign) * f64::INFINITY));
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || (c == '.' && !signed)) {
        return None;
    }
    match unsigned.split_once('.') {
        Some((whole, rest)) => float(whole, rest).map(|number| Value::from(f64::from(sign) * number)),
        None => {
            let number = i128::from(sign) * integer(unsigned)?;
            Some(i64::try_from(number).map_or_else(|_| Value::from(number), Value::from))
        }
    }
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    let bare = text.replace('_', "");
    bare.chars().all(|c| c.is_digit(radix)).then(|| i128::from_str_radix(&bare, radix).ok())?
}

fn integer(text: &str) -> Option<i128> {
    match text.as_bytes() {
        [b'0', b'x', ..] => digits(&text[2..], 16),
        [b'0', b'b', ..] => digits(&text[2..], 2),
        [b'0', ..] => digits(text, 8),
        _ => base_sixty(text),
    }
}

/// `1:30` is 90. A number without a colon is plain decimal.
fn base_sixty(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = digits(parts.next()?, 10)?;
    parts.try_fold(first, |total, part| {
        let next = digits(part, 10).filter(|&next| next < 60 && part.len() <= 2 && !part.contains('_'))?;
        total.checked_mul(60)?.checked_add(next)
    })
}

fn float(whole: &str, rest: &str) -> Option<f64> {
    let (fraction, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let decimal = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '_');
    // The exponent needs its sign: `1.0e3` is text.
    let exponent_fits = exponent.is_empty() || (exponent[1..].starts_with(['-', '+']) && !whole.contains(':'));
    let has_digit = !whole.is_empty() || fraction.starts_with(|c: char| c.is_ascii_digit());
    if !(decimal(fraction) && exponent_fits && has_digit) {
        return None;
    }
    let whole = if decimal(whole) { whole.replace('_', "") } else { base_sixty(whole)?.to_string() };
    format!("0{whole}.{}0{exponent}", fraction.replace('_', "")).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_yaml_1_1() {
        let cases = [("0644", "420"), ("0x1F", "31"), ("1_000", "1000"), ("1:30", "90"), ("1.10", "1.1")];
        let more = [("-0b11", "-3"), ("0", "0"), ("1.5e+2", "150.0"), (".5", "0.5"), ("1:30.5", "90.5"), ("1.", "1.0")];
        for (text, value) in cases.into_iter().chain(more) {
            assert_eq!(plain_scalar(text).unwrap().to_string(), value, "{text}");
        }
    }

    #[test]
    fn near_numbers_stay_text() {
        for text in
            ["1e3", "089", "y", "1.0e3", "1.2.3", "22:80", "0o7", ".", "-", "1-2", "0x", "_1", "10.0.0.1", "0:30"]
        {
            assert!(plain_scalar(text).is_none(), "{text}");
        }
    }
}
