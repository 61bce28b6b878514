//! Parquet's encoding of levels and dictionary positions: runs of numbers that are either all the
//! same, or packed into as many bits as each needs.

use std::iter::repeat_n;

use bytes::Bytes;

#[derive(Default)]
pub struct Runs {
    bytes: Bytes,
    /// The bits in a number.
    width: usize,
    /// The byte at which the next run begins.
    next: usize,
    /// The numbers that the current run still has.
    left: usize,
    /// The bit at which the next of them begins, and how far apart they are: 0 for a repeat.
    bit: usize,
    step: usize,
}

impl Runs {
    pub fn new(bytes: Bytes, width: u8) -> Option<Self> {
        (width <= 32).then(|| Self { bytes, width: width.into(), ..Self::default() })
    }

    /// Replaces `numbers` with the next `count`, if there are that many.
    pub fn read(&mut self, count: usize, numbers: &mut Vec<u32>) -> Option<()> {
        numbers.clear();
        while numbers.len() < count {
            if self.left == 0 {
                self.begin_run()?;
            }
            let taken = self.left.min(count - numbers.len());
            match self.step {
                0 => numbers.extend(repeat_n(self.number(self.bit), taken)),
                step => numbers.extend((0..taken).map(|n| self.number(self.bit + n * step))),
            }
            self.left -= taken;
            self.bit += taken * self.step;
        }
        Some(())
    }

    fn begin_run(&mut self) -> Option<()> {
        let rest = self.bytes.get(self.next..)?;
        let (header, rest) = rest.split_at(1 + rest.iter().take(5).position(|&byte| byte < 128)?);
        let start = self.next + header.len();
        let header = header.iter().rfold(0, |sum, &byte| sum << 7 | usize::from(byte & 127));
        let bytes = if header % 2 == 0 {
            (self.left, self.step) = (header / 2, 0);
            Some(self.width.div_ceil(8)).filter(|&bytes| bytes <= rest.len())?
        } else {
            // Some writers leave out the padding of the last group of eight.
            let room = (rest.len() * 8).checked_div(self.width).unwrap_or(usize::MAX);
            (self.left, self.step) = ((header / 2).saturating_mul(8).min(room), self.width);
            (self.left * self.width).div_ceil(8)
        };
        (self.bit, self.next) = (start * 8, start + bytes);
        Some(())
    }

    #[inline(always)]
    fn number(&self, bit: usize) -> u32 {
        let bytes = &self.bytes[bit / 8..];
        let word = match bytes.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        (word >> (bit % 8) & ((1 << self.width) - 1)) as u32
    }
}
