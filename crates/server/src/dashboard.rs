//! The dashboard's files. They hold no data, so they need no token.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use cohortkit_report::{PAGE_STYLE, chart};

/// The path and the text of each of these files in `assets/scripts`.
macro_rules! scripts {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/", $name), include_str!(concat!("../assets/scripts/", $name)))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = &scripts![
    "address.js",
    "answer.js",
    "api.js",
    "controls.js",
    "dashboard.js",
    "dom.js",
    "fields.js",
    "filters.js",
    "inputs.js",
    "lists.js",
    "messages.js",
    "poller.js",
    "tiles.js",
    "views.js",
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let style = [chart::STYLE, PAGE_STYLE, include_str!("../assets/dashboard.css")].concat();
    let mut files = vec![
        ("/", "text/html", include_str!("../assets/dashboard.html").into()),
        ("/dashboard.css", "text/css", style),
        ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg").into()),
    ];
    files.extend(SCRIPTS.iter().map(|&(path, text)| (path, "text/javascript", text.into())));
    files.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text)))
    })
}
