//! The cluster's bucket types and bucket properties.

use bytes::Bytes;

use crate::Map;
use crate::object::Bucket;
use crate::props::{PropError, Props, PropsPatch};
use crate::ring::NodeSet;
use crate::solr::{IndexError, SearchIndex, SearchIndexes};

/// The properties of every bucket. Nodes are given it with each input, so a change reaches all
/// of them at once; Riak gossips it.
#[derive(Clone, Debug, PartialEq)]
pub struct Catalog {
    /// What `n_val = "all"` stands for.
    nodes: u16,
    defaults: Props,
    types: Map<Bytes, Props>,
    /// Each bucket's own properties, and the result of laying them over its type's.
    buckets: Map<Bucket, (PropsPatch, Props)>,
    revision: u64,
    /// Search indexes and schemas. Naming an index in `search_index` makes it.
    pub search: SearchIndexes,
    /// The nodes whose `participate_in_coverage` is off: scans and searches leave them out.
    pub not_in_coverage: NodeSet,
}

impl Catalog {
    /// A catalog for a cluster of `nodes`, whose untyped buckets have `defaults`.
    pub fn new(nodes: u16, defaults: Props) -> Catalog {
        let mut search = SearchIndexes::default();
        search.provide_for(&defaults);
        Catalog {
            nodes,
            defaults,
            types: Map::default(),
            buckets: Map::default(),
            revision: 0,
            search,
            not_in_coverage: NodeSet::new(),
        }
    }

    /// A number that rises with every change.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// A bucket's properties, or `None` if its type does not exist.
    #[inline]
    pub fn props(&self, bucket: &Bucket) -> Option<&Props> {
        match self.buckets.get(bucket) {
            Some((_, props)) => Some(props),
            None => self.type_props(bucket.bucket_type().map(|name| &name[..])),
        }
    }

    /// The properties of a bucket that a request has already been accepted for.
    #[inline]
    pub fn props_of(&self, bucket: &Bucket) -> &Props {
        self.props(bucket).unwrap_or(&self.defaults)
    }

    /// A type's properties, or those of untyped buckets for `None` and `default`.
    #[inline]
    pub fn type_props(&self, name: Option<&[u8]>) -> Option<&Props> {
        match name {
            None | Some(b"default") => Some(&self.defaults),
            Some(name) => self.types.get(name),
        }
    }

    /// The properties of untyped buckets, of each type, and of each bucket that has its own.
    pub fn all_props(&self) -> impl Iterator<Item = &Props> {
        let buckets = self.buckets.values().map(|(_, props)| props);
        let types = std::iter::once(&self.defaults).chain(self.types.values());
        types.chain(buckets)
    }

    /// The search index that a bucket's writes feed.
    #[inline]
    pub(crate) fn index_fed_by(&self, bucket: &Bucket) -> Option<&SearchIndex> {
        self.search.indexes().next()?;
        self.search
            .index(self.props_of(bucket).search_index.as_ref()?)
    }

    /// The properties of the buckets and types that feed a search index.
    pub(crate) fn feeding<'a>(&'a self, index: &'a str) -> impl Iterator<Item = &'a Props> {
        self.all_props()
            .filter(move |props| props.search_index.as_deref() == Some(index))
    }

    /// Deletes a search index, with its documents.
    ///
    /// # Errors
    /// If it does not exist, or a bucket still feeds it.
    pub fn delete_search_index(&mut self, name: &str) -> Result<(), IndexError> {
        if self.feeding(name).next().is_some() {
            return Err(IndexError::InUse(name.into()));
        }
        self.search.delete(name)
    }

    /// Creates a bucket type, or replaces the properties of one.
    pub fn define_type(&mut self, name: Bytes, props: Props) {
        for (bucket, (own, resolved)) in &mut self.buckets {
            if bucket.bucket_type() == Some(&name) {
                *resolved = props.clone().with(own, self.nodes);
            }
        }
        self.search.provide_for(&props);
        self.types.insert(name, props);
        self.revision += 1;
    }

    /// Changes some of an existing type's properties.
    pub fn update_type(&mut self, name: Bytes, patch: &PropsPatch) -> Result<(), Vec<PropError>> {
        let props = self.types.get(&name).ok_or_else(no_type)?;
        self.define_type(name, props.updated(patch, self.nodes)?);
        Ok(())
    }

    /// Changes some of a bucket's properties.
    pub fn update(&mut self, bucket: &Bucket, patch: &PropsPatch) -> Result<(), Vec<PropError>> {
        let props = self.props(bucket).ok_or_else(no_type)?;
        props.updated(patch, self.nodes)?;
        self.define(bucket, patch);
        Ok(())
    }

    /// [`Catalog::update`], without asking whether Riak would allow it on a live bucket.
    pub fn define(&mut self, bucket: &Bucket, patch: &PropsPatch) {
        let props = self.props_of(bucket).clone().with(patch, self.nodes);
        self.search.provide_for(&props);
        let (own, resolved) = self.buckets.entry(bucket.clone()).or_default();
        own.merge(patch);
        *resolved = props;
        self.revision += 1;
    }

    /// Gives a bucket its type's properties again.
    pub fn reset(&mut self, bucket: &Bucket) {
        self.buckets.swap_remove(bucket);
        self.revision += 1;
    }
}

fn no_type() -> Vec<PropError> {
    vec![PropError {
        name: "bucket_type",
        reason: "no_type",
    }]
}
