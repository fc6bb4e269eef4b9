//! The patterns of `LIKE`.

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    AnyRun,
    AnyOne,
    Exactly(char),
}

#[derive(Clone, Debug)]
pub(super) struct Pattern(Vec<Part>);

impl Pattern {
    /// As in Artemis, `escape` is itself unless `%`, `_` or another of it follows.
    pub(super) fn new(pattern: &str, escape: Option<char>) -> Self {
        let (mut chars, mut parts) = (pattern.chars().peekable(), Vec::new());
        while let Some(c) = chars.next() {
            parts.push(
                match (c, chars.next_if(|&next| Some(c) == escape && [c, '%', '_'].contains(&next)))
                {
                    (_, Some(escaped)) => Part::Exactly(escaped),
                    ('%', _) => Part::AnyRun,
                    ('_', _) => Part::AnyOne,
                    _ => Part::Exactly(c),
                },
            );
        }
        Self(parts)
    }

    /// Only the latest `%` ever needs to take more, so no pattern takes exponential time.
    pub(super) fn matches(&self, mut text: impl Iterator<Item = char> + Clone) -> bool {
        let (mut parts, mut latest_run) = (&self.0[..], None);
        loop {
            if let [Part::AnyRun, rest @ ..] = parts {
                (parts, latest_run) = (rest, Some((rest, text.clone())));
                continue;
            }
            match (parts, text.next()) {
                ([], None) => return true,
                ([part, rest @ ..], Some(c)) if [Part::AnyOne, Part::Exactly(c)].contains(part) => {
                    parts = rest
                }
                (_, None) => return false,
                _ => {
                    let Some((after_run, run_end)) = &mut latest_run else { return false };
                    run_end.next();
                    (parts, text) = (after_run, run_end.clone());
                }
            }
        }
    }
}
