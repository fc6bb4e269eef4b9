//! How text, times and JSON are printed.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use artemis_core_codec::{DecodeError, Problem};
use serde::Serialize;

use crate::read::{SECOND, Time};

/// `text` with JSON's escape for all that could drive a terminal, end a line or hide other text.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, ' '..='~') || !c.is_ascii() && c.escape_debug().len() == 1 {
            shown.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]) {
                write!(shown, "\\u{unit:04x}").expect("a string has room");
            }
        }
    }
    shown
}

/// The first `characters` of `text`, and dots if there are more.
pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text.into(),
    }
}

/// Such as "1 request" and "2 requests".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// JSON itself leaves C1 controls, line separators and bidirectional overrides as they are.
pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", harmless(&serde_json::to_string(value)?))
}

pub fn decode_error(error: &DecodeError) -> String {
    match error.problem {
        Problem::VersionUnknown => {
            "not decoded: its layout depends on the protocol version, and the handshake is not in \
             the input; give --protocol-version"
                .into()
        }
        problem => {
            format!("bad frame: `{}` at frame offset {}: {problem}", error.field, error.offset)
        }
    }
}

pub fn seconds(time: Time) -> f64 {
    time as f64 / SECOND as f64
}

/// In UTC.
pub fn time_of_day(time: Time) -> String {
    let (whole, micros) = (time / SECOND, time % SECOND);
    format!("{:02}:{:02}:{:02}.{micros:06}", whole / 3600 % 24, whole / 60 % 60, whole % 60)
}

pub fn duration(time: Time) -> String {
    match time {
        ..SECOND => format!("{:.1} ms", seconds(time) * 1e3),
        _ => format!("{:.2} s", seconds(time)),
    }
}

/// A table's cell for a wait.
pub fn wait(time: Option<Time>, is_lower_bound: bool) -> String {
    let bound = if is_lower_bound { "at least " } else { "" };
    time.map_or("-".into(), |time| format!("{bound}{}", duration(time)))
}

/// A table's cell for a number.
pub fn number(number: Option<impl ToString>) -> String {
    number.map_or("unknown".into(), |number| number.to_string())
}
