//! A lock that an op may hold while it waits for another op. Those behind it can be cancelled.

use ff_framework::Cancellation;
use ff_tensor::Result;

use crate::Monitor;

/// It knows whether a turn is under way.
#[derive(Default)]
pub struct Turns(Monitor<bool>);

/// The turn ends when this is dropped.
#[must_use]
pub struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn take(&self, cancellation: &Cancellation) -> Result<Turn<'_>> {
        self.0.wait(cancellation, |is_taken| {
            Ok((!std::mem::replace(is_taken, true)).then_some(()))
        })?;
        Ok(Turn(self))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.0.change(|is_taken| *is_taken = false);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use ff_framework::Signal;
    use ff_tensor::Code;
    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn a_wait_for_a_turn_ends_with_the_turn_before_or_with_its_run() {
        let turns = Turns::default();
        let first = Mutex::new(turns.take(&Cancellation::default()).ok());

        let signal = Signal::default();
        let cancel = || signal.raise();
        let cancelled = Cancellation { on_block: Some(&cancel), ..Cancellation::on(&signal) };
        assert_eq!(turns.take(&cancelled).err().map(|error| error.code()), Some(Code::Cancelled));

        thread::scope(|scope| {
            let end_first = || drop(scope.spawn(|| drop(first.lock().take())));
            let patient = Cancellation { on_block: Some(&end_first), ..Cancellation::default() };
            assert!(turns.take(&patient).is_ok());
        });
    }
}
