//! `Timestamp` and `Duration` as strings.

use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDateTime};
use wire::{Message, Value, ValueRef};

use crate::reflect;

const DATE_AND_TIME: &str = "%Y-%m-%dT%H:%M:%S";
/// The years 1 to 9999.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
/// 10,000 years either way.
const DURATION_SECONDS: RangeInclusive<i64> = -315_576_000_000..=315_576_000_000;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

fn is_timestamp(message: &dyn Message) -> bool {
    message.info().name() == "Timestamp"
}

fn check(message: &dyn Message, seconds: i64, nanos: i64) -> Result<(), String> {
    let valid = if is_timestamp(message) {
        TIMESTAMP_SECONDS.contains(&seconds) && (0..NANOS_PER_SECOND).contains(&nanos)
    } else {
        DURATION_SECONDS.contains(&seconds) && nanos.abs() < NANOS_PER_SECOND && seconds.signum() * nanos >= 0
    };
    let name = message.info().name();
    valid
        .then_some(())
        .ok_or_else(|| format!("{seconds} seconds and {nanos} nanoseconds are not a valid {name}"))
}

pub fn to_string(message: &dyn Message) -> Result<String, String> {
    let [seconds, nanos] =
        [0, 1].map(|slot| if let ValueRef::Int(part) = reflect::scalar(message, slot) { part } else { 0 });
    check(message, seconds, nanos)?;
    let mut fraction = format!(".{:09}", nanos.abs());
    fraction.truncate(fraction.trim_end_matches("000").trim_end_matches('.').len());
    Ok(match DateTime::from_timestamp(seconds, 0).filter(|_| is_timestamp(message)) {
        Some(moment) => format!("{}{fraction}Z", moment.format(DATE_AND_TIME)),
        None => format!("{}{}{fraction}s", if seconds < 0 || nanos < 0 { "-" } else { "" }, seconds.abs()),
    })
}

pub fn from_string(text: &str, message: &mut dyn Message) -> Result<(), String> {
    let (parts, example) = if is_timestamp(message) {
        (timestamp(text), "2024-05-01T12:30:00Z")
    } else {
        (duration(text), "1.5s")
    };
    let (seconds, nanos) =
        parts.ok_or_else(|| format!("{text:?} is not a {} such as {example:?}", message.info().name()))?;
    check(message, seconds, nanos)?;
    message.field_mut(0).put(Value::Int(seconds));
    message.field_mut(1).put(Value::Int(nanos));
    Ok(())
}

fn nanos(fraction: &str) -> Option<i64> {
    Some((format!("0.{fraction}").parse::<f64>().ok()? * 1e9).round_ties_even().min(1e10) as i64)
}

fn timestamp(text: &str) -> Option<(i64, i64)> {
    let (local, zone) = text.split_at(text.find(['Z', '+']).or_else(|| text.rfind('-'))?);
    let (whole, fraction) = local.split_once('.').unwrap_or((local, ""));
    let seconds = NaiveDateTime::parse_from_str(whole, DATE_AND_TIME).ok()?.and_utc().timestamp();
    let minutes_ahead = match zone.split_at(1) {
        ("Z", rest) => rest.is_empty().then_some(0)?,
        (sign, offset) => {
            let (hours, minutes) = offset.split_once(':')?;
            let minutes =
                i64::from(hours.parse::<u16>().ok()?) * 60 + i64::from(minutes.parse::<u16>().ok()?);
            if sign == "-" { -minutes } else { minutes }
        }
    };
    Some((seconds - minutes_ahead * 60, nanos(fraction).filter(|_| fraction.len() <= 9)?))
}

fn duration(text: &str) -> Option<(i64, i64)> {
    let number = text.strip_suffix('s')?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    Some((whole.parse().ok()?, if whole.starts_with('-') { -nanos(fraction)? } else { nanos(fraction)? }))
}
