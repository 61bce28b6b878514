//! The members of a set that share all but their lowest 16 bits.

use std::{borrow::Cow, ops::RangeInclusive};

use cohortkit_bits::{Level, Tile, count, first_one, last_one, list, set_range};

/// The cache lines that a container's plain bits take.
pub const LINES: usize = 128;

/// The ids that a container spans.
pub const IDS: usize = LINES * 512;

/// The most members that are kept as an array. Past this, plain bits are smaller.
pub const ARRAY_LIMIT: usize = 4096;

pub type Bits = cohortkit_bits::Bits<LINES>;

/// Consecutive members.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    pub first: u16,
    pub last: u16,
}

impl Run {
    #[inline]
    pub fn positions(self) -> RangeInclusive<usize> {
        self.first.into()..=self.last.into()
    }

    #[inline]
    pub fn len(self) -> u32 {
        u32::from(self.last - self.first) + 1
    }
}

/// The three forms of the Roaring format. Between operations, a container that is not runs is an
/// array exactly if it has at most [`ARRAY_LIMIT`] members, as the portable format requires.
#[derive(Clone)]
pub enum Form {
    /// Strictly ascending.
    Array(Vec<u16>),
    Bits(Box<Bits>),
    /// Ascending, with a gap after each. Changing a member turns them into one of the other forms.
    Runs(Box<[Run]>),
}

#[derive(Clone)]
pub struct Container {
    /// Bits 16 to 31 of its members.
    pub key: u16,
    pub len: u32,
    pub form: Form,
}

#[inline(always)]
pub fn has_bit(bits: &Bits, low: u16) -> bool {
    bits.words()[usize::from(low / 64)] >> (low % 64) & 1 == 1
}

/// Sets a bit, and says whether it was clear.
#[inline(always)]
pub fn set_bit(bits: &mut Bits, low: u16) -> bool {
    let word = &mut bits.words_mut()[usize::from(low / 64)];
    let bit = 1 << (low % 64);
    let was_clear = *word & bit == 0;
    *word |= bit;
    was_clear
}

impl Container {
    pub fn new(key: u16) -> Self {
        Self::of_array(key, Vec::new())
    }

    pub fn of_array(key: u16, array: Vec<u16>) -> Self {
        Self { key, len: array.len() as u32, form: Form::Array(array) }
    }

    pub fn of_runs(key: u16, runs: Box<[Run]>) -> Self {
        Self { key, len: runs.iter().map(|run| run.len()).sum(), form: Form::Runs(runs) }
    }

    /// From at most a container's words. Those that are left out are zero.
    pub fn of_words(key: u16, words: &[u64]) -> Self {
        let mut container = Self::new(key);
        container.make_bits().words_mut()[..words.len()].copy_from_slice(words);
        container.recount();
        container
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len as usize == IDS
    }

    #[inline]
    pub fn contains(&self, low: u16) -> bool {
        match &self.form {
            Form::Array(array) => array.binary_search(&low).is_ok(),
            Form::Bits(bits) => has_bit(bits, low),
            Form::Runs(runs) => {
                let run = runs.get(runs.partition_point(|run| run.last < low));
                run.is_some_and(|run| run.first <= low)
            }
        }
    }

    /// Adds a member, and says whether it was new.
    #[inline]
    pub fn insert(&mut self, low: u16) -> bool {
        let is_new = match &mut self.form {
            Form::Bits(bits) => set_bit(bits, low),
            Form::Array(array) if array.len() < ARRAY_LIMIT => {
                let position = array.binary_search(&low).err();
                position.map(|position| array.insert(position, low)).is_some()
            }
            _ => return self.insert_by_changing_form(low),
        };
        self.len += u32::from(is_new);
        is_new
    }

    #[cold]
    fn insert_by_changing_form(&mut self, low: u16) -> bool {
        let is_new = !self.contains(low);
        if is_new {
            set_bit(self.make_bits(), low);
            self.set_len(self.len + 1);
        }
        is_new
    }

