//! A generation has a value for each user. They take turns as the current one.

use std::time::SystemTime;

use cohortkit_core::Result;
use cohortkit_durable::{Claim, JOURNAL_LIFE, Journal, Name, Space, Worker};
use redb::{ReadableTable, Table};

use crate::{File, Key};

const GENERATIONS: [&str; 2] = ["journal:0", "journal:1"];

/// Holds the second at which the current generation began, times two, plus its position.
const TURN: Key = ("journal", 0);

type Values<'t> = Table<'t, Key, &'static [u8]>;

fn number(bytes: &[u8]) -> Option<u64> {
    bytes.as_array().map(|bytes| u64::from_le_bytes(*bytes))
}

fn get(table: &Values, key: Key) -> redb::Result<Option<u64>> {
    Ok(table.get(key)?.and_then(|value| number(value.value())))
}

/// The current generation, after turning them over if it has had its time.
fn current(table: &mut Values, now: u64) -> redb::Result<&'static str> {
    let mut turn = get(table, TURN)?.unwrap_or(0);
    if now.saturating_sub(turn / 2) >= JOURNAL_LIFE.as_secs() {
        turn = now * 2 + (turn + 1) % 2;
        let oldest = GENERATIONS[turn as usize % 2];
        table.retain_in((oldest, 0)..=(oldest, u64::MAX), |_, _| false)?;
        table.insert(TURN, &turn.to_le_bytes()[..])?;
    }
    Ok(GENERATIONS[turn as usize % 2])
}

impl File {
    fn claim_at(&self, claims: &[Claim], now: u64) -> Result<Vec<u64>> {
        let Some(first) = claims.get(..1) else { return Ok(Vec::new()) };
        let current = self.write(first, |table, _| current(table, now))?[0];
        self.write(claims, |table, &(user, token)| {
            for generation in GENERATIONS {
                if let Some(standing) = get(table, (generation, user))? {
                    return Ok(standing);
                }
            }
            table.insert((current, user), &token.to_le_bytes()[..]).map(|_| token)
        })
    }
}

impl Journal for File {
    fn claim(&self, claims: &[Claim]) -> Result<Vec<u64>> {
        self.claim_at(claims, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())
    }

    fn tokens(&self, users: &[u64]) -> Result<Vec<Option<u64>>> {
        let names = users.iter().flat_map(|&part| GENERATIONS.map(|path| Name { path, part }));
        let values = self.get(&Vec::from_iter(names))?;
        Ok(values.chunks(2).map(|both| number(both.iter().flatten().next()?)).collect())
    }

    fn release(&self, users: &[u64], token: Option<u64>) -> Result<()> {
        let keys = users.iter().flat_map(|&user| GENERATIONS.map(|generation| (generation, user)));
        let released = self.write(&Vec::from_iter(keys), |table, &key| {
            if token.is_none() || get(table, key)? == token {
                table.remove(key)?;
            }
            Ok(())
        });
        released.map(drop)
    }

    fn enlist(&self, _token: u64) -> Result<Option<Box<dyn Worker>>> {
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_outlasts_one_turn_however_late_and_not_two() {
        let (folder, day) = (tempfile::tempdir().unwrap(), JOURNAL_LIFE.as_secs());
        let file = File::create(folder.path().join("store")).unwrap();
        assert_eq!(file.claim_at(&[(1, 10)], day).unwrap(), [10]);
        assert_eq!(file.claim_at(&[(1, 12), (2, 20)], 30 * day).unwrap(), [10, 20]);
        assert_eq!(file.claim_at(&[(3, 30)], 31 * day).unwrap(), [30]);
        assert_eq!(file.tokens(&[1, 2, 3]).unwrap(), [None, Some(20), Some(30)]);
    }
}
