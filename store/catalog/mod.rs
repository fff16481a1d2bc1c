//! One node's view of the cluster's bucket types and bucket properties.

mod entries;

use std::sync::Arc;

use bytes::Bytes;

use crate::object::{Bucket, Causality};
use crate::props::{PropError, Props, PropsPatch};
use crate::ring::{NodeId, NodeSet};
use crate::solr::{IndexError, SearchIndex, SearchIndexes};
use crate::time::Micros;
use entries::Entries;

/// The properties of every bucket, as one node has heard them. Clones share the large parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Catalog {
    /// What `n_val = "all"` stands for.
    nodes: u16,
    defaults: Props,
    rumour: Rumour,
    revision: u64,
    /// Search indexes and schemas. Naming an index in `search_index` makes it.
    pub search: SearchIndexes,
    /// The nodes whose `participate_in_coverage` is off: scans and searches leave them out.
    pub not_in_coverage: NodeSet,
}

/// What one node tells another of its catalog.
#[derive(Clone, Debug, Default)]
pub struct Rumour {
    entries: Arc<Entries>,
    /// The nodes known to have every change to an untyped bucket that this has.
    pub(crate) seen: NodeSet,
}

/// A change of properties.
#[derive(Clone, Copy, Debug)]
pub enum Alteration<'a> {
    /// Changes some of a bucket's. It keeps the rest as they are now, whatever becomes of its type.
    Bucket(&'a Bucket, &'a PropsPatch),
    /// Gives a bucket its type's again.
    Reset(&'a Bucket),
    /// Changes some of an existing type's. Only the claimant does this.
    Type(&'a Bytes, &'a PropsPatch),
}

impl PartialEq for Rumour {
    fn eq(&self, other: &Rumour) -> bool {
        self.seen == other.seen && self.has_same_entries(other)
    }
}

impl Rumour {
    pub(crate) fn has_same_entries(&self, other: &Rumour) -> bool {
        Arc::ptr_eq(&self.entries, &other.entries) || self.entries == other.entries
    }

    pub(crate) fn has_changed(&self) -> bool {
        !self.entries.clock.entries().is_empty()
    }

    pub(crate) fn is_known_to(&self, nodes: &NodeSet) -> bool {
        self.seen.is_empty() || nodes.is_subset(&self.seen)
    }

    /// Tells it from the others that one event sends over one link.
    pub(crate) fn salt(&self) -> u32 {
        1 << 31 | self.seen.len() as u32
    }
}

impl Catalog {
    /// A catalog for a cluster of `nodes`, whose untyped buckets have `defaults`.
    pub fn new(nodes: u16, defaults: Props) -> Catalog {
        let mut search = SearchIndexes::default();
        search.provide_for(&defaults);
        Catalog {
            nodes,
            defaults,
            rumour: Rumour::default(),
            revision: 0,
            search,
            not_in_coverage: NodeSet::new(),
        }
    }

    /// A number that rises with every change.
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// A bucket's properties, or `None` if its type does not exist.
    #[inline(always)]
    pub fn props(&self, bucket: &Bucket) -> Option<&Props> {
        let entries = &self.rumour.entries;
        if entries.buckets.is_empty() && bucket.bucket_type().is_none() {
            return Some(&self.defaults);
        }
        let own = entries.buckets.get(bucket).and_then(|it| it.props.as_ref());
        own.or_else(|| self.type_props(bucket.bucket_type().map(|name| &name[..])))
    }

    /// The properties of a bucket that a request has already been accepted for.
    #[inline(always)]
    pub fn props_of(&self, bucket: &Bucket) -> &Props {
        self.props(bucket).unwrap_or(&self.defaults)
    }

    /// A type's properties, or those of untyped buckets for `None` and `default`.
    #[inline]
    pub fn type_props(&self, name: Option<&[u8]>) -> Option<&Props> {
        match name {
            None | Some(b"default") => Some(&self.defaults),
            Some(name) => self.rumour.entries.types.get(name)?.props.as_ref(),
        }
    }

