//! One sibling of an object, as Solr holds it.

use std::sync::Arc;

use serde_json::Value;

use super::extract::{Fields, extract};
use super::kind::Kind;
use super::schema::{Field, Schema};
use crate::ring::Partition;
use crate::{Key, Map, Object, Term};

/// A Solr document.
#[derive(Debug, PartialEq)]
pub(crate) struct Document {
    pub key: Key,
    fields: Map<String, Values>,
}

#[derive(Debug, PartialEq)]
struct Values {
    field: Field,
    /// The terms of each value.
    terms: Vec<Vec<Term>>,
    /// The values themselves, if the field is stored.
    stored: Vec<Value>,
}

impl Document {
    /// One document for each live sibling that the schema accepts.
    pub fn all_of(object: &Object, partition: Partition, schema: &Schema) -> Vec<Arc<Document>> {
        let key = object.key();
        let live = || object.siblings().iter().filter(|s| !s.content.deleted);
        let several = live().count() > 1;
        let documents = live().filter_map(|sibling| {
            let mut fields = extract(&sibling.content);
            fields.extend(riak_fields(key, partition, several.then_some(sibling.vtag)));
            Document::new(key, &fields, schema).map(Arc::new)
        });
        documents.collect()
    }

    /// As in Solr, one value that does not fit the schema loses the whole document.
    fn new(key: &Key, extracted: &Fields, schema: &Schema) -> Option<Document> {
        let mut fields: Map<String, Values> = Map::default();
        for (source, text) in extracted {
            for name in [source.as_str()]
                .into_iter()
                .chain(schema.copies_of(source))
            {
                let field = schema.field(name)?;
                if !field.indexed && !field.stored {
                    continue;
                }
                let values = fields.entry(name.into()).or_insert_with(|| Values {
                    field,
                    terms: Vec::new(),
                    stored: Vec::new(),
                });
                if !field.multi_valued && !values.terms.is_empty() {
                    return None;
                }
                values.terms.push(field.kind.terms(text).ok()?);
                values
                    .stored
                    .extend(field.stored.then(|| field.kind.shown(text)));
            }
        }
        let key = key.clone();
        Some(Document { key, fields })
    }

    /// The indexed terms of each value of a field.
    pub(super) fn terms(&self, name: &str) -> &[Vec<Term>] {
        let indexed = self.fields.get(name).filter(|values| values.field.indexed);
        indexed.map_or(&[], |values| &values.terms)
    }

    pub(super) fn is_text(&self, name: &str) -> bool {
        (self.fields.get(name)).is_some_and(|values| values.field.kind == Kind::Text)
    }

    /// Every indexed term, by field.
    pub(super) fn postings(&self) -> impl Iterator<Item = (&String, impl Iterator<Item = &Term>)> {
        let indexed = self
            .fields
            .iter()
            .filter(|(_, values)| values.field.indexed);
        indexed.map(|(name, values)| (name, values.terms.iter().flatten()))
    }

    /// The stored fields. A multi-valued one is an array.
    pub(super) fn stored(&self) -> impl Iterator<Item = (&String, Value)> {
        self.fields.iter().filter_map(|(name, values)| {
            let first = values.stored.first()?;
            Some(match values.field.multi_valued {
                true => (name, values.stored.clone().into()),
                false => (name, first.clone()),
            })
        })
    }
}

fn riak_fields(key: &Key, partition: Partition, vtag: Option<u64>) -> Fields {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let bucket_type = text(key.bucket().bucket_type().map_or(b"default", |name| name));
    let (bucket, name) = (text(key.bucket().name()), text(key.name()));
    let escaped = [&bucket_type, &bucket, &name].map(|p| p.replace('%', "%2").replace('*', "%1"));
    let sibling = vtag.map_or(String::new(), |vtag| format!("*{vtag:x}"));
    // Solr's partitions count from 1.
    let id = format!("1*{}*{}{sibling}", escaped.join("*"), partition + 1);
    let fields = [
        ("_yz_id", id),
        ("_yz_rk", name),
        ("_yz_rt", bucket_type),
        ("_yz_rb", bucket),
    ];
    fields.map(|(name, value)| (name.into(), value)).into()
}
