//! The dashboard's files. They hold no data, so they need no token.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use cohortkit_report::{PAGE_STYLE, chart};

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let style = [chart::STYLE, PAGE_STYLE, include_str!("../assets/dashboard.css")].concat();
    let files = [
        ("/", "text/html", include_str!("../assets/dashboard.html").into()),
        ("/dashboard.css", "text/css", style),
        ("/dashboard.js", "text/javascript", include_str!("../assets/dashboard.js").into()),
        ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg").into()),
    ];
    files.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text)))
    })
}
