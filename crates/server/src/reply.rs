//! JSON answers, and failures as `{"error": "..."}`.

use axum::{
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use cohortkit_core::Error;
use serde_json::{Value, json};

pub const JSON: &str = "application/json";

pub type Reply<T = Json> = Result<T, Failure>;

pub struct Json(pub Value);

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, JSON)], self.0.to_string() + "\n").into_response()
    }
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub status: StatusCode,
    cause: String,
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
        (self.status, advice, Json(json!({"error": self.cause}))).into_response()
    }
}
