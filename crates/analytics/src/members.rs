/// A period's users, by dictionary index, in whichever form is smaller.
#[derive(Debug, Clone)]
pub enum Members {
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
    pub const NONE: &Self = &Self::List(Vec::new());

    #[inline]
    pub fn insert(&mut self, user: u32, users: usize) {
        match self {
            Self::Bits(words) if (user as usize) < words.len() * 64 => _ = set_bit(words, user),
            Self::List(list) if list.len() * 32 < users => list.push(user),
            _ => self.grow_and_insert(user, users),
        }
    }

    #[inline]
    pub fn extend(&mut self, added: &[u32], users: usize) {
        let Self::Bits(words) = self else {
            return added.iter().for_each(|&user| self.insert(user, users));
        };
        if words.len() * 64 < users {
            words.resize(users.div_ceil(64), 0);
        }
        let words = &mut words[..];
        added.iter().for_each(|&user| _ = set_bit(words, user));
    }

    /// Adds the user at position 0, taking no more memory however often it is called.
    #[inline]
    pub fn insert_first_user(&mut self) {
        match self {
            Self::List(list) if list.first() == Some(&0) => {}
            Self::List(list) => list.insert(0, 0),
            Self::Bits(words) => _ = set_bit(words, 0),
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

    /// Adds a settled set's members.
    pub fn add(&mut self, other: &Self, users: usize) {
        match (self, other) {
            (Self::Bits(words), Self::Bits(theirs)) => {
                words.resize(words.len().max(theirs.len()), 0);
                words.iter_mut().zip(theirs).for_each(|(word, theirs)| *word |= theirs);
            }
            (this, Self::List(list)) => this.extend(list, users),
            (this, Self::Bits(_)) => {
                let list = std::mem::replace(this, other.clone());
                this.add(&list, users);
            }
        }
    }

    /// The members whose bits are clear in `seen`, where they are then set.
    pub fn first_seen(&self, seen: &mut [u64]) -> Vec<u32> {
        match self {
            Self::List(list) => {
                let (mut new, mut count) = (list.clone(), 0);
                for &user in list {
                    new[count] = user;
                    count += usize::from(set_bit(seen, user));
                }
                new.truncate(count);
                new
            }
            Self::Bits(words) => {
                let new =
                    |(word, seen): (&u64, &mut u64)| word & !std::mem::replace(seen, *seen | word);
                Self::Bits(words.iter().zip(seen).map(new).collect()).to_vec()
            }
        }
    }

    pub fn settle(&mut self, users: usize) {
        match self {
            // Setting bits is quicker than sorting, for all but the shortest lists.
            Self::List(list) if list.len() * 512 > users => {
                let user = list[0];
                self.grow_and_insert(user, users);
                *self = Self::List(self.to_vec());
            }
            Self::List(list) => {
                list.sort_unstable();
                list.dedup();
            }
            Self::Bits(_) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::List(list) if list.is_empty())
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::List(list) => list.len() as u64,
            Self::Bits(words) => words.iter().map(|word| u64::from(word.count_ones())).sum(),
        }
    }

    pub fn to_vec(&self) -> Vec<u32> {
        match self {
            Self::List(list) => list.clone(),
            Self::Bits(_) => {
                let mut list = Vec::with_capacity(self.len() as usize);
                self.for_each(|user| list.push(user));
                list
            }
        }
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(u32)) {
        match self {
            Self::List(list) => list.iter().copied().for_each(visit),
            Self::Bits(words) => {
                for (index, mut word) in (0_u32..).zip(words.iter().copied()) {
                    while word != 0 {
                        visit(index * 64 + word.trailing_zeros());
                        word &= word - 1;
                    }
                }
            }
        }
    }
}

/// A subject's set among those of a period, which are listed only as far as they are used.
#[inline]
pub fn of_subject(sets: &mut Vec<Members>, subject: usize) -> &mut Members {
    if subject >= sets.len() {
        sets.resize_with(subject + 1, Members::default);
    }
    &mut sets[subject]
}

/// Sets a bit, and says whether it was clear.
#[inline]
pub fn set_bit(words: &mut [u64], position: u32) -> bool {
    let (word, bit) = (&mut words[position as usize / 64], 1 << (position % 64));
    std::mem::replace(word, *word | bit) & bit == 0
}
