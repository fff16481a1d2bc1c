//! What Linux tells of a process and its descendants. Other systems tell nothing.

use std::{fs, os::unix::fs::MetadataExt};

use rustix::process::Pid;

/// The text of the file `name` of each of its threads.
fn of_threads(process: Pid, name: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter();
    let files = threads
        .flatten()
        .flatten()
        .map(move |it| it.path().join(name));
    files.filter_map(|it| fs::read_to_string(it).ok())
}

pub(super) fn children(process: Pid) -> Vec<Pid> {
    let lists = of_threads(process, "children").collect::<String>();
    let numbers = lists.split_whitespace().filter_map(|it| it.parse().ok());
    numbers.filter_map(Pid::from_raw).collect()
}

pub(super) fn has_threads(process: Pid) -> bool {
    // The folder has two links, and one for each thread.
    fs::metadata(format!("/proc/{process}/task")).is_ok_and(|it| it.nlink() > 3)
}

/// Whether any thread of it or of a descendant runs, or waits only for a core or a disk.
pub(super) fn is_busy(process: Pid) -> bool {
    let runs = |stat: String| {
        let after_name = stat.rsplit_once(") ");
        after_name.is_some_and(|it| it.1.starts_with(['R', 'D']))
    };
    of_threads(process, "stat").any(runs) || children(process).into_iter().any(is_busy)
}
