//! Makes the secret policy of each output explicit.

use crate::value::Value;

/// A value with a secret policy. The encoders and the conversion to the public `Value` accept only this
/// type, so an output that has not chosen a policy does not compile.
#[derive(Clone, Copy, Debug)]
pub struct OutputValue<'a>(Value<'a>);

impl<'a> OutputValue<'a> {
    pub fn into_value(self) -> Value<'a> {
        self.0
    }
}

impl<'a> Value<'a> {
    /// The policy for output that must contain secrets: pillars, node files, `show` and the library's results.
    pub fn reveal_secrets(self) -> OutputValue<'a> {
        OutputValue(self)
    }

    /// The policy for all other output. Each parameter value in `self` must be a result of `Secrets`.
    pub fn assume_masked(self) -> OutputValue<'a> {
        OutputValue(self)
    }
}
