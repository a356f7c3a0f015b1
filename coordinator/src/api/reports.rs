//! The routes for tables, figures, exports and SQL.

use axum::Json;
use axum::extract::State;
use axum::http::Method;
use sweepr_spec::wire::{
    Declarations, ExportQuery, FigureQuery, LeaderboardQuery, PaperQuery, Rows, SqlRequest,
    TableQuery,
};

use super::extract::{Body, Path, Query, Shared};
use super::route::Route;
use crate::access::Access::Read;
use crate::error::Result;
use crate::operations::Download;

pub fn routes() -> Vec<Route> {
    let tables_path = "/sweeps/{sweep}/tables";
    let figure_path = "/sweeps/{sweep}/figures/{figure}";
    vec![
        Route::new(
            Method::GET,
            tables_path,
            Read,
            "A sweep's tables, rendered",
            tables,
        ),
        Route::new(
            Method::POST,
            tables_path,
            Read,
            "Another file's tables, from the sweep's results",
            tables,
        ),
        Route::new(
            Method::GET,
            figure_path,
            Read,
            "One of a sweep's figures",
            figure,
        ),
        Route::new(
            Method::POST,
            figure_path,
            Read,
            "Another file's figure, from the sweep's results",
            figure,
        ),
        Route::new(
            Method::GET,
            "/sweeps/{sweep}/leaderboard",
            Read,
            "A sweep's settings with their means, filtered and sorted",
            leaderboard,
        ),
        Route::new(
            Method::POST,
            "/sweeps/{sweep}/paper",
            Read,
            "A zip file of all tables, figures and macros, for LaTeX",
            paper,
        ),
        Route::new(
            Method::GET,
            "/sweeps/{sweep}/export",
            Read,
            "A sweep's rows as CSV or JSON Lines",
            export,
        ),
        Route::new(
            Method::GET,
            "/database",
            Read,
            "A consistent copy of the database",
            database,
        ),
        Route::new(Method::POST, "/sql", Read, "Run a read-only query", sql),
    ]
}

async fn tables(
    State(app): Shared,
    Path(sweep): Path<String>,
    Query(query): Query<TableQuery>,
    Body(other): Body<Declarations>,
) -> Result<Download> {
    app.table_file(&sweep, query, other).await
}

async fn figure(
    State(app): Shared,
    Path((sweep, figure)): Path<(String, String)>,
    Query(query): Query<FigureQuery>,
    Body(other): Body<Declarations>,
) -> Result<Download> {
    app.figure_file(&sweep, &figure, query, other).await
}

async fn leaderboard(
    State(app): Shared,
    Path(sweep): Path<String>,
    Query(query): Query<LeaderboardQuery>,
) -> Result<Download> {
    app.leaderboard(&sweep, query).await
}

async fn paper(
    State(app): Shared,
    Path(sweep): Path<String>,
    Query(query): Query<PaperQuery>,
    Body(other): Body<Declarations>,
) -> Result<Download> {
    app.paper(&sweep, query, other).await
}

async fn export(
    State(app): Shared,
    Path(sweep): Path<String>,
    Query(query): Query<ExportQuery>,
) -> Result<Download> {
    app.export(&sweep, query).await
}

async fn database(State(app): Shared) -> Result<Download> {
    app.copy_database().await
}

async fn sql(State(app): Shared, Body(request): Body<SqlRequest>) -> Result<Json<Rows>> {
    app.sql(&request.query, None).await.map(Json)
}
