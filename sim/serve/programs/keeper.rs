//! Sees to it that no program outlives this process, even if that is killed.
//!
//! Each program leads a process group. A shell is told of the groups that there are, through a
//! pipe. However this process ends, the pipe then closes, and the shell kills the groups.
//!
//! A process may leave its group, as daemons and `timeout` do. On Linux the shell finds it through
//! its parent, and if that has ended, this process has adopted it: it is then a *stray*.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use itertools::{Itertools, chain};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, waitpid,
};

use super::tree;

const SCRIPT: &str = r#"
end() (
  for it; do
    kill -s STOP "$it"
    end $(cat /proc/"$it"/task/*/children)
    kill -s KILL -- "-$it" "$it"
  done
)
while read -r line; do all=$line; done
end $all"#;

struct Keeper {
    shell: Option<Child>,
    /// The children that are no program's: the shell, and any that this process began with.
    spared: Vec<Pid>,
    /// How many groups there have been.
    count: u64,
    /// By that count: the leader of each group that has not ended, once it has started.
    groups: BTreeMap<u64, Option<Pid>>,
    /// Each with the count at which it was first seen. It came from a group before that.
    strays: Vec<(Pid, u64)>,
}

fn keeper() -> MutexGuard<'static, Keeper> {
    static KEEPER: Mutex<Keeper> = Mutex::new(Keeper {
        shell: None,
        spared: Vec::new(),
        count: 0,
        groups: BTreeMap::new(),
        strays: Vec::new(),
    });
    KEEPER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Keeper {
    /// Starts the shell. It has a group of its own, so Ctrl-C does not reach it.
    fn hire(&mut self) -> io::Result<()> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).process_group(0);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        self.shell = Some(command.stdin(Stdio::piped()).spawn()?);
        self.spared = tree::children(getpid());
        // Strays that could not be listed would never be waited for.
        #[cfg(target_os = "linux")]
        if !self.spared.is_empty() {
            _ = rustix::process::set_child_subreaper(Some(getpid()));
        }
        Ok(())
    }

    fn tell(&mut self) {
        let strays = self.strays.iter().map(|it| &it.0);
        let all = chain(self.groups.values().flatten(), strays);
        let line = format!("{}\n", all.format(" "));
        if let Some(pipe) = self.shell.as_mut().and_then(|it| it.stdin.as_mut()) {
            // Without the shell, each group still ends when it is dropped.
            _ = pipe.write_all(line.as_bytes());
        }
    }

    fn list_strays(&mut self) {
        let is_known = |it: &Pid| chain(&self.spared, self.groups.values().flatten()).contains(it);
        let seen = |it| self.strays.iter().find(|stray| stray.0 == it).copied();
        let strays = tree::children(getpid())
            .into_iter()
            .filter(|it| !is_known(it));
        self.strays = (strays.map(|it| seen(it).unwrap_or((it, self.count)))).collect();
    }
}

/// Kills the strays that no running program can have started.
pub(super) fn end_strays() {
    let mut keeper = keeper();
    keeper.list_strays();
    let oldest = keeper.groups.keys().next().map_or(u64::MAX, |it| *it);
    keeper.strays.retain(|&(stray, seen)| {
        seen > oldest || {
            _ = kill_process(stray, Signal::KILL);
            matches!(waitpid(Some(stray), WaitOptions::NOHANG), Ok(None))
        }
    });
    keeper.tell();
}

/// Tells the shell, if it runs, of the strays. It could not find them once this process is killed.
pub(super) fn report_strays() {
    let mut keeper = keeper();
    if keeper.shell.is_some() {
        keeper.list_strays();
        keeper.tell();
    }
}

/// Has the shell kill whatever is left, and waits for that. Until the result is dropped, no run can
/// start a program, or take those deaths for failures.
pub fn dismiss_keeper() -> impl Sized {
    report_strays();
    let mut keeper = keeper();
    _ = keeper.shell.take().map(|mut shell| shell.wait());
    keeper
}

/// A process group, which is killed when this is dropped. It must last until its leader has been
/// waited for, so that the leader is never taken for a stray.
pub(super) struct Group {
    number: u64,
    leader: Option<Pid>,
}

impl Group {
    /// One whose leader is about to start.
    pub fn new() -> io::Result<Group> {
        let mut keeper = keeper();
        if keeper.shell.is_none() {
            keeper.hire()?;
        }
        let (number, leader) = (keeper.count, None);
        keeper.count += 1;
        keeper.groups.insert(number, leader);
        Ok(Group { number, leader })
    }

    pub fn set_leader(&mut self, leader: Option<Pid>) {
        let mut keeper = keeper();
        self.leader = leader;
        keeper.groups.insert(self.number, leader);
        keeper.tell();
    }

    pub fn kill(&mut self) {
        // Mostly nothing is left of it.
        _ = (self.leader.take()).map(|it| kill_process_group(it, Signal::KILL));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        let mut keeper = keeper();
        keeper.groups.remove(&self.number);
        keeper.tell();
    }
}
