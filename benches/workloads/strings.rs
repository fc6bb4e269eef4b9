//! Between Rust's strings and `SimpleString`. Each result is allocated and freed.

use std::hint::black_box;

use artemis_core_codec::SimpleString;

use crate::{Suite, ascii, shuffled, text};

const CHARACTERS: usize = 4096;
const JSON: &str =
    r#"{"id":48213,"customer":"Muller and Sons","items":[{"sku":"A-17","count":3}]},   "#;

/// The same texts as in `Strings.java`.
fn texts() -> [(&'static str, String); 6] {
    let mut accent = text(JSON, CHARACTERS);
    accent.replace_range(CHARACTERS / 2..=CHARACTERS / 2, "é");
    [
        ("ascii", text(JSON, CHARACTERS)),
        ("accent", accent),
        ("latin", text(&JSON.replace("Muller", "Müller"), CHARACTERS)),
        ("cyrillic", words(&["заказ ", "и ", "доставлен ", "на ", "склад, ", "получателя "])),
        ("cjk", words(&["ご注文の", "商品は", "本日", "倉庫から", "発送されました。", "、"])),
        ("emoji", words(&["thanks ", "🎉 ", "see you ", "👍", "at nine, ", "café "])),
    ]
}

/// In random order, since a repeated sentence is kind to the branch predictor.
fn words(words: &[&str]) -> String {
    shuffled(CHARACTERS, words.len())
        .flat_map(|word| words[word].chars())
        .take(CHARACTERS)
        .collect()
}

pub fn add(suite: &mut Suite) {
    for (kind, text) in &texts() {
        suite.add(&format!("text_from_{kind}"), 1, || {
            || {
                black_box(&SimpleString::from_utf8(black_box(text.as_bytes())).unwrap());
            }
        });
        suite.add(&format!("text_to_{kind}"), 1, || to_string(text));
    }

    let plain = [1, 24, 256, 1000].map(|length| (length.to_string(), ascii(length)));
    let unicode = [24, 256]
        .map(|length| (format!("unicode_{length}"), text("commandes.été.заказы.注文", length)));
    for (suffix, text) in plain.iter().chain(&unicode) {
        suite.add(&format!("string_from_{suffix}"), 1, || {
            || {
                black_box(&SimpleString::from(black_box(text.as_str())));
            }
        });
        suite.add(&format!("string_to_{suffix}"), 1, || to_string(text));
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

fn to_string(text: &str) -> impl FnMut() + use<> {
    let string = SimpleString::from(text);
    move || {
        black_box(&black_box(&string).try_to_string().unwrap());
    }
}
