//! Sees to it that no program outlives this process, even if that is killed.
//!
//! Each program leads a process group. A shell is told of the groups that there are, through a
//! pipe. However this process ends, the pipe then closes, and the shell kills the groups.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};

const SCRIPT: &str =
    r#"while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups"#;

struct Keeper {
    shell: Option<Child>,
    groups: Vec<Pid>,
}

fn keeper() -> MutexGuard<'static, Keeper> {
    static KEEPER: Mutex<Keeper> = Mutex::new(Keeper {
        shell: None,
        groups: Vec::new(),
    });
    KEEPER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Keeper {
    fn tell(&mut self) {
        let groups = self.groups.iter().map(|it| -it.as_raw_nonzero().get());
        let line = format!("{}\n", groups.format(" "));
        if let Some(pipe) = self.shell.as_mut().and_then(|it| it.stdin.as_mut()) {
            // Without the shell, each group still ends when it is dropped.
            _ = pipe.write_all(line.as_bytes());
        }
    }
}

/// Starts the shell, unless it runs. It has a group of its own, so Ctrl-C does not reach it.
pub(super) fn hire() -> io::Result<()> {
    let shell = &mut keeper().shell;
    if shell.is_none() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        *shell = Some(command.spawn()?);
    }
    Ok(())
}

/// Ends the shell, if it runs, and waits for that.
pub fn dismiss_keeper() {
    _ = keeper().shell.take().map(|mut shell| shell.wait());
}

/// A process group, which is killed when this is dropped.
pub(super) struct Group(Pid);

impl Group {
    pub fn of(leader: u32) -> Option<Group> {
        let (leader, mut keeper) = (Pid::from_raw(leader.try_into().ok()?)?, keeper());
        keeper.groups.push(leader);
        keeper.tell();
        Some(Group(leader))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Mostly nothing is left of it.
        _ = kill_process_group(self.0, Signal::KILL);
        let mut keeper = keeper();
        keeper.groups.retain(|it| *it != self.0);
        keeper.tell();
    }
}
