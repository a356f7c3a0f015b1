//! Reads a whole curve through SQLite's own interface. sqlx sends each row between threads, which costs more than
//! reading it, and a curve may have millions.

use std::ffi::CStr;
use std::ptr;

use anyhow::anyhow;
use libsqlite3_sys as ffi;
use sweepr_report::curves::Curve;

use super::sql::Db;
use crate::error::Result;

const QUERY: &CStr = c"SELECT step, value FROM point WHERE series = ? ORDER BY step";

/// It blocks the thread until it has every point.
pub async fn read(db: &mut Db, series: i64) -> Result<Curve> {
    let mut handle = db.lock_handle().await?;
    let raw = handle.as_raw_handle().as_ptr();
    let mut points = Vec::new();
    let mut statement = ptr::null_mut();
    // SAFETY: the handle is open, and locked against sqlx's thread until this returns. The statement is used only
    // once it has been prepared, and its columns only while it has a row. Finalising a null statement does nothing.
    let status = unsafe {
        let mut status =
            ffi::sqlite3_prepare_v2(raw, QUERY.as_ptr(), -1, &mut statement, ptr::null_mut());
        if status == ffi::SQLITE_OK {
            status = ffi::sqlite3_bind_int64(statement, 1, series);
        }
        if status == ffi::SQLITE_OK {
            status = ffi::sqlite3_step(statement);
        }
        while status == ffi::SQLITE_ROW {
            // SQLite stores NaN as NULL, which reads as 0.
            let mut value = ffi::sqlite3_column_double(statement, 1);
            if value == 0.0 && ffi::sqlite3_column_type(statement, 1) == ffi::SQLITE_NULL {
                value = f64::NAN;
            }
            points.push((ffi::sqlite3_column_double(statement, 0), value));
            status = ffi::sqlite3_step(statement);
        }
        ffi::sqlite3_finalize(statement);
        status
    };
    if status != ffi::SQLITE_DONE {
        return Err(anyhow!(ffi::Error::new(status)).into());
    }
    Ok(points)
}
