//! What a selector means. The rules are those of Artemis's `selector.filter` package.

use std::{borrow::Cow, cmp::Ordering, collections::HashSet};

use artemis_core_codec::{
    SimpleString,
    message::{self, keys},
};
use uuid::Uuid;

use super::like::Pattern;
use crate::cursor::Contents;

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Constant(Value<'static>),
    Header(Header),
    Property(SimpleString),
    Negate(Box<Self>),
    Arithmetic(&'static str, Box<[Self; 2]>),
    /// True if the first is to the second as any of these says.
    Compare(&'static [Ordering], Box<[Self; 2]>),
    /// `NOT BETWEEN` is no plain negation: text is neither inside nor `outside`.
    Between {
        outside: bool,
        operands: Box<[Self; 3]>,
    },
    Equal(Box<[Self; 2]>),
    Like(Box<Self>, Pattern),
    In(Box<Self>, HashSet<SimpleString>),
    Not(Box<Self>),
    /// `OR` stops at the first true part, and `AND` at the first false one.
    Junction {
        stops_at: bool,
        parts: Vec<Self>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Header {
    Priority,
    Timestamp,
    Expiration,
    Durable,
    UserId,
    Address,
    Size,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    /// In UTF-16, as on the wire.
    Text(Cow<'a, [u8]>),
    /// Bytes or a char, which equal nothing.
    Other,
}

impl Expression {
    pub(super) fn name(name: &str) -> Self {
        Self::Header(match name {
            "AMQPriority" => Header::Priority,
            "AMQTimestamp" => Header::Timestamp,
            "AMQExpiration" => Header::Expiration,
            "AMQDurable" => Header::Durable,
            "AMQUserID" => Header::UserId,
            "AMQAddress" => Header::Address,
            "AMQSize" => Header::Size,
            "AMQGroupID" => return Self::Property(keys::GROUP_ID.into()),
            _ => return Self::Property(name.into()),
        })
    }

    /// `None` where Java would throw.
    pub(super) fn evaluate<'a>(&'a self, message: &'a Contents<'_>) -> Option<Value<'a>> {
        let truth = |known: Option<bool>| known.map_or(Value::Null, Value::Bool);
        Some(match self {
            Self::Constant(Value::Text(text)) => Value::Text(Cow::Borrowed(text)),
            Self::Constant(value) => value.clone(),
            Self::Header(header) => header.read(message),
            Self::Property(key) => {
                message.headers.properties.get(key).ok()?.map_or(Value::Null, Value::from)
            }
            Self::Negate(operand) => match operand.evaluate(message)? {
                Value::Int(number) => Value::Int(number.wrapping_neg()),
                Value::Long(number) => Value::Long(number.wrapping_neg()),
                Value::Double(number) => Value::Double(-number),
                _ => Value::Null,
            },
            Self::Arithmetic(operator, pair) => {
                calculate(operator, pair[0].evaluate(message)?, pair[1].evaluate(message)?)?
            }
            Self::Compare(accepted, pair) => {
                truth(pair[0].evaluate(message)?.is(accepted, &pair[1].evaluate(message)?))
            }
            Self::Between { outside, operands } => {
                let tests: [&[Ordering]; 2] = if *outside {
                    [&[Ordering::Less], &[Ordering::Greater]]
                } else {
                    [AT_LEAST, AT_MOST]
                };
                let value = operands[0].evaluate(message)?;
                let low = value.is(tests[0], &operands[1].evaluate(message)?);
                let high = value.is(tests[1], &operands[2].evaluate(message)?);
                truth(if [low, high].contains(&Some(*outside)) {
                    Some(*outside)
                } else {
                    low.and(high)
                })
            }
            // `IS NULL` is a comparison with null, and the order of the operands matters.
            Self::Equal(pair) => match (pair[0].evaluate(message)?, pair[1].evaluate(message)?) {
                (left, Value::Null) => Value::Bool(left == Value::Null),
                (left, right) => truth(left.is(&[Ordering::Equal], &right)),
            },
            Self::Like(operand, pattern) => match operand.evaluate(message)? {
                Value::Null => Value::Null,
                Value::Text(text) => {
                    let chars = char::decode_utf16(units(&text))
                        .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER));
                    Value::Bool(pattern.matches(chars))
                }
                _ => Value::Bool(false),
            },
            Self::In(operand, list) => match operand.evaluate(message)? {
                Value::Text(text) => Value::Bool(list.contains(&*text)),
                _ => Value::Null,
            },
            Self::Not(operand) => truth(operand.evaluate(message)?.truth().map(|known| !known)),
            Self::Junction { stops_at, parts } => {
                let mut outcome = Some(!stops_at);
                for part in parts {
                    match part.evaluate(message)?.truth() {
                        Some(known) if known == *stops_at => return Some(Value::Bool(known)),
                        known => outcome = outcome.and(known),
                    }
                }
                truth(outcome)
            }
        })
    }
}

pub(super) const AT_LEAST: &[Ordering] = &[Ordering::Greater, Ordering::Equal];
pub(super) const AT_MOST: &[Ordering] = &[Ordering::Less, Ordering::Equal];

impl Header {
    fn read<'a>(self, message: &Contents<'a>) -> Value<'a> {
        let headers = message.headers;
        match self {
            Self::Priority => Value::Int(headers.priority.into()),
            Self::Timestamp => Value::Long(headers.timestamp),
            Self::Expiration => Value::Long(headers.expiration),
            Self::Durable => Value::text(if headers.durable { "DURABLE" } else { "NON_DURABLE" }),
            Self::UserId => headers
                .user_id
                .map_or(Value::Null, |id| Value::text(&format!("ID:{}", Uuid::from_bytes(id.0)))),
            Self::Address => {
                headers.address.map_or(Value::Null, |name| Value::Text(name.into_bytes().into()))
            }
            Self::Size => Value::literal(message.size() as i64),
        }
    }
}

