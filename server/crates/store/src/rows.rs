//! Rows that have been read but not parsed, so that one that cannot be decoded can be named.

use crate::{Error, Result};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use sqlx::types::Json;
use std::marker::PhantomData;

/// It stays text, since Postgres stores numbers and depths of nesting that the parser refuses.
pub(crate) type RawRow = Json<Box<RawValue>>;

/// Each row is a JSON object with an `id`.
pub struct Rows<T>(Vec<RawRow>, PhantomData<fn() -> T>);

impl<T: DeserializeOwned> Rows<T> {
    pub(crate) fn new(rows: Vec<RawRow>) -> Self {
        Self(rows, PhantomData)
    }

    pub fn ids(&self) -> Vec<String> {
        self.0.iter().filter_map(id_of).collect()
    }

    pub fn decode(self) -> Result<Vec<T>> {
        self.decode_each().collect()
    }

    pub fn decode_by_id(self) -> Vec<(String, Result<T>)> {
        self.ids().into_iter().zip(self.decode_each()).collect()
    }

    pub fn decode_each(self) -> impl Iterator<Item = Result<T>> {
        let decode = |row: RawRow| serde_json::from_slice(row.get().as_bytes());
        self.0.into_iter().map(move |row| decode(row).map_err(Error::decode))
    }
}

fn id_of(row: &RawRow) -> Option<String> {
    #[derive(Deserialize)]
    struct Head {
        id: String,
    }
    serde_json::from_slice::<Head>(row.get().as_bytes()).ok().map(|head| head.id)
}
