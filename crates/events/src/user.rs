//! Reads a field as a user's id.

use cohortkit_core::Id;

use crate::{error::excerpt, value::Value};

/// The id in a field, or `None` if the row has no user. Text may be written out to `scratch`.
#[inline(always)]
pub fn read<'a>(value: Value<'a>, scratch: &'a mut Vec<u8>) -> Result<Option<Id<'a>>, String> {
    if let Some(id) = typed(value) {
        return Ok(Some(id));
    }
    let text = value.text(scratch)?;
    Id::read(text).map_err(|doubt| format!("the id \"{}\" {doubt}", excerpt(text.trim_ascii())))
}

/// The id that a value is by its type alone.
#[inline(always)]
pub fn typed(value: Value) -> Option<Id<'static>> {
    match value {
        Value::Integer(integer) => u64::try_from(integer).ok().map(Id::Integer),
        Value::Uuid(uuid) => Some(Id::Uuid(uuid)).filter(|id| !id.is_null()),
        _ => None,
    }
}

/// Whether text is a marker of a missing id.
pub fn is_null(text: &[u8]) -> bool {
    Id::parse(text).is_null()
}