impl Value<'_> {
    pub(super) fn literal(whole: i64) -> Self {
        whole.try_into().map_or(Self::Long(whole), Self::Int)
    }

    pub(super) fn text(text: &str) -> Self {
        Self::Text(SimpleString::from(text).as_bytes().to_vec().into())
    }

    fn truth(&self) -> Option<bool> {
        (*self != Self::Null).then_some(*self == Self::Bool(true))
    }

    fn whole(&self) -> Option<i64> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            _ => None,
        }
    }

    fn real(&self) -> Option<f64> {
        if let Self::Double(number) = *self {
            Some(number)
        } else {
            self.whole().map(|number| number as f64)
        }
    }

    /// Unknown if either is null, and false if their types differ.
    fn is(&self, accepted: &[Ordering], other: &Value<'_>) -> Option<bool> {
        let order = match (self, other) {
            (Value::Null, _) | (_, Value::Null) => return None,
            (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
            (Value::Text(left), Value::Text(right)) => Some(units(left).cmp(units(right))),
            _ => match self.whole().zip(other.whole()) {
                Some((left, right)) => Some(left.cmp(&right)),
                None => self.real().zip(other.real()).map(|(left, right)| java_order(left, right)),
            },
        };
        Some(order.is_some_and(|order| accepted.contains(&order)))
    }
}

impl<'a> From<message::Value<'a>> for Value<'a> {
    fn from(value: message::Value<'a>) -> Self {
        match value {
            message::Value::Null => Self::Null,
            message::Value::Bool(value) => Self::Bool(value),
            message::Value::Long(number) => Self::Long(number),
            message::Value::String(text) => Self::Text(text.into_bytes().into()),
            other => (other.as_i64().map(Self::literal))
                .or(other.as_f64().map(Self::Double))
                .unwrap_or(Self::Other),
        }
    }
}

/// `Double.compareTo`: every NaN is the same, and above everything else.
fn java_order(left: f64, right: f64) -> Ordering {
    let [left, right] =
        [left, right].map(|number| if number.is_nan() { number.abs() } else { number });
    if left.is_nan() && right.is_nan() { Ordering::Equal } else { left.total_cmp(&right) }
}

fn units(text: &[u8]) -> impl Iterator<Item = u16> + Clone {
    text.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair))
}

/// Text that `+` would make longer than this can't be evaluated.
const MAX_JOINED_SIZE: usize = 1 << 20;

fn calculate<'a>(operator: &str, left: Value<'a>, right: Value<'a>) -> Option<Value<'a>> {
    type Operations = (Option<fn(i64, i64) -> i64>, fn(f64, f64) -> f64);
    let (on_whole, on_real): Operations = match (operator, &left, &right) {
        (_, Value::Null, _) | (_, _, Value::Null) => return Some(Value::Null),
        ("+", Value::Text(left), Value::Text(right)) => {
            return (left.len() + right.len() <= MAX_JOINED_SIZE)
                .then(|| Value::Text([&**left, right].concat().into()));
        }
        ("+", Value::Text(_), _) => {
            return calculate(operator, left, Value::text(&right.whole()?.to_string()));
        }
        ("+", ..) => (Some(i64::wrapping_add), |a, b| a + b),
        ("-", ..) => (Some(i64::wrapping_sub), |a, b| a - b),
        ("*", ..) => (Some(i64::wrapping_mul), |a, b| a * b),
        ("/", ..) => (None, |a, b| a / b),
        _ => (None, |a, b| a % b),
    };
    Some(match (on_whole, left.whole().zip(right.whole())) {
        (Some(operation), Some((a, b)))
            if matches!((&left, &right), (Value::Int(_), Value::Int(_))) =>
        {
            Value::Int(operation(a, b) as i32)
        }
        (Some(operation), Some((a, b))) => Value::Long(operation(a, b)),
        _ => Value::Double(on_real(left.real()?, right.real()?)),
    })
}
