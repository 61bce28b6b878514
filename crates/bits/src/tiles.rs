//! Operations on whole sets, one tile of ids at a time.

use cohortkit_core::exact::{SetOperation, Step};

use crate::{Bits, Level, Line, combine_into, count, count_combined};

/// The members of a set that lie in one range of `LINES * 512` ids.
pub trait Tile<const LINES: usize> {
    /// Its bits, if it keeps its members in that form.
    fn bits(&self) -> Option<&Bits<LINES>>;

    /// Sets its members' bits in words that cover its [`used_lines`](Self::used_lines), and leaves
    /// the other bits as they are.
    fn write_bits(&self, words: &mut [u64]);

    /// A number of lines past which it has no member.
    fn used_lines(&self) -> usize;
}

/// Applies an operation to two lists of tiles that ascend by `key`. `combine` applies it to a pair
/// with one key, and says whether any member is left.
pub fn combine_tiles<T: Clone, K: Ord>(
    operation: SetOperation,
    tiles: &mut Vec<T>,
    others: &[T],
    key: impl Fn(&T) -> K,
    mut combine: impl FnMut(&mut T, &T) -> bool,
) {
    let mut added = Vec::new();
    let mut others = others;
    tiles.retain_mut(|tile| {
        if others.first().is_some_and(|other| key(other) < key(tile)) {
            let (lower, rest) = others.split_at(others.partition_point(|it| key(it) < key(tile)));
            if operation.keeps_second() {
                added.extend_from_slice(lower);
            }
            others = rest;
        }
        match others.split_first() {
            Some((other, rest)) if key(other) == key(tile) => {
                others = rest;
                combine(tile, other)
            }
            _ => operation.keeps_first(),
        }
    });
    if !added.is_empty() {
        tiles.append(&mut added);
        // A stable sort merges two ascending lists in one pass.
        tiles.sort_by_key(key);
    }
    if operation.keeps_second() {
        tiles.extend_from_slice(others);
    }
}

/// Counts the combined sets of a query. `tiles_of` gives a stored set's tiles, ascending by key.
///
/// Every step is taken on one tile before any is taken on the next. So each stored tile is read
/// from memory once, what is made of it stays in the cache, and no whole set is ever built.
pub fn count_steps<'a, const LINES: usize, C, T: Tile<LINES> + 'a, I>(
    steps: &[Step<'a, C>],
    tiles_of: impl Fn(&'a C) -> I,
) -> Vec<u64>
where
    I: Iterator<Item = (u64, &'a T)>,
{
    let mut pass = Pass::new(steps);
    let mut inputs = Vec::with_capacity(steps.len());
    for (position, step) in steps.iter().enumerate() {
        if let Step::Stored(set) = step
            && pass.last_use[position].is_some()
        {
            inputs.push((position, tiles_of(set).peekable()));
        }
    }
    while let Some(key) = inputs.iter_mut().filter_map(|(_, tiles)| Some(tiles.peek()?.0)).min() {
        pass.lines = 0;
        for (position, tiles) in &mut inputs {
            if let Some((_, tile)) = tiles.next_if(|tile| tile.0 == key) {
                if pass.lines < LINES {
                    pass.lines = pass.lines.max(tile.used_lines());
                }
                pass.values[*position] = tile.bits().map_or(Value::Packed(tile), Value::Stored);
            }
        }
        for (position, step) in steps.iter().enumerate() {
            if let Step::Combined { operation, operands, is_counted } = *step {
                pass.take_step(position, operation, operands, is_counted);
            }
        }
    }
    pass.counts
}

/// A step's members in the current tile.
enum Value<'a, const LINES: usize, T> {
    Empty,
    /// A stored tile that is not plain bits. It is written out when it is first used.
    Packed(&'a T),
    Stored(&'a Bits<LINES>),
    Computed(Box<Bits<LINES>>),
}

impl<const LINES: usize, T> Value<'_, LINES, T> {
    /// The first lines of a value that is not packed.
    fn lines(&self, lines: usize) -> &[Line] {
        match self {
            Self::Stored(bits) => &bits.0[..lines],
            Self::Computed(bits) => &bits.0[..lines],
            Self::Empty | Self::Packed(_) => &const { &Bits::<LINES>::EMPTY }.0[..lines],
        }
    }
}

/// The working state of [`count_steps`]. Between tiles every value is empty.
struct Pass<'a, const LINES: usize, T> {
    level: Level,
    /// For each step, the last step that has it as an operand.
    last_use: Vec<Option<usize>>,
    values: Vec<Value<'a, LINES, T>>,
    /// Buffers that no value holds. The last was freed last, so it is likeliest to be in the cache.
    spare: Vec<Box<Bits<LINES>>>,
    /// The lines of the current tile in which any stored set has a member.
    lines: usize,
    counts: Vec<u64>,
}

impl<const LINES: usize, T: Tile<LINES>> Pass<'_, LINES, T> {
    fn new<C>(steps: &[Step<C>]) -> Self {
        let mut last_use = vec![None; steps.len()];
        for (position, step) in steps.iter().enumerate() {
            if let Step::Combined { operands, .. } = step {
                operands.iter().for_each(|&operand| last_use[operand] = Some(position));
            }
        }
        Self {
            level: Level::new(),
            last_use,
            values: steps.iter().map(|_| Value::Empty).collect(),
            spare: Vec::new(),
            lines: 0,
            counts: vec![0; steps.len()],
        }
    }

    fn take_step(
        &mut self,
        position: usize,
        operation: SetOperation,
        operands: [usize; 2],
        is_counted: bool,
    ) {
        let is_empty = match operands.map(|operand| matches!(self.values[operand], Value::Empty)) {
            [true, true] => true,
            [true, false] => !operation.keeps_second(),
            [false, true] => !operation.keeps_first(),
            [false, false] => false,
        };
        if !is_empty {
            operands.into_iter().for_each(|operand| self.unpack(operand));
            let buffer = self.last_use[position].map(|_| self.buffer());
            let a = self.values[operands[0]].lines(self.lines);
            let b = self.values[operands[1]].lines(self.lines);
            if let Some(mut buffer) = buffer {
                combine_into(self.level, operation, a, b, &mut buffer.0[..self.lines]);
                if is_counted {
                    self.counts[position] += u64::from(count(self.level, &buffer.0[..self.lines]));
                }
                self.values[position] = Value::Computed(buffer);
            } else if is_counted {
                self.counts[position] += u64::from(count_combined(self.level, operation, a, b));
            }
        }
        for operand in operands {
            if self.last_use[operand] == Some(position)
                && let Value::Computed(buffer) =
                    std::mem::replace(&mut self.values[operand], Value::Empty)
            {
                self.spare.push(buffer);
            }
        }
    }

    fn unpack(&mut self, position: usize) {
        if let Value::Packed(tile) = self.values[position] {
            let mut buffer = self.buffer();
            let words = buffer.0[..self.lines].as_flattened_mut();
            words.fill(0);
            tile.write_bits(words);
            self.values[position] = Value::Computed(buffer);
        }
    }

    fn buffer(&mut self) -> Box<Bits<LINES>> {
        self.spare.pop().unwrap_or_else(|| Box::new(Bits::EMPTY))
    }
}
