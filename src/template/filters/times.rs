//! Dates and durations, with the attributes and methods of Python's that playbooks use.

use std::fmt;
use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use minijinja::value::{DynObject, Object, ObjectRepr};
use minijinja::{ErrorKind, State, Value};

use super::{Filter, Table, blame};
use crate::error::{Error, Result};
use crate::template::arguments::{Arguments, Optional, text};
use crate::template::operators::as_float;

pub const FILTERS: Table<Filter> = &[
    ("strftime", |format, arguments| {
        let [second, utc] = arguments.bind(["second", "utc"])?;
        let second = second
            .given()
            .map(|second| as_float(second).or_else(|| second.as_str()?.parse().ok()).ok_or("the time must be a number"))
            .transpose()?;
        let time = second
            .map_or(Ok(Timestamp::now()), |second| Timestamp::from_microsecond((second * 1e6) as i64))
            .map_err(invalid)?;
        write(&text(format)?, &time.to_zoned_datetime(zone(&utc)))
    }),
    ("to_datetime", |value, arguments| {
        let parsed = strtime::parse(arguments.bind(["format"])?[0].text_or("%Y-%m-%d %H:%M:%S"), text(value)?);
        Ok(Value::from_object(Moment(parsed.and_then(|parsed| parsed.to_datetime()).map_err(invalid)?)))
    }),
];

fn invalid(error: jiff::Error) -> Error {
    Error::new(error.to_string())
}

fn zone(utc: &Option<Value>) -> TimeZone {
    if utc.flag_or(false) { TimeZone::UTC } else { TimeZone::system() }
}

fn write(format: &str, time: impl Into<BrokenDownTime>) -> Result<Value> {
    Ok(strtime::format(format.replace("%f", "%6f"), time).map_err(invalid)?.into())
}

pub fn now(_: &Value, arguments: Arguments) -> Result<Value> {
    let [utc, format] = arguments.bind(["utc", "fmt"])?;
    let now = Timestamp::now().to_zoned_datetime(zone(&utc));
    format.given().map_or(Ok(Value::from_object(Moment(now.datetime()))), |format| write(&format.to_string(), &now))
}

/// The time from one date to another, if both values are dates.
pub fn between(later: &Value, earlier: &Value) -> Option<Value> {
    let (later, earlier) = (later.downcast_object_ref::<Moment>()?, earlier.downcast_object_ref::<Moment>()?);
    Some(Value::from_object(Interval(later.0.duration_since(earlier.0))))
}

pub fn is_moment(value: &Value) -> bool {
    value.downcast_object_ref::<Moment>().is_some()
}

#[derive(Debug)]
struct Moment(DateTime);

impl Moment {
    fn iso(&self, separator: char) -> String {
        self.0
            .strftime(&format!("%F{separator}%T{}", if self.0.subsec_nanosecond() == 0 { "" } else { ".%6f" }))
            .to_string()
    }
}

impl Object for Moment {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let time = self.0;
        let parts = [
            time.year().into(),
            time.month().into(),
            time.day().into(),
            time.hour().into(),
            time.minute().into(),
            time.second().into(),
            time.subsec_nanosecond() / 1000,
        ];
        let index = ["year", "month", "day", "hour", "minute", "second", "microsecond"]
            .iter()
            .position(|name| key.as_str() == Some(name))?;
        Some(parts[index].into())
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        arguments: &[Value],
    ) -> Result<Value, minijinja::Error> {
        let zoned = self.0.to_zoned_datetime(TimeZone::system()).map_err(|error| blame(method, invalid(error)))?;
        match (method, arguments) {
            ("strftime", [format]) => write(&format.to_string(), &zoned).map_err(|error| blame(method, error)),
            ("isoformat", []) => Ok(self.iso('T').into()),
            ("timestamp", []) => Ok((zoned.timestamp().as_microsecond() as f64 / 1e6).into()),
            ("weekday", []) => Ok(self.0.weekday().to_monday_zero_offset().into()),
            ("date", []) => Ok(self.0.date().to_string().into()),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<std::cmp::Ordering> {
        Some(self.0.cmp(&other.downcast_ref::<Moment>()?.0))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iso(' '))
    }
}

#[derive(Debug)]
struct Interval(SignedDuration);

impl Interval {
    fn days_and_seconds(&self) -> (i64, i64) {
        (self.0.as_secs().div_euclid(86400), self.0.as_secs().rem_euclid(86400))
    }
}

impl Object for Interval {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "days" => Some(self.days_and_seconds().0.into()),
            "seconds" => Some(self.days_and_seconds().1.into()),
            _ => None,
        }
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        _: &[Value],
    ) -> Result<Value, minijinja::Error> {
        if method == "total_seconds" { Ok(self.0.as_secs_f64().into()) } else { Err(ErrorKind::UnknownMethod.into()) }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (days, seconds) = self.days_and_seconds();
        if days != 0 {
            write!(f, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
        }
        write!(f, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }
}
