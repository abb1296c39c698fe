//! Ctrl-C.

use pipewright_engine::Cancel;

use crate::failure::Failure;

/// A token that Ctrl-C cancels.
pub fn interrupts() -> Result<Cancel, Failure> {
    let cancel = Cancel::default();
    cancel_on_interrupt(&cancel).map_err(Failure::trouble).map(|()| cancel)
}

/// The first signal cancels, the second skips the waits, and the third leaves at once. Even then nothing is left
/// behind, since each worker ends its job when its stream closes.
#[cfg(unix)]
pub fn cancel_on_interrupt(cancel: &Cancel) -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let (mut signals, cancel) = (signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?, cancel.clone());
    std::thread::spawn(move || {
        for (count, _) in signals.forever().enumerate() {
            match count {
                0 => cancel.cancel(),
                1 => cancel.hurry(),
                _ => std::process::exit(crate::failure::Status::Failed as i32),
            }
        }
    });
    Ok(())
}

/// Elsewhere Ctrl-C ends the process, and with it every worker's stream.
#[cfg(not(unix))]
pub fn cancel_on_interrupt(_: &Cancel) -> std::io::Result<()> {
    Ok(())
}
