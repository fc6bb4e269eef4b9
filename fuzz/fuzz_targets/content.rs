//! The lazy parsers: properties, every kind of body, and text.

#![no_main]

use artemis_core_codec::{
    SimpleString,
    message::{Body, MessageType, Properties, Value},
};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: &[u8]| {
    // The seeds are whole packets, with their properties and bodies somewhere inside.
    let skip = input.first().map_or(0, |&skip| usize::from(skip));
    let bytes = input.get(skip..).unwrap_or_default();

    for &message_type in MessageType::NAMED {
        match Body::parse(message_type, bytes) {
            Ok(Body::Map(map)) => check_properties(map),
            Ok(Body::Stream(items)) => assert!(items.count() <= bytes.len()),
            Ok(_) => {}
            Err(error) => assert!(error.offset <= bytes.len()),
        }
    }

    let string = SimpleString::from_utf16le(bytes);
    assert!(!string.to_string().contains(char::is_control));
    match string.try_to_string() {
        Ok(text) => assert!(string == *text && string == SimpleString::from(text)),
        Err(_) => assert!(string != *string.to_string_lossy()),
    }
    check_text(bytes);
});

/// Both conversions, against the standard library's.
fn check_text(bytes: &[u8]) {
    let encode = |text: &str| SimpleString::from_iter(text.encode_utf16());
    assert_eq!(SimpleString::from_utf8(bytes), str::from_utf8(bytes).map(encode));

    let string = SimpleString::from_utf16le(bytes);
    let units: Vec<u16> = string.units().collect();
    let exact = String::from_utf16(&units).ok().filter(|_| bytes.len().is_multiple_of(2));
    assert_eq!(string.try_to_string().ok(), exact);
    assert_eq!(string.to_string_lossy(), String::from_utf16_lossy(&units));

    for text in [&*String::from_utf8_lossy(bytes), &String::from_utf16_lossy(&units)] {
        let expected = encode(text);
        assert_eq!(SimpleString::from(text), expected);
        assert_eq!(expected.try_to_string().as_deref(), Ok(text));
        let mut buffer = vec![0; bytes.len()];
        let fitting = Some(expected.borrowed()).filter(|it| it.as_bytes().len() <= bytes.len());
        assert_eq!(SimpleString::from_str_in(text, &mut buffer), fitting);
    }
}

fn check_properties(properties: Properties<&[u8]>) {
    let entries = match properties.iter().collect::<Result<Vec<_>, _>>() {
        Ok(entries) => entries,
        Err(error) => return assert_eq!(properties.get("any"), Err(error)),
    };
    let mut builder = properties.to_builder().expect("well-formed properties");
    assert_eq!(builder.build().iter().count(), entries.len());

    let Some(&(key, _)) = entries.first() else { return };
    let others = entries.iter().filter(|(other, _)| *other != key).count();
    let changed = builder.set(key, 7).build();
    assert_eq!(changed.get(key), Ok(Some(Value::Int(7))));
    assert_eq!(changed.iter().count(), others + 1);
}
