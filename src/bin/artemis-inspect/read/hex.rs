//! Reads hex as people paste it: bare digits, or the rows of a dump tool.
//!
//! A dump's offsets and text column are checked against its bytes. Messages quote no more than one
//! character, since a dump may show a password.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// For the text, and for the bytes that it stands for.
const MAX_SIZE: usize = 16 << 20;
const TOO_LARGE: &str = "the dump is over the limit of 16 MiB; turn it into bytes with xxd -r";
const MAX_ROW_LENGTH: usize = 2048;

pub fn read(input: impl Read) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    decoder.take(MAX_SIZE as u64 + 1).read_to_end(&mut text)?;
    ensure!(
        !text.contains(&0),
        "this is binary, or UTF-16 without a byte order mark; for binary, leave out --hex"
    );
    ensure!(text.len() <= MAX_SIZE, TOO_LARGE);
    let text = String::from_utf8_lossy(&text);

    let mut lines = (text.lines().flat_map(|line| line.split('\r')).zip(1usize..))
        .map(|(line, number)| (line.trim_matches(is_blank), number))
        .filter(|(line, _)| !is_decoration(line))
        .peekable();
    let is_dump = lines.peek().is_some_and(|(first, _)| opens_dump(first));
    let (mut dump, mut digits) = (Dump::default(), Vec::new());
    for (line, number) in lines {
        let added = if is_dump { dump.add(line) } else { add_digits(line, &mut digits) };
        added.with_context(|| format!("line {number}"))?;
    }
    ensure!(!dump.repeats, "the dump ends with *, which leaves its length open");
    let bytes = if is_dump { dump.bytes } else { ::hex::decode(digits).ok().context(ODD)? };
    ensure!(!bytes.is_empty(), "there are no hex digits");
    Ok(bytes)
}

const ODD: &str = "an odd number of hex digits; each byte takes two";

/// Copying from a web page or a chat brings invisible characters along.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}' | '\u{1a}')
}

