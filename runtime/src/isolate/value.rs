//! Copies a script's value out of the isolate, within limits.
//!
//! serde_v8 carries values in, but cannot be trusted with the way out: nothing can interrupt Rust code, and a few
//! shared references or one sparse array would keep it copying for hours. It also takes anything for a boolean.

use std::fmt::Display;

use ase_runtime_core::deno_core::v8;
use serde_json::{Map, Number, Value};

const DEEPEST_NESTING: usize = 100;
const MOST_VALUES: usize = 4_000_000;
const MOST_TEXT: usize = 256 << 20;

pub(super) enum Refusal {
    /// The value is no data or too large, as this message says.
    Unfit(String),
    /// A getter or proxy threw, or was terminated. The exception is still on its way.
    Threw,
}

/// Reads a value much as `JSON.stringify` does, but refuses what that would turn into `null`, and also takes maps,
/// sets, bytes and integers of 64 bits. `subject` is what a message calls the value.
pub(super) fn read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    subject: impl Display,
    value: v8::Local<'s, v8::Value>,
) -> Result<Value, Refusal> {
    let mut reader = Reader { ancestors: Vec::new(), values: 0, text: 0 };
    reader.read(scope, value).map_err(|fault| match fault {
        Fault::Threw => Refusal::Threw,
        Fault::TooLarge(problem) => Refusal::Unfit(format!("{subject}: {problem}")),
        Fault::NoData { path, what } => Refusal::Unfit(format!("{subject}{path}: {what} is not data")),
    })
}

enum Fault {
    Threw,
    TooLarge(String),
    NoData { path: String, what: &'static str },
}

impl Fault {
    fn no_data(what: &'static str) -> Self {
        Self::NoData { path: String::new(), what }
    }

    fn below(self, step: impl Display) -> Self {
        match self {
            Self::NoData { path, what } => Self::NoData { path: format!("{step}{path}"), what },
            other => other,
        }
    }
}

struct Reader<'s> {
    ancestors: Vec<v8::Local<'s, v8::Object>>,
    values: usize,
    text: usize,
}

type Scope<'s, 'i> = v8::PinScope<'s, 'i>;

impl<'s> Reader<'s> {
    fn read(&mut self, scope: &mut Scope<'s, '_>, value: v8::Local<'s, v8::Value>) -> Result<Value, Fault> {
        if value.is_null_or_undefined() {
            Ok(Value::Null)
        } else if value.is_boolean() {
            Ok(value.is_true().into())
        } else if value.is_string() {
            self.read_text(scope, value).map(Value::String)
        } else if let Ok(number) = value.try_cast::<v8::Number>() {
            let number = number.value();
            let whole = (number.fract() == 0.0 && number.abs() < 2f64.powi(63)).then(|| Number::from(number as i64));
            whole.or(Number::from_f64(number)).map(Value::Number).ok_or(Fault::no_data("a number that is not finite"))
        } else if let Ok(integer) = value.try_cast::<v8::BigInt>() {
            match (integer.i64_value(), integer.u64_value()) {
                ((signed, true), _) => Ok(signed.into()),
                (_, (unsigned, true)) => Ok(unsigned.into()),
                _ => Err(Fault::no_data("a BigInt beyond 64 bits")),
            }
        } else if value.is_function() {
            Err(Fault::no_data("a function"))
        } else if value.is_promise() {
            Err(Fault::no_data("a promise"))
        } else {
            let object = value.try_cast::<v8::Object>().map_err(|_| Fault::no_data("a symbol"))?;
            if self.ancestors.contains(&object) {
                return Err(Fault::no_data("an object that contains itself"));
            }
            if self.ancestors.len() == DEEPEST_NESTING {
                return Err(Fault::TooLarge(format!("nested deeper than {DEEPEST_NESTING} levels")));
            }
            self.ancestors.push(object);
            let copy = self.read_object(scope, object);
            self.ancestors.pop();
            copy
        }
    }

    fn read_object(&mut self, scope: &mut Scope<'s, '_>, object: v8::Local<'s, v8::Object>) -> Result<Value, Fault> {
        let mut target = object.cast::<v8::Value>();
        while let Ok(proxy) = target.try_cast::<v8::Proxy>() {
            target = proxy.get_target(scope);
        }
        if let Ok(array) = target.try_cast::<v8::Array>() {
            return self.read_list(scope, object, array.length() as usize);
        }
        if let Ok(array) = object.try_cast::<v8::TypedArray>() {
            return self.read_list(scope, object, array.length());
        }
        if let Ok(set) = object.try_cast::<v8::Set>() {
            let members = set.as_array(scope);
            return self.read_list(scope, members.into(), members.length() as usize);
        }
        if let Ok(map) = object.try_cast::<v8::Map>() {
            let pairs = map.as_array(scope);
            return self.read_entries(scope, pairs.length() / 2, |scope, index| {
                pairs.get_index(scope, 2 * index).zip(pairs.get_index(scope, 2 * index + 1))
            });
        }
        let name = v8::String::new(scope, "toJSON").ok_or(Fault::Threw)?;
        if let Ok(to_json) = object.get(scope, name.into()).ok_or(Fault::Threw)?.try_cast::<v8::Function>() {
            let data = to_json.call(scope, object.into(), &[]).ok_or(Fault::Threw)?;
            if data != object {
                return self.read(scope, data);
            }
        }
        let keys = object.get_own_property_names(scope, Default::default()).ok_or(Fault::Threw)?;
        self.read_entries(scope, keys.length(), |scope, index| {
            let key = keys.get_index(scope, index)?;
            Some((key, object.get(scope, key)?))
        })
    }

    fn read_list(
        &mut self,
        scope: &mut Scope<'s, '_>,
        list: v8::Local<'s, v8::Object>,
        length: usize,
    ) -> Result<Value, Fault> {
        self.count(length)?;
        let items = (0..length as u32).map(|index| {
            let item = list.get_index(scope, index).ok_or(Fault::Threw)?;
            self.read(scope, item).map_err(|fault| fault.below(format_args!("[{index}]")))
        });
        items.collect()
    }

    /// Methods are left out, so that the data of a module's exports can be read.
    fn read_entries(
        &mut self,
        scope: &mut Scope<'s, '_>,
        length: u32,
        entry: impl Fn(&mut Scope<'s, '_>, u32) -> Option<(v8::Local<'s, v8::Value>, v8::Local<'s, v8::Value>)>,
    ) -> Result<Value, Fault> {
        self.count(length as usize)?;
        let mut entries = Map::new();
        for index in 0..length {
            let (key, value) = entry(scope, index).ok_or(Fault::Threw)?;
            if !value.is_undefined() && !value.is_function() {
                let key = self.read_text(scope, key)?;
                let value = self.read(scope, value).map_err(|fault| fault.below(format_args!(".{key}")))?;
                entries.insert(key, value);
            }
        }
        Ok(entries.into())
    }

    fn read_text(&mut self, scope: &mut Scope<'s, '_>, value: v8::Local<'s, v8::Value>) -> Result<String, Fault> {
        let text = value.to_string(scope).ok_or(Fault::Threw)?;
        self.text += text.length();
        if self.text > MOST_TEXT {
            return Err(Fault::TooLarge(format!("more than {MOST_TEXT} characters of text")));
        }
        Ok(text.to_rust_string_lossy(scope))
    }

    fn count(&mut self, values: usize) -> Result<(), Fault> {
        self.values += values;
        if self.values > MOST_VALUES {
            return Err(Fault::TooLarge(format!("more than {MOST_VALUES} values")));
        }
        Ok(())
    }
}