    /// Adds members in any order, and may reorder them.
    pub fn insert_many(&mut self, lows: &mut [u16]) {
        /// Sorting and placing this many costs about as much as a trip through plain bits.
        const MOST_SORTED: usize = 200;
        match &mut self.form {
            Form::Array(array)
                if lows.len() <= MOST_SORTED && array.len() + lows.len() <= ARRAY_LIMIT =>
            {
                lows.sort_unstable();
                insert_sorted(array, lows);
                self.len = array.len() as u32;
            }
            _ => {
                let bits = self.make_bits();
                let added: u32 = lows.iter().map(|&low| u32::from(set_bit(bits, low))).sum();
                self.set_len(self.len + added);
            }
        }
    }

    /// Takes a member out, and says whether it was there.
    pub fn remove(&mut self, low: u16) -> bool {
        if !self.contains(low) {
            return false;
        }
        if let Form::Array(array) = &mut self.form {
            array.remove(array.partition_point(|&member| member < low));
        } else {
            self.make_bits().words_mut()[usize::from(low / 64)] &= !(1 << (low % 64));
        }
        self.set_len(self.len - 1);
        true
    }

    pub fn min(&self) -> Option<u16> {
        match &self.form {
            Form::Array(array) => array.first().copied(),
            Form::Bits(bits) => first_one(bits.words()).map(|low| low as u16),
            Form::Runs(runs) => runs.first().map(|run| run.first),
        }
    }

    pub fn max(&self) -> Option<u16> {
        match &self.form {
            Form::Array(array) => array.last().copied(),
            Form::Bits(bits) => last_one(bits.words()).map(|low| low as u16),
            Form::Runs(runs) => runs.last().map(|run| run.last),
        }
    }

    /// The members, ascending. Unless they are an array already, they are listed in `buffer`.
    pub fn members<'a>(&'a self, buffer: &'a mut Vec<u16>) -> &'a [u16] {
        match &self.form {
            Form::Array(array) => return array,
            Form::Bits(bits) => list(Level::new(), bits.words(), self.len as usize, buffer),
            Form::Runs(runs) => {
                buffer.clear();
                buffer.reserve(self.len as usize);
                runs.iter().for_each(|run| buffer.extend(run.first..=run.last));
            }
        }
        buffer
    }

    pub fn to_array(&self) -> Vec<u16> {
        if let Form::Array(array) = &self.form {
            return array.clone();
        }
        let mut array = Vec::new();
        self.members(&mut array);
        array
    }

    /// The members as plain bits, which are made only if it has another form.
    pub fn to_bits(&self) -> Cow<'_, Box<Bits>> {
        match &self.form {
            Form::Bits(bits) => Cow::Borrowed(bits),
            _ => {
                let mut bits = Box::new(Bits::EMPTY);
                self.write_bits(bits.words_mut());
                Cow::Owned(bits)
            }
        }
    }

    /// Takes the form of plain bits. After changing them, the caller must call
    /// [`set_len`](Self::set_len) or [`recount`](Self::recount).
    #[inline]
    pub fn make_bits(&mut self) -> &mut Bits {
        if !matches!(self.form, Form::Bits(_)) {
            self.form = Form::Bits(self.to_bits().into_owned());
        }
        match &mut self.form {
            Form::Bits(bits) => bits,
            _ => unreachable!("it has just been made bits"),
        }
    }

    /// Records the number of members, and turns bits into an array if they are that few.
    pub fn set_len(&mut self, len: u32) {
        self.len = len;
        if len as usize <= ARRAY_LIMIT && matches!(self.form, Form::Bits(_)) {
            self.form = Form::Array(self.to_array());
        }
    }

    /// Counts the members again, if they are plain bits.
    pub fn recount(&mut self) {
        if let Form::Bits(bits) = &self.form {
            self.set_len(count(Level::new(), &bits.0));
        }
    }

    /// Takes the form that is smallest in the portable format, and frees spare capacity.
    pub fn compact(&mut self) {
        let as_runs = 2 + size_of::<Run>() * self.count_runs();
        let otherwise = (2 * self.len as usize).min(size_of::<Bits>());
        match &mut self.form {
            Form::Runs(_) if as_runs <= otherwise => {}
            Form::Runs(_) => {
                self.make_bits();
                self.set_len(self.len);
            }
            _ if as_runs < otherwise => self.form = Form::Runs(self.to_runs()),
            _ => {}
        }
        if let Form::Array(array) = &mut self.form {
            array.shrink_to_fit();
        }
    }

    fn count_runs(&self) -> usize {
        match &self.form {
            Form::Array(array) => {
                let pairs = array.iter().zip(array.iter().skip(1));
                let joined: u16 = pairs.map(|(a, b)| u16::from(b.wrapping_sub(*a) == 1)).sum();
                array.len() - usize::from(joined)
            }
            Form::Bits(bits) => (count(Level::new(), &edges(bits).0) as usize).div_ceil(2),
            Form::Runs(runs) => runs.len(),
        }
    }

    fn to_runs(&self) -> Box<[Run]> {
        let edges = edges(&self.to_bits());
        let mut positions = Vec::new();
        let level = Level::new();
        list(level, edges.words(), count(level, &edges.0) as usize, &mut positions);
        // A run that reaches the container's end has no edge after it.
        let last = |edges: &[u16]| edges.get(1).map_or(u16::MAX, |after| after - 1);
        positions.chunks(2).map(|edges| Run { first: edges[0], last: last(edges) }).collect()
    }

    /// The heap bytes that it holds.
    pub fn bytes(&self) -> usize {
        match &self.form {
            Form::Array(array) => array.capacity() * size_of::<u16>(),
            Form::Bits(_) => size_of::<Bits>(),
            Form::Runs(runs) => size_of_val(&runs[..]),
        }
    }
}

