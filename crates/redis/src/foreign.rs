//! Reads the sets and bitmaps that another program keeps, and writes nothing.

use cohortkit_core::{Error, Id, Ids, Result};

use crate::{Redis, client::Command, layouts::ones};

/// The bytes of a bitmap that are read at once.
const PIECE: usize = 1 << 17;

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

    /// Gives `sink` a set's members, or the offsets of a bitmap's set bits, in batches that may
    /// repeat a member. Fails if the key is anything else, or is gone by the end.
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
                    (cursor, members.iter().map(|member| Id::parse(member)).collect())
                }
                "string" => {
                    let piece: Vec<u8> =
                        self.one(command("GETRANGE").arg((position, position + PIECE - 1)))?;
                    if position == 0 && piece.starts_with(b"HYLL") {
                        return Err(refuse(IS_A_SKETCH));
                    }
                    if position == 0
                        && (3..=20).contains(&piece.len())
                        && piece.iter().all(u8::is_ascii_digit)
                    {
                        return Err(refuse("holds a number, not a bitmap"));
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
