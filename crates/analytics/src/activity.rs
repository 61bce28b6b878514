use cohortkit_core::{Ids, Key, Period, Result, Store};
use jiff::civil::Date;

use crate::{Calendar, Timeline};

/// Exactly who was active in each period of a log. It gives any backend its cohorts, which a
/// sketch could not work out for itself.
#[derive(Debug, Clone)]
pub struct Activity {
    pub(crate) calendar: Calendar,
    pub(crate) timeline: Timeline,
    pub(crate) as_of: Date,
    pub(crate) latest_event: Date,
    pub(crate) events: u64,
    pub(crate) users: Ids,
    pub(crate) periods: Vec<Members>,
}

/// One period's users, as ascending positions in [`Activity::users`].
#[derive(Debug, Clone)]
pub struct PeriodUsers {
    /// The period.
    pub period: Period,
    /// Those who were active in it.
    pub active: Vec<u32>,
    /// Those of them who were active in no earlier period: its cohort.
    pub joined: Vec<u32>,
}

impl Activity {
    /// The calendar that cut it into periods.
    pub fn calendar(&self) -> &Calendar {
        &self.calendar
    }

    /// Every period from the first event's to the last.
    pub fn timeline(&self) -> Timeline {
        self.timeline
    }

    /// The last day that it includes.
    pub fn as_of(&self) -> Date {
        self.as_of
    }

    /// The day of the latest event that it includes.
    pub fn latest_event(&self) -> Date {
        self.latest_event
    }

    /// The number of events that it includes.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Each user's own id, once.
    pub fn users(&self) -> &Ids {
        &self.users
    }

    /// The sum of every period's active users.
    pub fn memberships(&self) -> u64 {
        self.periods.iter().map(Members::len).sum()
    }

    /// The users of each period, in order.
    pub fn periods(&self) -> impl Iterator<Item = PeriodUsers> {
        let mut seen = vec![0; self.users.len().div_ceil(64)];
        self.timeline.periods().zip(&self.periods).map(move |(period, members)| {
            let active = members.to_vec();
            let (mut joined, mut count) = (active.clone(), 0);
            for &user in &active {
                joined[count] = user;
                count += usize::from(set_bit(&mut seen, user));
            }
            joined.truncate(count);
            PeriodUsers { period, active, joined }
        })
    }

    /// Writes each period's active users and cohort to a store.
    pub fn load(&self, store: &mut dyn Store) -> Result<()> {
        let ids = store.resolve(&self.users)?;
        self.write(store, |user| ids[user as usize])
    }

    /// Like [`load`](Self::load), with each user's position standing for them. That spares an exact
    /// store a dictionary of its own, but nothing else may then be written to it.
    pub fn load_positions(&self, store: &mut dyn Store) -> Result<()> {
        self.write(store, u64::from)
    }

    fn write(&self, store: &mut dyn Store, id: impl Fn(u32) -> u64) -> Result<()> {
        for PeriodUsers { period, active, joined } in self.periods() {
            for (key, users) in [(Key::active(period), active), (Key::signup(period), joined)] {
                for users in users.chunks(1 << 14) {
                    store.insert(&key, &Vec::from_iter(users.iter().copied().map(&id)))?;
                }
            }
            store.record(period)?;
        }
        Ok(())
    }
}

/// A period's users, by dictionary index, in whichever form is smaller.
#[derive(Debug, Clone)]
pub(crate) enum Members {
    /// With repeats and in any order, until settled.
    List(Vec<u32>),
    Bits(Vec<u64>),
}

impl Default for Members {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Members {
    #[inline]
    pub fn insert(&mut self, user: u32, users: usize) {
        match self {
            Self::Bits(words) if (user as usize) < words.len() * 64 => _ = set_bit(words, user),
            Self::List(list) if list.len() * 32 < users => list.push(user),
            _ => self.grow_and_insert(user, users),
        }
    }

    #[cold]
    fn grow_and_insert(&mut self, user: u32, users: usize) {
        let (mut words, list) = match std::mem::take(self) {
            Self::Bits(words) => (words, Vec::new()),
            Self::List(list) => (Vec::new(), list),
        };
        words.resize(users.div_ceil(64), 0);
        list.into_iter().chain([user]).for_each(|user| _ = set_bit(&mut words, user));
        *self = Self::Bits(words);
    }

    pub fn settled(mut self) -> Self {
        if let Self::List(list) = &mut self {
            list.sort_unstable();
            list.dedup();
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::List(list) if list.is_empty())
    }

    fn len(&self) -> u64 {
        match self {
            Self::List(list) => list.len() as u64,
            Self::Bits(words) => words.iter().map(|word| u64::from(word.count_ones())).sum(),
        }
    }

    fn to_vec(&self) -> Vec<u32> {
        match self {
            Self::List(list) => list.clone(),
            Self::Bits(words) => {
                let mut list = Vec::with_capacity(self.len() as usize);
                for (index, mut word) in (0_u32..).zip(words.iter().copied()) {
                    while word != 0 {
                        list.push(index * 64 + word.trailing_zeros());
                        word &= word - 1;
                    }
                }
                list
            }
        }
    }
}

/// Sets a bit, and says whether it was clear.
#[inline]
fn set_bit(words: &mut [u64], position: u32) -> bool {
    let (word, bit) = (&mut words[position as usize / 64], 1 << (position % 64));
    std::mem::replace(word, *word | bit) & bit == 0
}
