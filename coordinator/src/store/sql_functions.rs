//! The mathematics and statistics that the bundled SQLite lacks, for users' queries.

use std::ffi::{CStr, c_int};
use std::ptr;

use libsqlite3_sys as ffi;
use sweepr_report::stats::Summary;

use super::sql::Db;
use crate::error::Result;

type Scalar = fn(&[f64]) -> f64;
type Aggregate = fn(Vec<f64>) -> Option<f64>;

/// With the number of their arguments. They go by SQLite's own definitions.
const SCALARS: [(&CStr, c_int, Scalar); 12] = [
    (c"sqrt", 1, |x| x[0].sqrt()),
    (c"exp", 1, |x| x[0].exp()),
    (c"ln", 1, |x| positive(x[0]).ln()),
    (c"log", 1, |x| positive(x[0]).log10()),
    (c"log", 2, |x| positive(x[1]).log(positive(x[0]))),
    (c"log10", 1, |x| positive(x[0]).log10()),
    (c"log2", 1, |x| positive(x[0]).log2()),
    (c"pow", 2, |x| x[0].powf(x[1])),
    (c"power", 2, |x| x[0].powf(x[1])),
    (c"floor", 1, |x| x[0].floor()),
    (c"ceil", 1, |x| x[0].ceil()),
    (c"ceiling", 1, |x| x[0].ceil()),
];
const AGGREGATES: [(&CStr, Aggregate); 4] = [
    (c"median", median),
    (c"stdev", sample_sd),
    (c"stddev", sample_sd),
    (c"variance", |values| sample_sd(values).map(|sd| sd * sd)),
];
/// Of one group. An aggregate keeps them all.
const MOST_VALUES: usize = 20_000_000;

fn positive(number: f64) -> f64 {
    if number > 0.0 { number } else { f64::NAN }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(*upper))
}

fn sample_sd(values: Vec<f64>) -> Option<f64> {
    let summary = Summary::of(values);
    summary.sd.filter(|_| summary.diverged == 0)
}

pub async fn register(db: &mut Db) -> Result<()> {
    let mut handle = db.lock_handle().await?;
    let raw = handle.as_raw_handle().as_ptr();
    let flags = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC;
    // Each function's data is its index in its list, and is never followed as a pointer.
    for (index, (name, arguments, _)) in SCALARS.iter().enumerate() {
        let data = ptr::without_provenance_mut(index);
        // SAFETY: the handle is open and locked against sqlx's thread, and SQLite copies the name.
        unsafe {
            ffi::sqlite3_create_function_v2(
                raw,
                name.as_ptr(),
                *arguments,
                flags,
                data,
                Some(call),
                None,
                None,
                None,
            )
        };
    }
    for (index, (name, _)) in AGGREGATES.iter().enumerate() {
        let data = ptr::without_provenance_mut(index);
        // SAFETY: as above.
        unsafe {
            ffi::sqlite3_create_function_v2(
                raw,
                name.as_ptr(),
                1,
                flags,
                data,
                None,
                Some(add),
                Some(finish),
                None,
            )
        };
    }
    Ok(())
}

/// `None` for NULL, and for text that is no number.
///
/// # Safety
/// `value` must be an argument of the call that is under way.
unsafe fn number(value: *mut ffi::sqlite3_value) -> Option<f64> {
    // SAFETY: the caller vouches for the value.
    unsafe {
        let kind = ffi::sqlite3_value_numeric_type(value);
        (kind == ffi::SQLITE_INTEGER || kind == ffi::SQLITE_FLOAT)
            .then(|| ffi::sqlite3_value_double(value))
    }
}

/// A result that is not set is NULL, and so is NaN.
unsafe extern "C" fn call(
    context: *mut ffi::sqlite3_context,
    count: c_int,
    arguments: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: SQLite passes a live context, and as many values as the function was registered with.
    unsafe {
        let (.., function) = SCALARS[ffi::sqlite3_user_data(context).addr()];
        let arguments = std::slice::from_raw_parts(arguments, count as usize);
        let numbers: Option<Vec<f64>> = arguments.iter().map(|value| number(*value)).collect();
        if let Some(numbers) = numbers {
            ffi::sqlite3_result_double(context, function(&numbers));
        }
    }
}

/// Where a group's values are kept. SQLite fills it with zeros at first, which is `None`.
type Slot = Option<Box<Group>>;

#[derive(Default)]
struct Group {
    values: Vec<f64>,
}

unsafe extern "C" fn add(
    context: *mut ffi::sqlite3_context,
    _: c_int,
    arguments: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: SQLite passes a live context and one value. The slot is null, or aligned and only this group's.
    unsafe {
        let slot =
            ffi::sqlite3_aggregate_context(context, size_of::<Slot>() as c_int).cast::<Slot>();
        let Some(slot) = slot.as_mut() else {
            return ffi::sqlite3_result_error_nomem(context);
        };
        let values = &mut slot.get_or_insert_default().values;
        values.extend(number(*arguments));
        if values.len() > MOST_VALUES {
            ffi::sqlite3_result_error(context, c"a group has over 20 million values".as_ptr(), -1);
        }
    }
}

/// SQLite calls this for every group that it began, also when a query is cut short.
unsafe extern "C" fn finish(context: *mut ffi::sqlite3_context) {
    // SAFETY: SQLite passes a live context. With a size of 0 it gives the slot that `add` used, or null.
    unsafe {
        let (_, function) = AGGREGATES[ffi::sqlite3_user_data(context).addr()];
        let slot = ffi::sqlite3_aggregate_context(context, 0).cast::<Slot>();
        let group = slot.as_mut().and_then(Option::take);
        if let Some(result) = group.and_then(|group| function(group.values)) {
            ffi::sqlite3_result_double(context, result);
        }
    }
}
