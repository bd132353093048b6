//! YAML dates and timestamps, which behave as Python's `date` and `datetime` rather than as strings.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, civil};
use minijinja::value::{DynObject, Object, ObjectRepr};

use super::types::JinjaValue;
use crate::value::{ExtendedValue, Value, python};

#[derive(Clone, Copy, Debug)]
pub enum DateValue {
    Date(civil::Date),
    /// With its offset from UTC in minutes, if it has one.
    Timestamp(civil::DateTime, Option<i16>),
}

impl DateValue {
    pub fn to_extended<'a>(self) -> ExtendedValue<'a> {
        match self {
            Self::Date(date) => ExtendedValue::Date(date),
            Self::Timestamp(time, offset) => ExtendedValue::Timestamp(time, offset),
        }
    }

    /// `repr(self)`.
    pub fn format_repr(self) -> String {
        let arena = bumpalo::Bump::new();
        let list = Value::new_list(&arena, vec![Value::Extended(arena.alloc(self.to_extended()))]);
        python::format_value(list).trim_matches(['[', ']']).to_owned()
    }

    /// `self.isoformat(separator)`.
    pub fn format_iso(self, separator: char) -> String {
        match self {
            Self::Date(date) => date.to_string(),
            Self::Timestamp(time, offset) => python::format_iso_timestamp(time, offset, separator),
        }
    }

    /// `None` unless both are dates, both timestamps with an offset, or both timestamps without one.
    pub fn compare_dates(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Date(left), Self::Date(right)) => Some(left.cmp(&right)),
            (Self::Timestamp(left, None), Self::Timestamp(right, None)) => Some(left.cmp(&right)),
            (Self::Timestamp(left, Some(left_offset)), Self::Timestamp(right, Some(right_offset))) => {
                let offset_difference = SignedDuration::from_mins(i64::from(left_offset - right_offset));
                Some(left.duration_since(right).cmp(&offset_difference))
            }
            _ => None,
        }
    }
}

impl Object for DateValue {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        let (date, time) = match **self {
            Self::Date(date) => (date, None),
            Self::Timestamp(time, _) => (time.date(), Some(time)),
        };
        Some(match key.as_str()? {
            "year" => date.year().into(),
            "month" => date.month().into(),
            "day" => date.day().into(),
            "hour" => time?.hour().into(),
            "minute" => time?.minute().into(),
            "second" => time?.second().into(),
            "microsecond" => (time?.subsec_nanosecond() / 1000).into(),
            _ => return None,
        })
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        self.compare_dates(*other.downcast_ref::<Self>()?)
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.format_iso(' '))
    }
}
