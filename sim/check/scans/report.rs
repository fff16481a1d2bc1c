//! What a scan did with each key.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// How many keys of each class a report names.
const NAMED: usize = 100;

/// What a scan did with one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Right,
    Changed,
    Missing,
    DeletedEarlier,
    Repeated,
}

/// The keys of one class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyList {
    /// How many there are.
    pub count: u64,
    /// The first hundred, in the order of their first use in the run.
    pub keys: Vec<String>,
}

/// The class of each key that a scan returned, or might have returned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanReport {
    /// How many keys were returned, and were certainly present throughout.
    pub right: u64,
    /// Keys whose entries changed during the scan, or may have. Either answer is allowed.
    pub changed: KeyList,
    /// Keys that were certainly present throughout, and were left out.
    pub missing: KeyList,
    /// Keys that were returned although the entry had been deleted or replaced before the scan, or never existed.
    pub deleted_earlier: KeyList,
    /// Keys that were returned too often.
    pub repeated: KeyList,
}

impl ScanReport {
    pub(super) fn add(&mut self, class: Class, key: &[u8]) {
        let list = match class {
            Class::Right => return self.right += 1,
            Class::Changed => &mut self.changed,
            Class::Missing => &mut self.missing,
            Class::DeletedEarlier => &mut self.deleted_earlier,
            Class::Repeated => &mut self.repeated,
        };
        list.count += 1;
        if list.keys.len() < NAMED {
            list.keys.push(String::from_utf8_lossy(key).into_owned());
        }
    }
}

/// As in `97 right; 3 changed during the scan (15, 67, 86)`.
impl fmt::Display for ScanReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} right", self.right)?;
        let classes = [
            (&self.changed, "changed during the scan"),
            (&self.missing, "missing"),
            (&self.deleted_earlier, "deleted earlier"),
            (&self.repeated, "repeated"),
        ];
        for (list, class) in classes.into_iter().filter(|(list, _)| list.count > 0) {
            let shown = &list.keys[..list.keys.len().min(8)];
            let more = if list.count > shown.len() as u64 {
                ", …"
            } else {
                ""
            };
            let shown = shown.iter().map(|key| key.escape_debug()).format(", ");
            write!(f, "; {} {class} ({shown}{more})", list.count)?;
        }
        Ok(())
    }
}
