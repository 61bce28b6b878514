//! The bytes of one node of the dictionary: a state, then entries in ascending order of their ids.

use cohortkit_core::{Id, Result};

use crate::{Name, Space, space::seal};

/// A node's first byte.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// A bucket that takes changes.
    Open = 0,
    /// A full bucket, whose entries are being copied to its children.
    Frozen = 1,
    /// An empty marker, whose entries are in its children.
    Split = 2,
}

/// An id's first byte. Up to 8 it is the length of an integer, and from `TEXT` that of a text.
const UUID: u8 = 9;
const LONG_TEXT: u8 = 10;
const TEXT: u8 = 11;

/// An encoded id, and its index.
pub type Entry<'a> = (&'a [u8], u32);

pub fn write(state: State, entries: &[Entry]) -> Vec<u8> {
    let length: usize = entries.iter().map(|(id, _)| id.len() + 4).sum();
    let mut bytes = Vec::with_capacity(length + 9);
    bytes.push(state as u8);
    for (id, index) in entries {
        bytes.extend_from_slice(id);
        bytes.extend(index.to_le_bytes());
    }
    seal(bytes)
}

pub fn read<'a>(space: &dyn Space, name: Name, value: &'a [u8]) -> Result<(State, Vec<Entry<'a>>)> {
    let mut rest = space.unseal(name, value)?;
    let mut parse = || {
        let states = [State::Open, State::Frozen, State::Split];
        let state = *states.get(usize::from(*rest.split_off_first()?))?;
        let mut entries = Vec::with_capacity(rest.len() / 16);
        while !rest.is_empty() {
            entries.push(take_entry(&mut rest)?);
        }
        Some((state, entries))
    };
    parse().ok_or_else(|| space.error("the id dictionary is damaged"))
}

/// The index of an encoded id, in a value that has been [read] before.
pub fn find(value: &[u8], id: &[u8]) -> Option<u32> {
    let mut rest = value.get(1..value.len().checked_sub(8)?)?;
    let mut entries = std::iter::from_fn(|| take_entry(&mut rest));
    // Most entries differ in their last byte, which spares a call to compare the rest.
    entries.find(|(other, _)| other.last() == id.last() && *other == id).map(|(_, index)| index)
}

#[inline]
fn take_entry<'a>(bytes: &mut &'a [u8]) -> Option<Entry<'a>> {
    let id = take_id(bytes)?;
    Some((id, u32::from_le_bytes(*bytes.split_off(..4)?.as_array()?)))
}

/// Each node's value. Fails if one is absent, since every node that is asked for has been written.
pub fn fetch(space: &dyn Space, names: &[Name]) -> Result<Vec<Vec<u8>>> {
    let values: Option<_> = space.get(names)?.into_iter().collect();
    values.ok_or_else(|| {
        space.error(
            "part of the id dictionary has been deleted or evicted, so users can no longer be \
             recognised: load the events into a new store",
        )
    })
}

pub fn encode(id: Id, out: &mut Vec<u8>) {
    let (tag, content): (u8, &[u8]) = match id {
        Id::Integer(integer) => {
            let length = 8 - integer.leading_zeros() as usize / 8;
            (length as u8, &integer.to_le_bytes()[..length])
        }
        Id::Uuid(uuid) => (UUID, &uuid.to_be_bytes()),
        Id::Text(text) => match u8::try_from(text.len() + usize::from(TEXT)) {
            Ok(tag) => (tag, text),
            Err(_) => (LONG_TEXT, &[&(text.len() as u64).to_le_bytes(), text].concat()),
        },
    };
    out.push(tag);
    out.extend_from_slice(content);
}

#[inline]
pub fn take_id<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *bytes.first()? {
        UUID => 16,
        LONG_TEXT => {
            usize::try_from(u64::from_le_bytes(*bytes[1..].first_chunk()?)).ok()?.checked_add(8)?
        }
        tag @ TEXT.. => (tag - TEXT).into(),
        tag => tag.into(),
    };
    bytes.split_off(..length.checked_add(1)?)
}

/// Reads what `take_id` took.
pub fn decode(id: &[u8]) -> Id<'_> {
    let append = |number: u128, &byte: &u8| number << 8 | u128::from(byte);
    match id[0] {
        UUID => Id::Uuid(id[1..].iter().fold(0, append)),
        LONG_TEXT => Id::Text(&id[9..]),
        TEXT.. => Id::Text(&id[1..]),
        _ => Id::Integer(id[1..].iter().rev().fold(0, append) as u64),
    }
}
