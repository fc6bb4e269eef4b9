//! No text makes the selector's parser or its evaluation panic, overflow the stack or hang.

#![no_main]

use artemis_core_broker::selector::Selector;
use artemis_core_codec::message::MessageBuilder;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut builder = MessageBuilder::new();
    builder.property("s", "aé%").property("n", i32::MIN).property("l", i64::MAX);
    let message = builder.property("d", f64::NAN).property("b", true).bytes(&[]).into();
    match text.parse::<Selector>() {
        // A selector and its negation are never both true.
        Ok(selector) if selector.matches(&message) => {
            let negation = format!("NOT ({text})").parse::<Selector>();
            assert!(!negation.is_ok_and(|negation| negation.matches(&message)));
        }
        Ok(_) => {}
        Err(error) => assert!(error.offset <= text.len()),
    }
});
