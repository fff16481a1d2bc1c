//! The scenario file format and its validation.

mod check_name;

pub use check_name::{Check, UnknownCheck};
