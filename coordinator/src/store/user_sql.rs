//! Users' queries. A read-only connection would still let them attach files, copy the database or never end.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use libsqlite3_sys as ffi;
use sqlx::sqlite::SqliteRow;
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Executor, Row, SqlSafeStr, Statement, TypeInfo, ValueRef,
};
use sweepr_spec::metrics::Real;
use sweepr_spec::wire::Rows;
use sweepr_spec::{Value, limits};

use super::connection::reader_options;
use super::sql::Db;
use super::{sql_functions, sql_quotes};
use crate::error::{Error, Result};
use crate::home::Home;

const NO_SUCH_COLUMN: &str = "no such column: ";
const MOST_QUOTED_TEXTS: usize = 200;
const VALUE_BYTES: c_int = 16 << 20;

/// With `first`, the query ends after that many rows.
pub async fn run(
    home: &Home,
    query: &str,
    time_limit: Duration,
    first: Option<usize>,
) -> Result<Rows> {
    if query.contains('\0') {
        return Err(Error::Invalid("the query holds a NUL character".to_owned()));
    }
    let mut db = reader_options(home).row_buffer_size(64).connect().await?;
    sql_functions::register(&mut db).await?;
    // When the client hangs up, this future is dropped with the marker, and the query stops.
    let is_awaited = Arc::new(());
    let marker = Arc::downgrade(&is_awaited);
    let deadline = Instant::now() + time_limit;
    restrict(&mut db, move || {
        marker.strong_count() > 0 && Instant::now() < deadline
    })
    .await?;

    refuse_misspelt_names(&mut db, query).await?;
    let refusal = |error| explain_refusal(&error, time_limit);
    let sql = || AssertSqlSafe(query.to_owned()).into_sql_str();
    let statement = db.prepare(sql()).await.map_err(refusal)?;
    let columns: Vec<String> = statement
        .columns()
        .iter()
        .map(|column| column.name().to_owned())
        .collect();

    let mut rows = Vec::new();
    let mut bytes = 0;
    let mut has_statement_ended = false;
    let mut stream = db.fetch_many(sql());
    while let Some(item) = stream.try_next().await.map_err(refusal)? {
        if has_statement_ended {
            return Err(Error::Invalid("give one statement at a time".to_owned()));
        }
        let Some(row) = item.right() else {
            has_statement_ended = true;
            continue;
        };
        let mut values = Vec::with_capacity(row.len());
        for index in 0..row.len() {
            let value = value(&row, index)?;
            bytes += 32 + value.as_str().map_or(0, str::len);
            values.push(value);
        }
        if rows.len() == limits::SQL_ROWS || bytes > limits::SQL_BYTES {
            return Err(too_large());
        }
        rows.push(values);
        if first == Some(rows.len()) {
            break;
        }
    }
    if columns.is_empty() {
        return Err(Error::Invalid(
            "there is no query; try `SELECT * FROM summary`".to_owned(),
        ));
    }
    Ok(Rows { columns, rows })
}

pub async fn columns_of(db: &mut Db, view: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT name FROM pragma_table_info(?)");
    Ok(query.bind(view).fetch_all(db).await?)
}

/// SQLite takes a name in double quotes for text if there is no such column. That stays so only where text is usual.
async fn refuse_misspelt_names(db: &mut Db, query: &str) -> Result<()> {
    if !query.contains('"') {
        return Ok(());
    }
    allow_text_in_double_quotes(db, false).await?;
    let mut strict = query.to_owned();
    // Each round finds one word that is no column. Other faults are left for the query itself to show.
    for _ in 0..MOST_QUOTED_TEXTS {
        let Err(error) = db
            .prepare(AssertSqlSafe(strict.clone()).into_sql_str())
            .await
        else {
            break;
        };
        let message = error
            .as_database_error()
            .map_or("", |error| error.message());
        if !message.starts_with(NO_SUCH_COLUMN) {
            break;
        }
        let rewritten = sql_quotes::without_text(&strict, name_in(message));
        if rewritten == strict {
            return Err(no_such_column(message));
        }
        strict = rewritten;
    }
    allow_text_in_double_quotes(db, true).await
}

