//! Objects: version vectors, siblings, tombstones and data types.

pub mod datatype;
