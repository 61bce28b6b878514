//! Settles from a whole column whether 01/06/26 has its day, its month or its year first.

use cohortkit_core::Time;

use crate::{Error, Place, error::excerpt, rows::Rows};

/// What a date is if its day, its month or its year comes first.
pub type Readings = [Option<Time>; 3];

const NAMES: [&str; 3] = ["day", "month", "year"];

/// A bit for each position in [`Readings`].
type Mask = u8;
const ALL: Mask = 0b111;

fn within<T>(mask: Mask, each: [T; 3]) -> impl Iterator<Item = T> {
    (0..).zip(each).filter(move |(order, _)| mask >> order & 1 == 1).map(|(_, item)| item)
}

/// The dates in a stretch of rows whose reading depends on the order.
#[derive(Default)]
pub struct Dates {
    /// Those with several readings, by row.
    open: Vec<(usize, Readings)>,
    /// The text of the first of those.
    example: String,
    ruled_out: Mask,
    /// Each date that ruled out a further order: its row, the orders it allows and its text.
    evidence: Vec<(usize, Mask, String)>,
}

impl Dates {
    pub fn push(&mut self, row: usize, readings: Readings, text: &[u8]) {
        let allowed = readings.iter().rfold(0, |mask, time| mask << 1 | Mask::from(time.is_some()));
        if ALL & !allowed & !self.ruled_out != 0 {
            self.ruled_out |= !allowed;
            self.evidence.push((row, allowed, excerpt(text)));
        }
        if agreed(allowed, readings).is_none() {
            if self.open.is_empty() {
                self.example = excerpt(text);
            }
            self.open.push((row, readings));
        }
    }

    pub fn clear(&mut self) {
        self.open.clear();
        self.evidence.clear();
        self.ruled_out = 0;
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.open[..])
    }
}

/// The reading, if these orders all give the same one.
fn agreed(mask: Mask, readings: Readings) -> Option<Time> {
    let mut times = within(mask, readings).flatten();
    times.next().filter(|&first| times.all(|time| time == first))
}

/// The orders that every date so far allows.
pub struct Orders {
    possible: Mask,
    /// The last date that ruled one out.
    witness: Option<(String, Place)>,
}

impl Default for Orders {
    fn default() -> Self {
        Self { possible: ALL, witness: None }
    }
}

impl Orders {
    pub fn is_settled(&self) -> bool {
        self.possible.count_ones() == 1
    }

    /// Fails if no order is left.
    pub fn learn(&mut self, rows: &Rows) -> Result<(), Error> {
        for (row, allowed, text) in &rows.dates.evidence {
            let (left, place) = (self.possible & allowed, rows.place_of_time(*row));
            match &self.witness {
                Some((other, other_place)) if left == 0 => {
                    let problem = format!(
                        "\"{text}\" has the {} first, but \"{other}\" ({other_place}) has the {} \
                         first: say which is right with {}",
                        describe(*allowed),
                        describe(self.possible),
                        flags(allowed | self.possible, text),
                    );
                    return Err(Error::unsound(place, problem));
                }
                _ if left == self.possible => {}
                _ => (self.possible, self.witness) = (left, Some((text.clone(), place))),
            }
        }
        Ok(())
    }

    /// Gives the rows their final times, if what is known is enough.
    pub fn apply(&self, rows: &mut Rows) -> bool {
        for &(row, readings) in &rows.dates.open {
            let Some(time) = agreed(self.possible, readings) else { return false };
            rows.batch.times[row] = time;
        }
        if !rows.dates.open.is_empty() {
            rows.dates.clear();
            rows.settle_times();
        }
        true
    }

    /// The error for rows that [`apply`](Self::apply) has refused.
    pub fn unsettled(&self, rows: &Rows, reason: &str) -> Error {
        let Dates { open, example, .. } = &rows.dates;
        let (orders, flags) = (describe(self.possible), flags(self.possible, example));
        let problem = format!(
            "dates such as \"{example}\" could have the {orders} first, and {reason}: \
             say which with {flags}"
        );
        Error::unsound(rows.place_of_time(open.first().map_or(0, |&(row, _)| row)), problem)
    }
}

fn describe(mask: Mask) -> String {
    Vec::from_iter(within(mask, NAMES)).join(" or the ")
}

/// The flag that reads dates like `example` in each of these orders.
fn flags(mask: Mask, example: &str) -> String {
    let (date, clock) = example.split_once([' ', 'T']).unwrap_or((example, ""));
    let mark = date.matches(['/', '.', '-']).next().unwrap_or("/");
    let has_century = date.split(|c: char| !c.is_ascii_digit()).any(|part| part.len() == 4);
    let year = if has_century { "%Y" } else { "%y" };
    let clock = match (clock.matches(':').count(), clock.ends_with(['M', 'm'])) {
        (0, _) => "",
        (1, false) => " %H:%M",
        (1, true) => " %I:%M %p",
        (_, false) => " %H:%M:%S",
        (_, true) => " %I:%M:%S %p",
    };
    let orders = [["%d", "%m", year], ["%m", "%d", year], [year, "%m", "%d"]];
    let formats = within(mask, orders).map(|parts| format!("'{}{clock}'", parts.join(mark)));
    format!("--time-format {}", Vec::from_iter(formats).join(" or "))
}