async fn allow_text_in_double_quotes(db: &mut Db, is_allowed: bool) -> Result<()> {
    let mut handle = db.lock_handle().await?;
    let raw = handle.as_raw_handle().as_ptr();
    let no_answer = std::ptr::null_mut::<c_int>();
    // SAFETY: the handle is open and locked against sqlx's thread. This option takes an int and a pointer, which may be null.
    unsafe {
        ffi::sqlite3_db_config(
            raw,
            ffi::SQLITE_DBCONFIG_DQS_DML,
            c_int::from(is_allowed),
            no_answer,
        )
    };
    Ok(())
}

fn name_in(message: &str) -> &str {
    let rest = message.trim_start_matches(NO_SUCH_COLUMN);
    rest.split(" - should this")
        .next()
        .unwrap_or(rest)
        .trim_matches('"')
}

fn no_such_column(message: &str) -> Error {
    let name = name_in(message);
    Error::Invalid(format!(
        "{NO_SUCH_COLUMN}{name}. A parameter is `params ->> '{name}'`, a metric is `value` where `metric = '{name}'`, \
         and text goes in single quotes"
    ))
}

fn explain_refusal(error: &sqlx::Error, time_limit: Duration) -> Error {
    let message = match error.as_database_error() {
        Some(error) => error.message().to_owned(),
        None => error.to_string(),
    };
    if message == "interrupted" {
        let seconds = time_limit.as_secs();
        Error::Invalid(format!(
            "the query was stopped at the limit of {seconds} seconds"
        ))
    } else if message.contains("authoriz") || message.contains("readonly") {
        Error::Invalid("only reading is allowed".to_owned())
    } else if message.starts_with(NO_SUCH_COLUMN) {
        no_such_column(&message)
    } else {
        Error::Invalid(message)
    }
}

fn too_large() -> Error {
    let limit = format!(
        "{} rows or {} MiB",
        limits::SQL_ROWS,
        limits::SQL_BYTES >> 20
    );
    Error::Invalid(format!(
        "the answer is over the limit of {limit}; narrow it, or use `sweepr export`"
    ))
}

pub(super) fn value(row: &SqliteRow, index: usize) -> Result<Value> {
    let raw = row.try_get_raw(index)?;
    let bytes = || row.try_get_unchecked::<&[u8], _>(index);
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        "INTEGER" => row.try_get_unchecked::<i64, _>(index)?.into(),
        "REAL" => Real(row.try_get_unchecked(index)?).into(),
        "BLOB" => bytes()?
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
            .into(),
        _ => String::from_utf8_lossy(bytes()?).into(),
    })
}

async fn restrict(db: &mut Db, may_go_on: impl FnMut() -> bool + Send + 'static) -> Result<()> {
    let mut handle = db.lock_handle().await?;
    handle.set_progress_handler(1000, may_go_on);
    let raw = handle.as_raw_handle().as_ptr();
    // SAFETY: the handle is open and locked against sqlx's thread, and the callback needs no data of its own.
    unsafe {
        ffi::sqlite3_set_authorizer(raw, Some(authorise), std::ptr::null_mut());
        ffi::sqlite3_limit(raw, ffi::SQLITE_LIMIT_LENGTH, VALUE_BYTES);
        ffi::sqlite3_limit(raw, ffi::SQLITE_LIMIT_ATTACHED, 0);
    }
    Ok(())
}

unsafe extern "C" fn authorise(
    _: *mut c_void,
    action: c_int,
    first: *const c_char,
    _: *const c_char,
    _: *const c_char,
    _: *const c_char,
) -> c_int {
    let mut subject = String::new();
    if !first.is_null() {
        // SAFETY: SQLite passes null, or a string that lives until this returns.
        let text = unsafe { CStr::from_ptr(first) };
        subject = text.to_string_lossy().to_lowercase();
    }
    let is_allowed = match action {
        ffi::SQLITE_SELECT | ffi::SQLITE_READ | ffi::SQLITE_FUNCTION | ffi::SQLITE_RECURSIVE => {
            true
        }
        ffi::SQLITE_PRAGMA => {
            ["table_info", "table_list", "integrity_check"].contains(&subject.as_str())
        }
        _ => false,
    };
    if is_allowed {
        ffi::SQLITE_OK
    } else {
        ffi::SQLITE_DENY
    }
}
