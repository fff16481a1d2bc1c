//! What Ctrl-C and the signals like it do, where the process cannot simply end.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::output;

/// The shell's status for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

static STOP: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// From now on a signal ends users' programs before it ends the process.
pub(super) fn catch() {
    // It may have been set already. Without it, a signal still ends the process.
    _ = ctrlc::set_handler(|| {
        if STOP
            .get()
            .is_some_and(|it| !it.swap(true, Ordering::Relaxed))
        {
            return output::note("Finishing the work in hand; Ctrl-C again stops at once.");
        }
        #[cfg(all(unix, feature = "serve"))]
        let _barred = crate::serve::programs::dismiss_keeper();
        std::process::exit(INTERRUPTED);
    });
}

/// As [`catch`], but a signal only sets `stop`, unless that is set already.
pub(super) fn ask_first(stop: Arc<AtomicBool>) {
    _ = STOP.set(stop);
    catch();
}
