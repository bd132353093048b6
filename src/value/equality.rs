//! Python's `==`, which is used for query conditions and for the identity of mapping keys.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use jiff::{SignedDuration, civil};

use super::{ExtendedValue, List, Map, Value};

impl Value<'_> {
    /// Returns a hash that is the same for equal values.
    pub fn compute_equality_hash(self) -> u64 {
        let state = FixedState::default();
        if let Some(number) = self.to_integer() {
            return state.hash_one(number);
        }
        match self {
            Self::String(text) => state.hash_one(text),
            Self::Float(number) => state.hash_one(number.to_bits()),
            Self::Extended(ExtendedValue::Date(date)) => state.hash_one(date),
            Self::Extended(ExtendedValue::BigInt(digits)) => state.hash_one(digits),
            other => state.hash_one(other.get_type_name()),
        }
    }

    fn to_integer(self) -> Option<i128> {
        match self {
            Self::Bool(boolean) => Some(boolean.into()),
            Self::Int(number) => Some(number.into()),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 1e38 => Some(number as i128),
            Self::Extended(ExtendedValue::BigInt(digits)) => digits.parse().ok(),
            _ => None,
        }
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        if let (Some(left), Some(right)) = (self.to_integer(), other.to_integer()) {
            return left == right;
        }
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Float(left), Self::Float(right)) => left == right,
            (Self::String(left), Self::String(right)) => left == right,
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Map(left), Self::Map(right)) => left == right,
            (Self::Extended(left), Self::Extended(right)) => left == right,
            _ => false,
        }
    }
}

impl PartialEq for List<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.items.iter().map(|item| item.value).eq(other.items.iter().map(|item| item.value))
    }
}

impl PartialEq for Map<'_> {
    fn eq(&self, other: &Self) -> bool {
        if self.entries.len() != other.entries.len() {
            return false;
        }
        let other_values: HashMap<_, _> =
            other.entries.iter().map(|entry| (entry.key, entry.value)).collect();
        self.entries.iter().all(|entry| other_values.get(&entry.key) == Some(&entry.value))
    }
}

impl PartialEq for ExtendedValue<'_> {
    fn eq(&self, other: &Self) -> bool {
        let normalize_timestamp = |time: civil::DateTime, offset: Option<i16>| {
            let local_duration = time.duration_since(civil::DateTime::ZERO);
            (offset.is_some(), local_duration - SignedDuration::from_mins(offset.unwrap_or(0).into()))
        };
        match (*self, *other) {
            (Self::BigInt(left), Self::BigInt(right)) => left == right,
            (Self::Date(left), Self::Date(right)) => left == right,
            (Self::Timestamp(left, left_offset), Self::Timestamp(right, right_offset)) => {
                normalize_timestamp(left, left_offset) == normalize_timestamp(right, right_offset)
            }
            (Self::Binary(left), Self::Binary(right)) => left == right,
            (Self::Set(left), Self::Set(right)) => left == right,
            (Self::Pair(left), Self::Pair(right)) => left == right,
            _ => false,
        }
    }
}
