//! One value with its metadata, as a client writes it.

use bytes::Bytes;

use super::Term;
use super::datatype::Crdt;

/// A tagged link to another object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    /// The target's bucket.
    pub bucket: Bytes,
    /// The target's key.
    pub key: Bytes,
    /// The link's tag.
    pub tag: Bytes,
}

/// What a client may attach to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The media type.
    pub content_type: Option<Bytes>,
    /// The character set.
    pub charset: Option<Bytes>,
    /// The content encoding.
    pub encoding: Option<Bytes>,
    /// Secondary index entries: a lower-case index name and a term.
    pub indexes: Vec<(Bytes, Term)>,
    /// Links to other objects.
    pub links: Vec<Link>,
    /// The user's own names and values.
    pub user: Vec<(Bytes, Bytes)>,
}

impl Metadata {
    fn size(&self) -> usize {
        let indexes = self.indexes.iter().map(|(name, term)| match term {
            Term::Int(_) => name.len() + size_of::<i64>(),
            Term::Bin(text) => name.len() + text.len(),
        });
        let links = self
            .links
            .iter()
            .map(|it| it.bucket.len() + it.key.len() + it.tag.len());
        let user = self
            .user
            .iter()
            .map(|(name, value)| name.len() + value.len());
        indexes.chain(links).chain(user).sum()
    }
}

static NO_METADATA: Metadata = Metadata {
    content_type: None,
    charset: None,
    encoding: None,
    indexes: Vec::new(),
    links: Vec::new(),
    user: Vec::new(),
};

/// A value, a tombstone or a data type's state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Content {
    /// The value. It is empty for a tombstone and for a data type.
    pub value: Bytes,
    /// Bytes that count as part of the value, and that nobody reads, so they are not kept.
    pub padding: u32,
    /// Whether this is a tombstone.
    pub deleted: bool,
    /// Boxed, because most simulated values have none. See [`Content::metadata`].
    pub metadata: Option<Box<Metadata>>,
    /// The state of a counter, set or map.
    pub crdt: Option<Box<Crdt>>,
}

impl Content {
    /// A plain value with no metadata.
    pub fn new(value: impl Into<Bytes>) -> Content {
        Content {
            value: value.into(),
            ..Content::default()
        }
    }

    /// What a delete writes.
    pub fn tombstone() -> Content {
        Content {
            deleted: true,
            ..Content::default()
        }
    }

    /// The same content with `metadata`.
    #[must_use]
    pub fn with_metadata(mut self, metadata: Metadata) -> Content {
        self.metadata = (metadata != NO_METADATA).then(|| Box::new(metadata));
        self
    }

    /// The same content, weighing as much as a value of `size` bytes if it is shorter.
    #[inline]
    #[must_use]
    pub fn padded_to(mut self, size: u64) -> Content {
        let padding = size.saturating_sub(self.value.len() as u64);
        self.padding = u32::try_from(padding).unwrap_or(u32::MAX);
        self
    }

    /// The bytes that count towards `max_object_size`: those that clients have put there.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        let metadata = self.metadata.as_deref().map_or(0, Metadata::size);
        self.value.len()
            + self.padding as usize
            + metadata
            + self.crdt.as_deref().map_or(0, Crdt::size)
    }

    /// The metadata, which may be empty.
    #[inline]
    pub fn metadata(&self) -> &Metadata {
        self.metadata.as_deref().unwrap_or(&NO_METADATA)
    }
}

impl From<Crdt> for Content {
    fn from(state: Crdt) -> Content {
        Content {
            crdt: Some(Box::new(state)),
            ..Content::default()
        }
    }
}