impl Tile<LINES> for Container {
    #[inline]
    fn bits(&self) -> Option<&Bits> {
        if let Form::Bits(bits) = &self.form { Some(bits) } else { None }
    }

    fn write_bits(&self, words: &mut [u64]) {
        match &self.form {
            Form::Array(array) => write_array(array, words),
            Form::Bits(bits) => {
                words.iter_mut().zip(bits.words()).for_each(|(to, from)| *to |= from)
            }
            Form::Runs(runs) => runs.iter().for_each(|run| set_range(words, run.positions())),
        }
    }

    #[inline]
    fn used_lines(&self) -> usize {
        match self.form {
            Form::Bits(_) => LINES,
            _ => self.max().map_or(0, |max| usize::from(max / 512) + 1),
        }
    }
}

/// Sets the bits of an array's members.
fn write_array(array: &[u16], words: &mut [u64]) {
    // Neighbours often share a word, and each would wait for the last one's store. Members from
    // four distant parts of the array do not wait for each other.
    let (quarters, rest) = array.split_at(array.len() / 4 * 4);
    let (front, back) = quarters.split_at(quarters.len() / 2);
    let (first, second) = front.split_at(front.len() / 2);
    let (third, fourth) = back.split_at(back.len() / 2);
    let mut set = |low: &u16| words[usize::from(low / 64)] |= 1 << (low % 64);
    for (((first, second), third), fourth) in first.iter().zip(second).zip(third).zip(fourth) {
        [first, second, third, fourth].into_iter().for_each(&mut set);
    }
    rest.iter().for_each(set);
}

/// The bits that differ from the one below: where each run begins, and just past where it ends.
fn edges(bits: &Bits) -> Bits {
    let words = bits.words();
    let mut edges = Bits::EMPTY;
    edges.words_mut()[0] = words[0] ^ words[0] << 1;
    for ((edge, word), below) in edges.words_mut()[1..].iter_mut().zip(&words[1..]).zip(words) {
        *edge = word ^ (word << 1 | below >> 63);
    }
    edges
}

/// Adds ascending values, which may repeat, to a strictly ascending array. Each of the array's own
/// values is moved at most once.
fn insert_sorted(array: &mut Vec<u16>, values: &[u16]) {
    if let [value] = *values {
        if let Err(position) = array.binary_search(&value) {
            array.insert(position, value);
        }
        return;
    }
    let placed = |equal: &[u16]| Some((array.binary_search(&equal[0]).err()?, equal[0]));
    let mut new = Vec::with_capacity(values.len());
    new.extend(values.chunk_by(|a, b| a == b).filter_map(placed));
    let mut end = array.len();
    array.resize(end + new.len(), 0);
    for (lower, &(position, value)) in new.iter().enumerate().rev() {
        array.copy_within(position..end, position + lower + 1);
        array[position + lower] = value;
        end = position;
    }
}
