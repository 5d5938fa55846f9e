//! Values of a command-line option for shells to complete.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Command};

/// A parser that names some values, and leaves it to the one it wraps to accept or refuse any.
#[derive(Clone)]
pub(crate) struct Suggesting<P> {
    parser: P,
    values: Vec<String>,
}

impl<P> Suggesting<P> {
    pub(crate) fn new(values: impl IntoIterator<Item = impl Into<String>>, parser: P) -> Self {
        Self { parser, values: values.into_iter().map(Into::into).collect() }
    }
}

impl<P: TypedValueParser> TypedValueParser for Suggesting<P> {
    type Value = P::Value;

    fn parse_ref(&self, command: &Command, argument: Option<&Arg>, value: &OsStr) -> Result<P::Value, clap::Error> {
        self.parser.parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        if self.values.is_empty() { None } else { Some(Box::new(self.values.iter().map(PossibleValue::new))) }
    }
}
