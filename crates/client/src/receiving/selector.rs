//! JMS selectors, which name the headers differently from Artemis's filters.

const NAMES: [(&str, &str); 6] = [
    ("JMSPriority", "AMQPriority"),
    ("JMSTimestamp", "AMQTimestamp"),
    ("JMSExpiration", "AMQExpiration"),
    ("JMSMessageID", "AMQUserID"),
    ("JMSXGroupID", "AMQGroupID"),
    ("JMSDeliveryMode", "AMQDurable"),
];
const MODES: [(&str, &str); 2] = [("PERSISTENT", "DURABLE"), ("NON_PERSISTENT", "NON_DURABLE")];

/// Renames whole words outside string literals, and the literals of a delivery mode.
pub(super) fn to_filter(selector: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
    let (mut filter, mut last_name) = (String::new(), "");
    // An escaped quote is two, so every other piece is within a literal.
    for (index, piece) in selector.split('\'').enumerate() {
        filter.push_str(if index > 0 { "'" } else { "" });
        if index % 2 == 1 {
            filter.push_str(if last_name == "JMSDeliveryMode" {
                renamed(piece, &MODES)
            } else {
                piece
            });
            continue;
        }
        for token in piece.split_inclusive(|c| !is_word(c)) {
            let (word, rest) = token.split_at(token.trim_end_matches(|c| !is_word(c)).len());
            if !word.is_empty() && !["IN", "NOT"].iter().any(|it| word.eq_ignore_ascii_case(it)) {
                last_name = word;
            }
            filter.extend([renamed(word, &NAMES), rest]);
        }
    }
    filter
}

fn renamed<'a>(word: &'a str, table: &[(&str, &'a str)]) -> &'a str {
    table.iter().find(|(old, _)| *old == word).map_or(word, |(_, new)| new)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_header_names_and_their_modes_change() {
        for (selector, filter) in [
            ("JMSPriority>4 AND myJMSPriority=1", "AMQPriority>4 AND myJMSPriority=1"),
            (
                "a = 'it''s JMSPriority' OR JMSXGroupID='é'",
                "a = 'it''s JMSPriority' OR AMQGroupID='é'",
            ),
            (
                "JMSDeliveryMode IN ('PERSISTENT', 'NON_PERSISTENT')",
                "AMQDurable IN ('DURABLE', 'NON_DURABLE')",
            ),
            ("kind = 'PERSISTENT'", "kind = 'PERSISTENT'"),
            ("'unclosed", "'unclosed"),
        ] {
            assert_eq!(super::to_filter(selector), filter);
        }
    }
}
