//! The cluster's search indexes and schemas.

use std::sync::Arc;

use super::{DEFAULT_SCHEMA, Schema};
use crate::props::Props;
use crate::{Cause, Map};

/// A search index.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchIndex {
    /// Its name.
    pub name: String,
    /// The `n_val` of the buckets that feed it.
    pub n_val: u16,
    /// Its schema's name.
    pub schema_name: String,
    /// The schema as it was when the index was made: Solr does not reload it.
    pub(super) schema: Arc<Schema>,
    /// The same on every node. It tells it from a deleted index of the same name.
    pub(crate) id: u64,
}

/// The part of the [`Catalog`](crate::Catalog) that search keeps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SearchIndexes {
    indexes: Map<String, SearchIndex>,
    schemas: Map<String, Arc<Schema>>,
    /// How often each name has been deleted.
    deletions: Map<String, u64>,
}

/// Why an index was not made or deleted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexError {
    /// The name is empty, or has a slash or a character that is not printable ASCII.
    #[error("Invalid character in index name {0}")]
    InvalidName(String),
    /// No schema has that name.
    #[error("Schema {0} not found")]
    NoSchema(String),
    /// No index has that name.
    #[error("Index {0} not found")]
    NoIndex(String),
    /// A bucket or type still names it as its `search_index`.
    #[error("Can't delete index {0} with associated buckets")]
    InUse(String),
}

impl SearchIndexes {
    /// The index called `name`.
    pub fn index(&self, name: &str) -> Option<&SearchIndex> {
        self.indexes.get(name)
    }

    /// Every index, oldest first.
    pub fn indexes(&self) -> impl ExactSizeIterator<Item = &SearchIndex> {
        self.indexes.values()
    }

    /// The schema called `name`.
    pub fn schema(&self, name: &str) -> Option<Arc<Schema>> {
        let standard = || (name == DEFAULT_SCHEMA).then(Schema::standard);
        self.schemas.get(name).cloned().or_else(standard)
    }

    /// Stores a schema, for indexes that are made from now on.
    pub fn put_schema(&mut self, name: &str, schema: Schema) {
        self.schemas.insert(name.into(), Arc::new(schema));
    }

    /// Makes an index, with the default schema unless one is named. One that exists stays as it is.
    ///
    /// # Errors
    /// If Riak would not take the name, or the schema does not exist.
    pub fn create(
        &mut self,
        name: &str,
        schema: Option<&str>,
        n_val: u16,
    ) -> Result<(), IndexError> {
        if name.is_empty() || name.contains(|c| c == '/' || !(' '..='~').contains(&c)) {
            return Err(IndexError::InvalidName(name.into()));
        }
        let schema_name = schema.unwrap_or(DEFAULT_SCHEMA);
        let schema = self.schema(schema_name);
        let schema = schema.ok_or_else(|| IndexError::NoSchema(schema_name.into()))?;
        self.add(name, schema_name, schema, n_val);
        Ok(())
    }

    /// Makes the index that a bucket or type names, if there is none yet.
    pub(crate) fn provide_for(&mut self, props: &Props) {
        if let Some(name) = &props.search_index {
            self.add(name, DEFAULT_SCHEMA, Schema::standard(), props.n_val);
        }
    }

    fn add(&mut self, name: &str, schema_name: &str, schema: Arc<Schema>, n_val: u16) {
        let deletions = self.deletions.get(name).copied().unwrap_or(0);
        self.indexes.entry(name.into()).or_insert(SearchIndex {
            name: name.into(),
            n_val,
            schema_name: schema_name.into(),
            schema,
            id: Cause(deletions).named(name).0,
        });
    }

    /// Deletes an index, with its documents.
    pub(crate) fn delete(&mut self, name: &str) -> Result<(), IndexError> {
        let deleted = self.indexes.shift_remove(name);
        deleted.ok_or_else(|| IndexError::NoIndex(name.into()))?;
        *self.deletions.entry(name.into()).or_default() += 1;
        Ok(())
    }
}
