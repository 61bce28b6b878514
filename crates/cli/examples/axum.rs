//! A web service that tracks its visits, and reports its own retention.
//!
//! ```sh
//! cargo run --example axum -- users.cohorts 127.0.0.1:3000
//! curl -X POST localhost:3000/visit/ada
//! curl localhost:3000/retention
//! ```

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post},
};
use cohortkit::{Answer, Client, Error, Event, Retention, RetentionMatrix, Unit};

type Reply<T> = Result<T, (StatusCode, String)>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let location = arguments.next().unwrap_or(":memory:".into());
    let address = arguments.next().unwrap_or("127.0.0.1:3000".into());

    let client = Client::open(location)?;
    let routes = Router::new()
        .route("/visit/{user}", post(visit))
        .route("/retention", get(retention))
        .with_state(client.clone());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    let stop = async { _ = tokio::signal::ctrl_c().await };
    axum::serve(listener, routes).with_graceful_shutdown(stop).await?;
    Ok(client.flush().await?)
}

async fn visit(State(client): State<Client>, Path(user): Path<String>) -> Reply<&'static str> {
    client.track(Event::now(&user).named("visit")).map_err(failure)?;
    let is_new = client.first_seen([&user]).await.map_err(failure)?[0];
    Ok(if is_new { "Welcome\n" } else { "Welcome back\n" })
}

async fn retention(State(client): State<Client>) -> Reply<Json<Answer<RetentionMatrix>>> {
    client.ask(Unit::Day, Retention::default()).await.map(Json).map_err(failure)
}

fn failure(error: Error) -> (StatusCode, String) {
    let is_temporary = matches!(error, Error::Storage(_) | Error::Busy(_));
    let status =
        if is_temporary { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
    (status, format!("{error}\n"))
}