    /// The properties of untyped buckets, of each type, and of each bucket that has its own.
    pub fn all_props(&self) -> impl Iterator<Item = &Props> {
        std::iter::once(&self.defaults).chain(self.rumour.entries.props())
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

    /// Creates a bucket type, as on every node before a run begins.
    pub fn define_type(&mut self, name: Bytes, props: Props) {
        self.search.provide_for(&props);
        let entries = self.entries_mut();
        let entry = entries.settled(Some(props));
        entries.types.insert(name, entry);
    }

    /// Sets some of a bucket's properties, as on every node before a run begins. It does not ask
    /// whether Riak would allow that on a live bucket.
    pub fn define(&mut self, bucket: &Bucket, patch: &PropsPatch) {
        let props = self.props_of(bucket).clone().with(patch, self.nodes);
        self.search.provide_for(&props);
        let entries = self.entries_mut();
        let entry = entries.settled(Some(props));
        entries.buckets.insert(bucket.clone(), entry);
    }

    /// The full list that a change would store, or `None` for a reset.
    ///
    /// # Errors
    /// If Riak would refuse it.
    pub fn preview(&self, alteration: &Alteration) -> Result<Option<Props>, Vec<PropError>> {
        let (props, patch) = match *alteration {
            Alteration::Reset(bucket) => {
                let of_type = self.type_props(bucket.bucket_type().map(|name| &name[..]));
                let both = self.props(bucket).zip(of_type);
                let problem = both.and_then(|(own, of_type)| own.consistency_problem(of_type));
                return problem.map_or(Ok(None), |it| Err(vec![it]));
            }
            Alteration::Bucket(bucket, patch) => (self.props(bucket), patch),
            Alteration::Type(name, patch) => (
                self.type_props(Some(name)).filter(|_| name != "default"),
                patch,
            ),
        };
        let is_untyped =
            matches!(alteration, Alteration::Bucket(it, _) if it.bucket_type().is_none());
        props
            .ok_or_else(no_type)?
            .updated(patch, self.nodes, !is_untyped)
            .map(Some)
    }

    /// Makes a change as node `writer`, whose clock says `date`. Returns whether it was one.
    pub(crate) fn alter(
        &mut self,
        alteration: &Alteration,
        writer: NodeId,
        date: Micros,
    ) -> Result<bool, Vec<PropError>> {
        let props = self.preview(alteration)?;
        if let Alteration::Bucket(bucket, _) | Alteration::Reset(bucket) = *alteration
            && (self.rumour.entries.buckets.get(bucket)).and_then(|it| it.props.as_ref())
                == props.as_ref()
        {
            return Ok(false);
        }
        props.iter().for_each(|it| self.search.provide_for(it));
        let entries = self.entries_mut();
        let entry = entries.written(props, writer, date);
        match *alteration {
            Alteration::Type(name, _) => _ = entries.types.insert(name.clone(), entry),
            Alteration::Bucket(bucket, _) | Alteration::Reset(bucket) => {
                entries.buckets.insert(bucket.clone(), entry);
                if bucket.bucket_type().is_none() {
                    entries.ring_clock.increment(entries::actor(writer), 0);
                    self.rumour.seen = NodeSet::from_iter([writer]);
                }
            }
        }
        Ok(true)
    }

    fn entries_mut(&mut self) -> &mut Entries {
        self.revision += 1;
        Arc::make_mut(&mut self.rumour.entries)
    }

    pub(crate) fn rumour(&self) -> &Rumour {
        &self.rumour
    }

    /// Takes in what node `them` knows, at node `us`. Returns whether that had a change.
    pub(crate) fn hear(&mut self, rumour: &Rumour, us: NodeId, them: NodeId) -> bool {
        let (ours, theirs) = (self.rumour.entries.clone(), &rumour.entries);
        let merged = match ours.clock.compare(&theirs.clock) {
            Causality::After => ours.clone(),
            Causality::Equal if self.rumour.has_same_entries(rumour) => ours.clone(),
            Causality::Before => theirs.clone(),
            _ => Arc::new(ours.merge(theirs, us, them)),
        };
        let is_current = |it: &&Rumour| it.entries.ring_clock == merged.ring_clock;
        let witnesses = [&self.rumour, rumour].into_iter().filter(is_current);
        let mut seen = witnesses.fold(NodeSet::new(), |all, it| all.union(&it.seen));
        seen.extend((!merged.ring_clock.entries().is_empty()).then_some(us));
        let is_news = !Arc::ptr_eq(&merged, &ours) && merged != ours;
        self.rumour = Rumour {
            entries: merged,
            seen,
        };
        if is_news {
            self.revision += 1;
            let entries = &self.rumour.entries;
            if entries.feeds_search {
                entries.props().for_each(|it| self.search.provide_for(it));
            }
        }
        is_news
    }

    /// Whether `nodes` are all known to have seen the latest change to an untyped bucket. Riak
    /// keeps those in its ring, so until then the ring is not ready.
    pub fn is_known_to(&self, nodes: &NodeSet) -> bool {
        self.rumour.is_known_to(nodes)
    }
}

fn no_type() -> Vec<PropError> {
    vec![PropError {
        name: "bucket_type",
        reason: "no_type",
    }]
}
