//! Cuts a selector into tokens.

use super::{SelectorError, evaluate::Value};

const KEYWORDS: [&str; 13] = [
    "AND", "OR", "NOT", "BETWEEN", "LIKE", "ESCAPE", "IN", "IS", "NULL", "TRUE", "FALSE", "XPATH",
    "XQUERY",
];
/// The longer ones first.
const SYMBOLS: [&str; 14] =
    ["<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", ","];

#[derive(Clone, Debug)]
pub(super) enum Token {
    /// A keyword in capitals, or a symbol.
    Fixed(&'static str),
    Name(String),
    Text(String),
    Number(Value<'static>),
    End,
}

/// Each token with its offset. The last is [`Token::End`].
pub(super) fn split(text: &str) -> Result<Vec<(usize, Token)>, SelectorError> {
    let (hyphens, mut rest) =
        text.strip_prefix("hyphenated_props:").map_or((false, text), |rest| (true, rest));
    let mut tokens = Vec::new();
    loop {
        rest = skip_blanks(rest);
        let offset = text.len() - rest.len();
        let token =
            next(&mut rest, hyphens).map_err(|problem| SelectorError { offset, problem })?;
        let ended = matches!(token, Token::End);
        tokens.push((offset, token));
        if ended {
            return Ok(tokens);
        }
    }
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        let after = |start, end| Some(text.strip_prefix(start)?.split_once::<&str>(end)?.1);
        // As in Artemis, neither kind of comment counts without its end.
        match after("--", "\n").or_else(|| after("/*", "*/")) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

fn next(rest: &mut &str, hyphens: bool) -> Result<Token, &'static str> {
    let mut chars = rest.chars();
    let Some(first) = chars.next() else { return Ok(Token::End) };
    if first == '\'' || first == '"' {
        let text = quoted(rest, first).ok_or("a quote is not closed")?;
        return Ok(if first == '"' { Token::Name(text) } else { Token::Text(text) });
    }
    if first.is_ascii_digit()
        || (first == '.' && chars.next().is_some_and(|next| next.is_ascii_digit()))
    {
        return number(rest).map(Token::Number).ok_or("a malformed number");
    }
    if first.is_alphabetic() || matches!(first, '_' | '$') {
        let word = take_while(rest, |c| {
            c.is_alphanumeric() || matches!(c, '_' | '$') || (hyphens && c == '-')
        });
        let keyword = KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word));
        return Ok(keyword.map_or_else(|| Token::Name(word.into()), Token::Fixed));
    }
    let symbol = SYMBOLS
        .into_iter()
        .find(|symbol| rest.starts_with(symbol))
        .ok_or("an unknown character")?;
    *rest = &rest[symbol.len()..];
    Ok(Token::Fixed(symbol))
}

fn take_while<'a>(rest: &mut &'a str, mut belongs: impl FnMut(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !belongs(c)).unwrap_or(rest.len()));
    taken
}

/// A doubled quote stands for one.
fn quoted(rest: &mut &str, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        let (part, after) = rest[1..].split_once(quote)?;
        text.push_str(part);
        *rest = after;
        if !after.starts_with(quote) {
            return Some(text);
        }
        text.push(quote);
    }
}

fn number(rest: &mut &str) -> Option<Value<'static>> {
    if let Some(digits) = rest.strip_prefix("0x").or(rest.strip_prefix("0X")) {
        *rest = digits;
        return i64::from_str_radix(take_while(rest, |c| c.is_ascii_hexdigit()), 16)
            .ok()
            .map(Value::literal);
    }
    let mut last = ' ';
    let digits = take_while(rest, |c| {
        let after_exponent = matches!(std::mem::replace(&mut last, c), 'e' | 'E');
        matches!(c, '0'..='9' | '.' | 'e' | 'E') || (after_exponent && matches!(c, '+' | '-'))
    });
    if digits.contains(['.', 'e', 'E']) {
        return digits.parse().ok().map(Value::Double);
    }
    *rest = rest.strip_prefix(['l', 'L']).unwrap_or(rest);
    if digits.starts_with('0') {
        return i64::from_str_radix(digits, 8).ok().map(Value::literal);
    }
    // The lowest long has no positive counterpart, and negating it leaves it as it is.
    digits
        .parse::<u64>()
        .ok()
        .filter(|&whole| whole <= 1 << 63)
        .map(|whole| Value::literal(whole as i64))
}
