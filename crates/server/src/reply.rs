//! JSON answers, and failures as `{"error": "..."}`.

use axum::{
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use cohortkit_core::Error;
use serde::Serialize;
use utoipa::ToSchema;

pub const JSON: &str = "application/json";

pub type Reply<T> = Result<T, Failure>;

pub struct Json<T>(pub T);

impl<T: Serialize> Json<T> {
    /// The value as one line of JSON.
    pub fn to_bytes(&self) -> Reply<Vec<u8>> {
        let mut bytes = serde_json::to_vec(&self.0).map_err(Failure::internal)?;
        bytes.push(b'\n');
        Ok(bytes)
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        self.to_bytes().map(|bytes| ([(CONTENT_TYPE, JSON)], bytes)).into_response()
    }
}

/// The body of every answer that is not a success.
#[derive(Serialize, ToSchema)]
pub struct FailureBody {
    /// The cause.
    error: String,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub status: StatusCode,
    pub cause: String,
}

impl Failure {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub fn invalid(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    /// The same request may succeed later.
    pub fn unavailable(cause: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Storage(_) | Error::Corrupt(_) | Error::Busy(_) => Self::unavailable(error),
            _ => Self::invalid(error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, HeaderValue::from(1))]),
            StatusCode::UNAUTHORIZED => {
                Some([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))])
            }
            _ => None,
        };
        (self.status, advice, Json(FailureBody { error: self.cause })).into_response()
    }
}
