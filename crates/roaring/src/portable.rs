//! The portable 32-bit format (RoaringBitmap/RoaringFormatSpec). Integers are little-endian.
//!
//! | Field | Present |
//! | --- | --- |
//! | A cookie, and the number of containers | Always |
//! | A bit for each container, set if it is runs | If any is |
//! | Each container's key, and its members less one | Always |
//! | Each container's offset | Unless there are runs and fewer than four containers |
//! | The containers | Always |

use cohortkit_bits::{Level, count};
use cohortkit_core::{
    Error, Result,
    encoding::{Reader, ensure},
};

use crate::{
    container::{ARRAY_LIMIT, Bits, Container, Form, Run},
    part::Part,
};

const COOKIE_WITHOUT_RUNS: u32 = 12_346;
const COOKIE_WITH_RUNS: u32 = 12_347;

fn has_offsets(has_runs: bool, containers: usize) -> bool {
    !has_runs || containers >= 4
}

pub fn write(Part { containers }: &Part, out: &mut Vec<u8>) {
    let start = out.len();
    let is_runs = |container: &Container| matches!(container.form, Form::Runs(_));
    let has_runs = containers.iter().any(is_runs);
    let size = containers.len() as u32;
    if has_runs {
        out.extend((COOKIE_WITH_RUNS | (size - 1) << 16).to_le_bytes());
        let flags = |eight: &[Container]| {
            eight.iter().rev().fold(0, |flags, container| flags << 1 | u8::from(is_runs(container)))
        };
        out.extend(containers.chunks(8).map(flags));
    } else {
        out.extend(COOKIE_WITHOUT_RUNS.to_le_bytes());
        out.extend(size.to_le_bytes());
    }
    for container in containers {
        out.extend(container.key.to_le_bytes());
        out.extend(((container.len - 1) as u16).to_le_bytes());
    }
    let offsets = has_offsets(has_runs, containers.len()).then_some(out.len());
    if offsets.is_some() {
        out.resize(out.len() + 4 * containers.len(), 0);
    }
    for (index, container) in containers.iter().enumerate() {
        if let Some(offsets) = offsets {
            let offset = (out.len() - start) as u32;
            out[offsets + 4 * index..][..4].copy_from_slice(&offset.to_le_bytes());
        }
        write_container(container, out);
    }
}

fn write_container(container: &Container, out: &mut Vec<u8>) {
    match &container.form {
        Form::Array(array) => out.extend(array.iter().flat_map(|low| low.to_le_bytes())),
        Form::Bits(bits) => out.extend(bits.words().iter().flat_map(|word| word.to_le_bytes())),
        Form::Runs(runs) => {
            out.extend((runs.len() as u16).to_le_bytes());
            for run in runs {
                out.extend([run.first, run.last - run.first].map(u16::to_le_bytes).as_flattened());
            }
        }
    }
}

pub fn read(data: &mut Reader) -> Result<Part> {
    let cookie = read_u32(data)?;
    let has_runs = cookie & 0xffff == COOKIE_WITH_RUNS;
    ensure(has_runs || cookie == COOKIE_WITHOUT_RUNS, "it is not in Roaring's portable format")?;
    let size = if has_runs { (cookie >> 16) + 1 } else { read_u32(data)? };
    let run_flags = data.take(if has_runs { size.div_ceil(8) as usize } else { 0 })?;
    let headers = data.arrays::<4>(size.into())?;
    if has_offsets(has_runs, headers.len()) {
        data.arrays::<4>(size.into())?;
    }
    let mut containers = Vec::with_capacity(headers.len());
    for (index, &header) in headers.iter().enumerate() {
        let [key, len_less_one] = halves(header);
        let len = u32::from(len_less_one) + 1;
        let is_runs = run_flags.get(index / 8).is_some_and(|flags| flags >> (index % 8) & 1 == 1);
        let container = if is_runs {
            Container::of_runs(key, read_runs(data)?)
        } else if len as usize <= ARRAY_LIMIT {
            Container::of_array(key, read_array(data, len)?)
        } else {
            let bits = read_bits(data)?;
            Container { key, len: count(Level::new(), &bits.0), form: Form::Bits(bits) }
        };
        ensure(container.len == len, "a container has the wrong number of members")?;
        containers.push(container);
    }
    ensure(containers.is_sorted_by(|a, b| a.key < b.key), "the containers are out of order")?;
    Ok(Part { containers })
}

pub fn read_u32(data: &mut Reader) -> Result<u32> {
    Ok(u32::from_le_bytes(data.arrays(1)?[0]))
}

fn halves([a, b, c, d]: [u8; 4]) -> [u16; 2] {
    [[a, b], [c, d]].map(u16::from_le_bytes)
}

fn read_array(data: &mut Reader, len: u32) -> Result<Vec<u16>> {
    let array = Vec::from_iter(data.arrays(len.into())?.iter().copied().map(u16::from_le_bytes));
    // With no early exit, this is one pass of vector code.
    let is_ascending = array.iter().zip(&array[1..]).fold(true, |all, (a, b)| all & (a < b));
    ensure(is_ascending, "a container's members are out of order")?;
    Ok(array)
}

fn read_bits(data: &mut Reader) -> Result<Box<Bits>> {
    let (words, _) = data.take(size_of::<Bits>())?.as_chunks();
    let mut bits = Box::new(Bits::EMPTY);
    for (word, &bytes) in bits.words_mut().iter_mut().zip(words) {
        *word = u64::from_le_bytes(bytes);
    }
    Ok(bits)
}

fn read_runs(data: &mut Reader) -> Result<Box<[Run]>> {
    let count = u16::from_le_bytes(data.arrays(1)?[0]);
    let mut runs = Vec::with_capacity(count.into());
    for &run in data.arrays(count.into())? {
        let [first, more] = halves(run);
        let last = first.checked_add(more);
        runs.push(Run { first, last: last.ok_or_else(|| Error::corrupt("a run is too long"))? });
    }
    let are_apart = runs.is_sorted_by(|a, b| u32::from(a.last) + 1 < u32::from(b.first));
    ensure(are_apart, "a container's runs touch or are out of order")?;
    Ok(runs.into())
}
