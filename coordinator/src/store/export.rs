//! A sweep's rows, and the whole database, for taking elsewhere. Neither has a limit on size.

use std::path::Path;

use futures_util::{Stream, TryStreamExt};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Executor, Row, SqlSafeStr, Statement};
use sweepr_report::render::csv_line;
use sweepr_spec::wire::{ExportQuery, Relation};
use sweepr_spec::{Params, Value};
use tokio::sync::mpsc;

use super::{Db, from_json, reader_options, user_sql};
use crate::Home;
use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 64 << 10;
const NESTED: [&str; 2] = ["params", "labels"];

pub async fn copy(home: &Home, to: &Path) -> Result<()> {
    let mut db = reader_options(home).connect().await?;
    sqlx::query("VACUUM INTO ?").bind(to.to_string_lossy().into_owned()).execute(&mut db).await?;
    Ok(db.close().await?)
}

pub async fn rows(
    home: &Home,
    sweep: String,
    query: ExportQuery,
) -> Result<impl Stream<Item = Result<String>> + use<>> {
    let mut db = reader_options(home).connect().await?;
    let (chunks, mut receiver) = mpsc::channel(4);
    tokio::spawn(async move {
        // An error breaks the response off, so that a part cannot be taken for the whole.
        if let Err(error) = write(&mut db, &sweep, &query, &chunks).await {
            _ = chunks.send(Err(error)).await;
        }
    });
    Ok(futures_util::stream::poll_fn(move |context| receiver.poll_recv(context)))
}

async fn write(db: &mut Db, sweep: &str, query: &ExportQuery, chunks: &mpsc::Sender<Result<String>>) -> Result<()> {
    let view = match query.relation {
        Relation::Results => "results",
        Relation::Curves => "curves",
        Relation::Jobs => "jobs",
        Relation::Summary => "summary",
    };
    let mut db = db.begin().await?;
    let sql = || AssertSqlSafe(format!("SELECT * FROM {view} WHERE sweep = ?")).into_sql_str();
    let columns: Vec<String> =
        db.prepare(sql()).await?.columns().iter().map(|column| column.name().to_owned()).collect();

    // In CSV, each parameter and label gets a column. Each is a column of the view, and perhaps a key within it.
    let (mut fields, mut header): (Vec<(usize, Option<String>)>, Vec<Value>) = Default::default();
    for (index, column) in columns.iter().enumerate().filter(|_| !query.as_lines) {
        if !NESTED.contains(&column.as_str()) {
            fields.push((index, None));
            header.push(column.as_str().into());
            continue;
        }
        let source = if query.relation == Relation::Curves && column == "params" { "jobs" } else { view };
        let keys = format!(
            "SELECT DISTINCT key FROM (SELECT DISTINCT {column} AS object FROM {source} WHERE sweep = ?), json_each(object)"
        );
        for key in sqlx::query_scalar::<_, String>(AssertSqlSafe(keys)).bind(sweep).fetch_all(&mut *db).await? {
            let is_taken = columns.contains(&key) || header.contains(&key.as_str().into());
            if column == "labels" || !matches!(key.as_str(), "split" | "method") {
                header.push(if is_taken { format!("{column}.{key}") } else { key.clone() }.into());
                fields.push((index, Some(key)));
            }
        }
    }

    let mut chunk = if query.as_lines { String::new() } else { csv_line(&header) };
    let hung_up = |_| Error::Unavailable("the client has gone".to_owned());
    let mut rows = sqlx::query(sql()).bind(sweep).fetch(&mut *db);
    while let Some(row) = rows.try_next().await? {
        let value = |index: usize| match user_sql::value(&row, index)? {
            Value::String(object) if NESTED.contains(&columns[index].as_str()) => from_json(&object),
            other => Ok(other),
        };
        let values = (0..row.len()).map(value).collect::<Result<Vec<Value>>>()?;
        let field = |(index, key): &(usize, Option<String>)| {
            key.as_ref().map_or(&values[*index], |key| &values[*index][key]).clone()
        };
        chunk += &match query.as_lines {
            true => format!("{}\n", Value::Object(columns.iter().cloned().zip(values).collect::<Params>())),
            false => csv_line(&fields.iter().map(field).collect::<Vec<_>>()),
        };
        if chunk.len() >= CHUNK_BYTES {
            chunks.send(Ok(std::mem::take(&mut chunk))).await.map_err(hung_up)?;
        }
    }
    chunks.send(Ok(chunk)).await.map_err(hung_up)
}
