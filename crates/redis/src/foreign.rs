//! Reads the sets and bitmaps that another program keeps, and writes nothing.

use cohortkit_core::{Error, Id, Ids, Result};
use cohortkit_roaring::Roaring;

use crate::{Redis, client::Command, layouts::ones};

/// The bytes of a bitmap that are read at once.
const PIECE: usize = 1 << 17;

/// The most members of a Roaring bitmap that are passed on at once.
const BATCH: usize = 1 << 16;

/// A bitmap of this many bytes that all happen to be printable is too unlikely to be one.
const SURELY_TEXT: usize = 16;

const IS_A_SKETCH: &str = "is a HyperLogLog, which cannot list its users";

impl Redis {
    /// The keys, in any namespace, that are `before`, some text, then `after`; each with that text.
    pub fn keys_between(&self, before: &str, after: &str) -> Result<Vec<(String, String)>> {
        let literal = |text: &str| String::from_iter(text.chars().flat_map(|c| ['\\', c]));
        let keys = self.scan(&format!("{}*{}", literal(before), literal(after)), false)?;
        let split =
            |key: String| Some((key.strip_prefix(before)?.strip_suffix(after)?.to_owned(), key));
        Ok(keys.into_iter().filter_map(split).map(|(between, key)| (key, between)).collect())
    }

    /// Gives `sink` the members of a set or a serialized Roaring bitmap, or the offsets of a bitmap's
    /// set bits, in batches that may repeat a member.
    /// Fails if the key is anything else, or is gone by the end.
    pub fn read_members(&self, key: &str, mut sink: impl FnMut(&Ids) -> Result<()>) -> Result<()> {
        let command = |words| Command::new(words, key.into());
        let refuse =
            |cause: &str| -> Error { self.client.error(format_args!("the key {key} {cause}")) };
        let (mut position, kind) = (0, self.one::<String>(command("TYPE"))?);
        loop {
            let users;
            (position, users) = match &*kind {
                "set" => {
                    let (cursor, members): (usize, Vec<Vec<u8>>) =
                        self.one(command("SSCAN").arg((position, "COUNT", 4000)))?;
                    (cursor, users_among(&members).map_err(|cause| refuse(&cause))?)
                }
                "string" => {
                    let piece: Vec<u8> =
                        self.one(command("GETRANGE").arg((position, position + PIECE - 1)))?;
                    if position == 0 && is_roaring(&piece) {
                        let whole: Vec<u8> = self.one(command("GET"))?;
                        let set = decode_roaring(&whole)
                            .map_err(|_| refuse("begins as a Roaring bitmap, but is damaged"))?;
                        let mut members = set.iter().peekable();
                        while members.peek().is_some() {
                            sink(&members.by_ref().take(BATCH).collect())?;
                        }
                        break;
                    }
                    if position == 0
                        && let Some(content) = other_content(&piece)
                    {
                        return Err(refuse(content));
                    }
                    let next = if piece.len() < PIECE { 0 } else { position + PIECE };
                    (next, ones(&piece).map(|bit| position as u64 * 8 + bit).collect())
                }
                // Kvrocks has types of its own for these two, and gives a bitmap only whole.
                "bitmap" => (0, ones(&self.one::<Vec<u8>>(command("GET"))?).collect()),
                "hyperloglog" => return Err(refuse(IS_A_SKETCH)),
                "none" => break,
                _ => return Err(refuse(&format!("is a {kind}, not a set or a bitmap"))),
            };
            sink(&users)?;
            if position == 0 {
                break;
            }
        }
        if self.one(command("EXISTS"))? {
            Ok(())
        } else {
            Err(refuse("expired or was deleted while it was being read"))
        }
    }
}

/// The members of a set that are users, in normal form.
fn users_among(members: &[Vec<u8>]) -> std::result::Result<Ids, String> {
    let mut users = Ids::default();
    for member in members {
        let describe = |doubt| format!("has the id \"{}\", which {doubt}", member.escape_ascii());
        users.extend(Id::read(member).map_err(describe)?);
    }
    Ok(users)
}

/// Whether a string begins as Roaring's portable format does, for 32-bit ids or for 64-bit ones.
fn is_roaring(start: &[u8]) -> bool {
    match start {
        // A count of parts, then the first part's high half and its bitmap.
        [_, _, _, _, 0, 0, 0, 0, _, _, _, _, part @ ..] if has_roaring_cookie(part) => true,
        _ => has_roaring_cookie(start),
    }
}

/// The format begins with the number 12346 in four bytes, or with 12347 in two if it has runs.
fn has_roaring_cookie(bytes: &[u8]) -> bool {
    matches!(bytes, [0x3a, 0x30, 0, 0, _, _, _, _, ..] | [0x3b, 0x30, _, _, _, _, _, _, ..])
}

fn decode_roaring(bytes: &[u8]) -> Result<Roaring> {
    Roaring::from_portable32(bytes).or_else(|_| Roaring::from_portable64(bytes))
}

/// What to say of a string that begins with these bytes, if it is not a bitmap. Any bytes are a
/// valid bitmap, so only their look can tell.
fn other_content(start: &[u8]) -> Option<&'static str> {
    if start.starts_with(b"HYLL") {
        return Some(IS_A_SKETCH);
    }
    // The piece may end in the middle of a character.
    let text = start.utf8_chunks().next()?.valid();
    let is_printable = |c: char| !c.is_control() || c.is_ascii_whitespace();
    if text.len() < start.len().min(PIECE - 3) || !text.chars().all(is_printable) {
        return None;
    }
    match text.as_bytes() {
        _ if text.parse::<f64>().is_ok_and(f64::is_finite) => Some("holds a number, not a bitmap"),
        [b'{', .., b'}'] | [b'[', .., b']'] => Some("holds JSON, not a bitmap"),
        _ if text.len() >= SURELY_TEXT => Some("holds text, not a bitmap"),
        _ => None,
    }
}
