//! Filters that make or convert numbers and booleans.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional};
use crate::template::operators::{as_float, from_integer};

pub const FILTERS: Table<Filter> = &[
    ("bool", |value, _| {
        Ok((matches!(value.to_string().to_lowercase().as_str(), "yes" | "on" | "true" | "1")
            || as_float(value) == Some(1.0))
        .into())
    }),
    ("int", int),
    ("float", |value, arguments| {
        Ok(to_float(value).map(Value::from).or(arguments.bind(["default"])?[0].clone()).unwrap_or(0.0.into()))
    }),
    ("round", round),
    ("log", |value, arguments| match (number(value)?, arguments.bind(["base"])?[0].given().map(number).transpose()?) {
        (value, Some(10.0)) => Ok(value.log10().into()),
        (value, base) => Ok((value.ln() / base.map_or(1.0, f64::ln)).into()),
    }),
    ("pow", |value, arguments| Ok(number(value)?.powf(number(arguments.bind(["y"])?[0].required("y")?)?).into())),
    ("root", |value, arguments| {
        Ok(number(value)?.powf(1.0 / arguments.bind(["base"])?[0].given().map_or(Ok(2.0), number)?).into())
    }),
    ("human_readable", human_readable),
    ("human_to_bytes", human_to_bytes),
];

const PREFIXES: &str = "BKMGTPEZY";

fn number(value: &Value) -> Result<f64> {
    as_float(value).ok_or_else(|| format!("'{value}' is not a number").into())
}

fn to_float(value: &Value) -> Option<f64> {
    as_float(value).or_else(|| value.as_str()?.trim().replace('_', "").parse().ok())
}

fn int(value: &Value, arguments: Arguments) -> Result<Value> {
    let [fallback, base] = arguments.bind(["default", "base"])?;
    let base = base.integer_or(10)?;
    let parse = |text: &str| {
        let text = text.trim().to_lowercase().replace('_', "");
        let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
            .into_iter()
            .find(|(prefix, radix)| text.contains(prefix) && [0, *radix].contains(&base));
        let (digits, radix) = prefixed.map_or((text.clone(), if base == 0 { 10 } else { base }), |(prefix, radix)| {
            (text.replacen(prefix, "", 1), radix)
        });
        i128::from_str_radix(&digits, u32::try_from(radix).ok().filter(|radix| (2..=36).contains(radix))?).ok()
    };
    let exact = value.as_str().map_or_else(|| i128::try_from(value.clone()).ok(), parse);
    let whole = exact.or_else(|| to_float(value).filter(|number| number.is_finite()).map(|number| number as i128));
    Ok(whole.map(from_integer).or(fallback).unwrap_or(0.into()))
}

fn round(value: &Value, arguments: Arguments) -> Result<Value> {
    let [precision, method] = arguments.bind(["precision", "method"])?;
    let (number, precision) = (number(value)?, precision.integer_or(0)?.clamp(-300, 300));
    let scale = 10f64.powi(precision as i32);
    Ok(match method.text_or("common").as_str() {
        "ceil" => ((number * scale).ceil() / scale).into(),
        "floor" => ((number * scale).floor() / scale).into(),
        "common" if value.is_integer() || value.kind() == ValueKind::Bool => {
            from_integer(((number * scale.min(1.0)).round_ties_even() / scale.min(1.0)).round() as i128)
        }
        // Formatting rounds the exact binary value, as Python does.
        "common" if precision >= 0 => format!("{number:.*}", precision as usize).parse().unwrap_or(number).into(),
        "common" => ((number * scale).round_ties_even() / scale).into(),
        _ => bail!("the method must be common, ceil or floor"),
    })
}

fn power_of(unit: &str) -> Result<usize> {
    unit.chars()
        .next()
        .and_then(|first| PREFIXES.find(first.to_ascii_uppercase()))
        .ok_or_else(|| format!("'{unit}' is not a unit of size").into())
}

fn human_readable(value: &Value, arguments: Arguments) -> Result<Value> {
    let [is_bits, unit] = arguments.bind(["isbits", "unit"])?;
    let (size, is_bits) = (number(value)?, is_bits.flag_or(false));
    let fitting = (0..PREFIXES.len()).rev().find(|&power| size >= 1024f64.powi(power as i32)).unwrap_or(0);
    let power = unit.given().map_or(Ok(fitting), |unit| power_of(&unit.to_string()))?;
    let suffix = match power {
        0 => (if is_bits { "bits" } else { "Bytes" }).to_owned(),
        _ => format!("{}{}", &PREFIXES[power..=power], if is_bits { 'b' } else { 'B' }),
    };
    Ok(format!("{:.2} {suffix}", size / 1024f64.powi(power as i32)).into())
}

fn human_to_bytes(value: &Value, arguments: Arguments) -> Result<Value> {
    let [default_unit, is_bits] = arguments.bind(["default_unit", "isbits"])?;
    let text = value.to_string();
    let (digits, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let size: f64 = digits.trim().parse().map_err(|_| format!("'{text}' is not a size"))?;
    let unit = if unit.is_empty() { default_unit.text_or("B") } else { unit.trim().into() };
    if unit.len() == 2 && !unit.ends_with(if is_bits.flag_or(false) { 'b' } else { 'B' }) {
        bail!("'{unit}' is not a unit of {}", if is_bits.flag_or(false) { "bits" } else { "bytes" });
    }
    Ok(from_integer((size * 1024f64.powi(power_of(&unit)? as i32)).round_ties_even() as i128))
}
