use super::Id;

/// A user's id as a program has it: an integer of any type, text, or with the `uuid` feature, a
/// UUID. It stands for the same user as its text would in a log.
///
/// ```
/// use cohortkit_core::UserId;
///
/// assert_eq!(UserId::from(7_u8).id(), UserId::from("7").id());
/// assert_eq!(UserId::from(-7_i64).id(), UserId::from(String::from("-7")).id());
/// ```
#[derive(Debug, Clone)]
pub struct UserId<'a>(Spelling<'a>);

#[derive(Debug, Clone)]
enum Spelling<'a> {
    Normal(Id<'a>),
    /// Text that has nobody else to own it, such as that of a negative number.
    Owned(String),
}

impl UserId<'_> {
    /// The id in normal form.
    #[inline]
    pub fn id(&self) -> Id<'_> {
        match &self.0 {
            Spelling::Normal(id) => *id,
            Spelling::Owned(text) => Id::from(text),
        }
    }
}

impl<'a, T: Into<Id<'a>>> From<T> for UserId<'a> {
    #[inline]
    fn from(id: T) -> Self {
        Self(Spelling::Normal(id.into()))
    }
}

impl From<String> for UserId<'_> {
    fn from(text: String) -> Self {
        Self(Spelling::Owned(text))
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for UserId<'_> {
            #[inline]
            fn from(integer: $integer) -> Self {
                u64::try_from(integer).map_or_else(|_| integer.to_string().into(), Self::from)
            }
        }
    )*};
}

// A `u64` is an `Id` already.
from_integers!(u8, u16, u32, u128, usize, i8, i16, i32, i64, i128, isize);

#[cfg(feature = "uuid")]
impl From<uuid::Uuid> for Id<'_> {
    #[inline]
    fn from(uuid: uuid::Uuid) -> Self {
        Self::Uuid(uuid.as_u128())
    }
}
