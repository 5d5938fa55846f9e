//! Turns rows into the task model. Someone may have edited them by hand, so none is taken on trust.

use std::str::FromStr;

use tokio_postgres::Row;
use tokio_postgres::types::FromSql;

use super::causes;
use crate::store::{Registration, StoreError};
use crate::task::{Header, Lifecycle, Summary, Task, TaskId};

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T, StoreError> {
    row.try_get(name).map_err(|error| malformed(name, causes(&error)))
}

pub(super) fn parsed<T: FromStr<Err: ToString>>(row: &Row, name: &str) -> Result<T, StoreError> {
    column::<&str>(row, name)?.parse().map_err(|error| malformed(name, error))
}

pub(super) fn registration(row: &Row) -> Result<Registration, StoreError> {
    let sequence_mark = column::<i64>(row, "sequence_mark")?.try_into().unwrap_or_default();
    Ok(Registration { lifecycle: parsed(row, "lifecycle")?, id_scheme: parsed(row, "id_scheme")?, sequence_mark })
}

pub(super) fn summaries(rows: &[Row]) -> Result<Vec<Summary>, StoreError> {
    let summary = |row| {
        let (title, header) = (text(row, "title")?.to_owned(), Header::from_text(text(row, "header")?));
        Ok(Summary { id: parsed(row, "id")?, title, header, saved: column(row, "saved")? })
    };
    rows.iter().map(summary).collect()
}

pub(super) fn task(row: &Row, id: &TaskId, lifecycle: Lifecycle) -> Result<Task, StoreError> {
    Task::parse(id.clone(), text(row, "content")?, lifecycle).map_err(|error| malformed("content", error))
}

pub(super) fn malformed(column: &str, reason: impl ToString) -> StoreError {
    StoreError::Invalid(format!("the database has a malformed \"{column}\": {}", reason.to_string()))
}

fn text<'a>(row: &'a Row, name: &str) -> Result<&'a str, StoreError> {
    str::from_utf8(column(row, name)?).map_err(|error| malformed(name, error))
}
