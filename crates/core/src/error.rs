use crate::Operation;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a cohort or a store refused a request.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The structure cannot do this, whatever its size.
    #[error("{backend} does not support {operation}: {reason}")]
    Unsupported {
        /// The backend that was asked.
        backend: &'static str,
        /// What it was asked for.
        operation: Operation,
        /// What about the structure rules it out.
        reason: &'static str,
    },
    /// Two cohorts were built with unlike parameters.
    #[error("cannot combine cohorts with unlike parameters: {left} and {right}")]
    Mismatch {
        /// The first cohort's parameters.
        left: String,
        /// The second cohort's parameters.
        right: String,
    },
    /// An argument is outside its documented range.
    #[error("{0}")]
    Invalid(String),
    /// The bytes are not a valid encoded cohort.
    #[error("cannot decode the cohort: {0}")]
    Corrupt(String),
    /// The request is past a documented limit of size.
    #[error("{0}")]
    TooLarge(String),
    /// A durable store's file or server failed, or does not hold what it should.
    #[error("{0}")]
    Storage(String),
    /// Too much is waiting for a store already. The same request may succeed later.
    #[error("{0}")]
    Busy(String),
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl Error {
    /// Checks that two cohorts agree on a parameter.
    pub fn unless_equal<T: PartialEq + std::fmt::Display>(name: &str, a: T, b: T) -> Result<()> {
        if a == b {
            return Ok(());
        }
        Err(Self::Mismatch { left: format!("{name} {a}"), right: format!("{name} {b}") })
    }

    /// Blames encoded bytes for another error.
    pub fn corrupt(cause: impl ToString) -> Self {
        Self::Corrupt(cause.to_string())
    }
}
