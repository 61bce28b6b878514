use cohortkit_core::{Answer, Capabilities, Cohort, Query, Result};
use cohortkit_durable::{Layout, Name, Partition, Target, Window, Write};
use cohortkit_hll::Hll;

use crate::{Redis, counting};

const REGISTERS: usize = 1 << 14;

/// More ids than this are sent as registers. By then Redis would have left its sparse form.
const FEW: usize = 2000;

/// A set is one native key, which `PFCOUNT` reads. Its elements are the ids in decimal.
pub struct HyperLogLogs(pub Redis);

impl Layout for HyperLogLogs {
    fn capabilities(&self) -> Capabilities {
        Hll::CAPABILITIES
    }

    fn partition(&self) -> Partition {
        Partition::Hashed(1)
    }

    fn add(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let command = |&(target, ids): &Write| match ids.len() {
            ..=FEW => self.0.guarded(target, 0, "PFADD").arg(ids).writing(REGISTERS),
            _ => self.0.merge_string(target, &dense(ids), "PFMERGE"),
        };
        let replies = self.0.query::<Option<()>>(writes.iter().map(command))?;
        Ok(replies.iter().map(Option::is_some).collect())
    }

    fn merge(&self, merges: &[(Target, Name)]) -> Result<Vec<bool>> {
        self.0.merge(merges, "PFMERGE")
    }

    fn answer(&self, query: &Query, window: &Window) -> Result<Answer> {
        if let Some(answer) = counting::by_unions(&self.0, query, window)? {
            return Ok(answer);
        }
        let sketches = self
            .0
            .read(window.chunks(), 64, |string| Hll::from_registers(registers(&string)?).ok())?;
        window.evaluate(query, sketches, |mut chunks| {
            Ok(chunks.pop().map(|chunk| chunk.1).unwrap_or_default())
        })
    }
}

/// The dense form that `PFADD` of these ids would leave, with its cached count marked stale.
fn dense(ids: &[u64]) -> Vec<u8> {
    let (mut registers, mut digits) = (vec![0; REGISTERS], itoa::Buffer::new());
    for &id in ids {
        let hash = murmur2::murmur64a(digits.format(id).as_bytes(), 0xadc8_3b19);
        let register = &mut registers[hash as usize % REGISTERS];
        *register = ((hash >> 14 | 1 << 50).trailing_zeros() + 1).max(*register);
    }
    let packed = registers.as_chunks().0.iter().flat_map(|[a, b, c, d]| {
        (a | b << 6 | c << 12 | d << 18).to_le_bytes().into_iter().take(3)
    });
    b"HYLL".iter().copied().chain([0; 11]).chain([0x80]).chain(packed).collect()
}

/// Unpacks Redis's dense form, six bits to a register, or its sparse one, of runs.
fn registers(string: &[u8]) -> Option<Vec<u8>> {
    let (header, mut body) = string.split_first_chunk::<16>()?;
    let mut registers = Vec::with_capacity(REGISTERS);
    match header {
        [b'H', b'Y', b'L', b'L', 0, ..] => {
            registers.extend(body.as_chunks().0.iter().flat_map(|&[a, b, c]| {
                [0, 6, 12, 18].map(|shift| (u32::from_le_bytes([a, b, c, 0]) >> shift & 63) as u8)
            }))
        }
        [b'H', b'Y', b'L', b'L', 1, ..] => {
            while let Some(&code) = body.split_off_first().filter(|_| registers.len() < REGISTERS) {
                let (rank, run) = match code >> 6 {
                    0 => (0, usize::from(code)),
                    1 => (0, usize::from(code & 63) << 8 | usize::from(*body.split_off_first()?)),
                    _ => ((code >> 2 & 31) + 1, usize::from(code & 3)),
                };
                registers.resize(registers.len() + run + 1, rank);
            }
        }
        _ => {}
    }
    (registers.len() == REGISTERS).then_some(registers)
}