/// Empty lines, Markdown's fences, and the frame that Netty draws around a dump.
fn is_decoration(line: &str) -> bool {
    line.is_empty()
        || line.starts_with("```")
        || line.starts_with("+--")
        || line.starts_with("|  0  1  2  3")
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn strip_0x(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

fn add_digits(line: &str, digits: &mut Vec<u8>) -> Result<()> {
    let is_separator = |c| is_blank(c) || ":,;-{}[]\"'".contains(c);
    for word in line.split(is_separator).flat_map(|word| word.split("\\x")) {
        let group = strip_0x(word).unwrap_or(word);
        if let Some(stray) = group.chars().find(|c| !c.is_ascii_hexdigit()) {
            bail!("{stray:?} is not a hex digit; leave only the bytes, or the rows of a dump");
        }
        if group.len() == 1 && group != word {
            digits.push(b'0');
        } else {
            // One long run may be wrapped at any column.
            let is_wrapped = group == line && (group.len() > 16 || digits.len() % 2 == 1);
            ensure!(
                is_wrapped
                    || group.len().is_multiple_of(2)
                        && (digits.len().is_multiple_of(2) || group.is_empty()),
                ODD
            );
        }
        digits.extend(group.bytes());
    }
    Ok(())
}

/// A line of a dump, split after its offset.
struct Row<'a> {
    offset: &'a str,
    /// Whether a colon or a bar follows the offset.
    is_marked: bool,
    rest: &'a str,
}

impl<'a> Row<'a> {
    fn split(line: &'a str) -> Option<Self> {
        let (first, rest) = line.split_once(is_blank).unwrap_or((line, ""));
        let marked = first.strip_suffix([':', '|']);
        let offset = marked.unwrap_or(first).trim_start_matches('|');
        let offset = strip_0x(offset).unwrap_or(offset);
        let is_offset = (4..=16).contains(&offset.len()) && is_hex(offset);
        is_offset.then_some(Self { offset, is_marked: marked.is_some(), rest })
    }

    /// Seven digits are od's, and octal.
    fn has_od_offset(&self) -> bool {
        self.offset.len() == 7 && !self.is_marked
    }

    fn offset(&self) -> Option<u64> {
        u64::from_str_radix(self.offset, if self.has_od_offset() { 8 } else { 16 }).ok()
    }

    /// The bytes, and whether a text column vouches for them.
    fn bytes(&self) -> Result<(Vec<u8>, bool)> {
        ensure!(self.rest.len() <= MAX_ROW_LENGTH, "the row is too long for a dump");
        let mut bytes = Vec::new();
        let mut has_words = false;
        let mut rest = self.rest.trim_start_matches(is_blank);
        while !rest.is_empty() {
            let (group, after) = rest.split_at(rest.find(is_blank).unwrap_or(rest.len()));
            let Ok(group) = ::hex::decode(group) else {
                bail!("the row is neither all hex, nor hex and the same bytes as text");
            };
            has_words |= group.len() > 1;
            bytes.extend(group);
            rest = after.trim_start_matches(is_blank);
            // The text can look like hex itself, so it is known by what it says.
            let is_set_off = after.len() - rest.len() > 1 || rest.starts_with('|');
            if is_set_off && is_text_of(&bytes, rest) {
                return Ok((bytes, true));
            }
        }
        ensure!(
            self.is_marked || !has_words,
            "plain hexdump and od print words, with their bytes swapped; use hexdump -C or xxd"
        );
        Ok((bytes, false))
    }
}

fn is_text_of(bytes: &[u8], column: &str) -> bool {
    let shown = |c: char| if c.is_ascii_graphic() { c } else { '.' };
    let matches = |text: &str| {
        let expected = bytes.iter().filter(|&&byte| byte != b' ').map(|&byte| shown(byte.into()));
        text.chars().filter(|&c| !is_blank(c)).map(shown).eq(expected)
    };
    let framed = column.strip_prefix(['|', '>']).and_then(|text| text.strip_suffix(['|', '<']));
    matches(column) || framed.is_some_and(matches)
}

/// Whether the first line starts with an offset, rather than with a frame's length.
fn opens_dump(line: &str) -> bool {
    let Some(row) = Row::split(line).filter(|row| !row.rest.is_empty()) else { return false };
    let is_zero = row.offset() == Some(0);
    // No frame has a length of 0, but its first two bytes may well be.
    if row.is_marked || row.has_od_offset() || is_zero && row.offset.len() > 4 {
        return true;
    }
    let is_aligned = row.offset().is_some_and(|offset| offset % 16 == 0);
    let groups = row.rest.split(is_blank).filter(|group| !group.is_empty());
    let single_bytes = groups.take_while(|group| group.len() == 2 && is_hex(group)).count();
    is_zero && single_bytes > 0
        || is_aligned && single_bytes == 16
        || row.bytes().is_ok_and(|(_, has_text)| has_text)
}

#[derive(Default)]
struct Dump {
    bytes: Vec<u8>,
    first_offset: Option<u64>,
    last_row: Vec<u8>,
    /// A `*` stands for copies of the last row, up to the next offset.
    repeats: bool,
}

impl Dump {
    fn add(&mut self, line: &str) -> Result<()> {
        if line == "*" {
            self.repeats = true;
            return Ok(());
        }
        let row = Row::split(line).context("the row has no offset, unlike those before it")?;
        let (bytes, _) = row.bytes()?;
        let offset = row.offset().context("the offset is not octal, as od's are")?;
        let position = offset.checked_sub(*self.first_offset.get_or_insert(offset));
        if std::mem::take(&mut self.repeats) && !self.last_row.is_empty() {
            let position = position.unwrap_or(0);
            ensure!(position <= MAX_SIZE as u64, TOO_LARGE);
            while (self.bytes.len() as u64) < position {
                self.bytes.extend(&self.last_row);
            }
        }
        ensure!(
            position == Some(self.bytes.len() as u64),
            "the offset doesn't follow from the rows before it; \
             a file takes one whole dump, of one direction"
        );
        self.bytes.extend(&bytes);
        self.last_row = bytes;
        Ok(())
    }
}
