//! Java's text, which is UTF-16 code units that need not be valid Unicode, as Rust's.

use core::fmt::{self, Write};

/// The characters of `units`, with U+FFFD for each lone surrogate.
fn chars_lossy(units: impl Iterator<Item = u16>) -> impl Iterator<Item = char> {
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Whether `c` could end a log line, drive a terminal or reorder the text around it.
fn is_unsafe_to_show(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

pub(super) fn display(units: impl Iterator<Item = u16>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut shown = alloc::string::String::new();
    for c in chars_lossy(units) {
        if is_unsafe_to_show(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    f.pad(&shown)
}

pub(super) fn debug(units: impl Iterator<Item = u16>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_char('"')?;
    for decoded in char::decode_utf16(units) {
        match decoded {
            Ok('\'') => f.write_char('\'')?,
            Ok(c) => write!(f, "{}", c.escape_debug())?,
            Err(lone) => write!(f, "\\u{{{:x}}}", lone.unpaired_surrogate())?,
        }
    }
    f.write_char('"')
}

/// Implements what both kinds of string derive from their code units.
macro_rules! text_traits {
    ($name:ident) => {
        /// Lossy, with control characters escaped, so that a peer's text is safe to log.
        impl<B: Storage> fmt::Display for $name<B> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                text::display(self.units(), f)
            }
        }

        impl<B: Storage> PartialEq<&str> for $name<B> {
            #[inline]
            fn eq(&self, other: &&str) -> bool {
                *self == **other
            }
        }

        impl<B: Storage> Eq for $name<B> {}

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self::from(text.as_str())
            }
        }

        /// Lossy, as [`to_string_lossy`](Self::to_string_lossy) is.
        #[cfg(feature = "serde")]
        impl<B: Storage> serde::Serialize for $name<B> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.to_string_lossy())
            }
        }
    };
}

pub(super) use text_traits;
