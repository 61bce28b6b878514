use crate::layouts::SLICE;

/// The parts that users are dealt among, to spread them over a cluster and keep each key small.
pub const PARTS: u64 = 16;

/// A batch dealt into hands, each of one part and small enough for one command.
pub struct Deal([Vec<usize>; PARTS as usize]);

impl Deal {
    /// By the remainder of a number for each item.
    pub fn new(numbers: impl Iterator<Item = u64>) -> Self {
        let mut parts = <[Vec<usize>; _]>::default();
        numbers.enumerate().for_each(|(at, number)| parts[(number % PARTS) as usize].push(at));
        Self(parts)
    }

    /// Each hand's part, and its items' positions.
    pub fn hands(&self) -> impl Iterator<Item = (u64, &[usize])> {
        (0..).zip(&self.0).flat_map(|(part, all)| all.chunks(SLICE).map(move |hand| (part, hand)))
    }

    /// Puts answers that come hand by hand in the batch's order.
    pub fn gather<T: Default + Clone>(&self, answers: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut gathered = vec![T::default(); self.0.iter().map(Vec::len).sum()];
        self.0.iter().flatten().zip(answers).for_each(|(&at, answer)| gathered[at] = answer);
        gathered
    }
}
