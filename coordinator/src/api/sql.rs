use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::Method;
use sweepr_spec::limits;
use sweepr_spec::wire::{Rows, SqlRequest};

use super::extract::Body;
use super::{Route, Shared};
use crate::App;
use crate::access::Access::Read;
use crate::error::Result;
use crate::store::user_sql;
use crate::writer::Event;

pub fn routes() -> Vec<Route> {
    vec![Route::new(Method::POST, "/sql", Read, "Run a read-only query", query)]
}

async fn query(State(app): Shared, Body(request): Body<SqlRequest>) -> Result<Json<Rows>> {
    app.sql(&request.query).await.map(Json)
}

impl App {
    pub async fn sql(&self, query: &str) -> Result<Rows> {
        if let Ok(writer) = self.writer() {
            // Reading must go on working when the disk is full.
            _ = writer.ask(Event::RefreshStatistics).await;
        }
        let _turn = self.querying.acquire().await;
        user_sql::run(&self.home.database(), query, Duration::from_secs(limits::SQL_SECONDS)).await
    }
}
