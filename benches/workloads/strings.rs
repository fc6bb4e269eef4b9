//! Between Rust's strings and `SimpleString`. Each result is allocated and freed.

use std::hint::black_box;

use artemis_core_codec::SimpleString;

use crate::{Suite, ascii, text};

pub fn add(suite: &mut Suite) {
    let plain = [1, 24, 256, 1000].map(|length| (length.to_string(), ascii(length)));
    let unicode = [24, 256]
        .map(|length| (format!("unicode_{length}"), text("commandes.été.заказы.注文", length)));
    for (suffix, text) in plain.iter().chain(&unicode) {
        suite.add(&format!("string_from_{suffix}"), 1, || {
            || {
                black_box(&SimpleString::from(black_box(text.as_str())));
            }
        });
        suite.add(&format!("string_to_{suffix}"), 1, || {
            let string = SimpleString::from(text.as_str());
            move || {
                black_box(&black_box(&string).try_to_string().unwrap());
            }
        });
    }

    // What bounds the short strings: one allocation and a copy, with no conversion at all.
    let text = ascii(24);
    suite.add("floor_allocate", 1, || || drop(black_box(Vec::<u8>::with_capacity(48))));
    suite.add("floor_copy_to_string_24", 1, || || drop(black_box(black_box(&*text).to_owned())));
    suite.add("floor_from_str_in_24", 1, || {
        || {
            black_box(SimpleString::from_str_in(black_box(&text), &mut [0; 48]));
        }
    });
}
