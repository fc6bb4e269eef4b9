//! The limits of selectors. The JMS scenarios compare their meaning with Artemis's.

use artemis_core_broker::selector::Selector;
use artemis_core_codec::message::MessageBuilder;

fn matches(selector: &str, text: &str) -> Result<bool, &'static str> {
    let mut builder = MessageBuilder::new();
    let message = builder.property("s", text).property("n", 5).property("a-b", 1).bytes(&[]);

    selector
        .parse::<Selector>()
        .map(|selector| selector.matches(&message.into()))
        .map_err(|error| error.problem)
}

#[test]
fn depth_and_length_are_limited() {
    let too_deep = Err("nested more than 64 deep");
    let nested = |depth| format!("{}n = 5{}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!((matches(&nested(64), ""), matches(&nested(65), "")), (Ok(true), too_deep));
    for selector in [
        "(".repeat(60_000),
        "-".repeat(60_000),
        "NOT ".repeat(9_000),
        "n+".repeat(30_000) + "1 = 1",
        "n=".repeat(30_000) + "1",
    ] {
        assert_eq!(matches(&selector, ""), too_deep);
    }
    assert_eq!(matches(&("n = 1 OR ".repeat(7_000) + "n = 5"), ""), Ok(true));
    assert_eq!(matches(&("n = 1 OR ".repeat(8_000) + "n = 5"), ""), Err("longer than 64 KiB"));
}

#[test]
fn no_pattern_takes_exponential_time() {
    let selector = format!("s LIKE '{}b'", "%a".repeat(200));
    assert_eq!(matches(&selector, &"a".repeat(5_000)), Ok(false));
    assert_eq!(matches(&selector, &("a".repeat(5_000) + "b")), Ok(true));
}

#[test]
fn an_error_names_its_place() {
    let error = |text: &str| text.parse::<Selector>().unwrap_err().to_string();
    assert_eq!(error("n = 1 AND ?"), "invalid selector: an unknown character at byte 10");
    assert_eq!(
        error("XPATH '/a'"),
        "invalid selector: XPATH and XQUERY are not supported at byte 0"
    );
}

#[test]
fn the_rarer_forms_are_read() {
    for selector in [
        "hyphenated_props:a-b = 1",
        "n = 5 -- five\n",
        "n > -9223372036854775808",
        "s + n = 'a5'",
        "\tn\r\n=\n5",
    ] {
        assert_eq!(matches(selector, "a"), Ok(true), "{selector}");
    }
}
