//! Sub-agents and skills: reads their serde types from a located tree, so that each fault keeps its place.

use std::sync::Arc;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::fault::Problem;
use super::{Fault, Origin};
use crate::tool::Finding;
use crate::yaml::{Entry, Node, Position, Value};

/// A value, and where it was written.
pub(super) struct Located<T> {
    pub(super) value: T,
    pub(super) place: Arc<Place>,
}

/// The tree that a value was read from.
#[derive(Debug)]
pub(super) struct Place {
    node: Node,
    file: Origin,
}

/// Where each of a definition's sub-agents and skills was written.
#[derive(Clone, Debug)]
pub(super) struct Places {
    pub(super) subagents: Vec<Arc<Place>>,
    pub(super) skills: Vec<Arc<Place>>,
}

impl Places {
    pub(super) fn locate(&self, Finding { path, message }: Finding) -> Fault {
        let is_subagent = path.first().is_some_and(|key| key == "agents");
        let (key, places) = if is_subagent { ("agents", &self.subagents) } else { ("skills", &self.skills) };
        let place = path.get(1).and_then(|index| places.get(index.parse::<usize>().ok()?));
        Problem::new(message).at(key, &place.map(|place| place.origin_of(&path[2..])).unwrap_or_default())
    }
}

impl<T: DeserializeOwned> Located<T> {
    /// Reads one item of the list `key` of a file.
    pub(super) fn read(key: &str, node: &Node, file: &Origin) -> Result<Self, Box<Fault>> {
        match T::deserialize(Tree(node)) {
            Ok(value) => Ok(Self { value, place: Arc::new(Place { node: node.clone(), file: file.clone() }) }),
            Err(error) => {
                Err(error.problem.at(key, &file.at(error.position.as_ref().unwrap_or(&node.position))).into())
            }
        }
    }
}

impl Place {
    /// The place of the field that these keys and list positions lead to, or as near to it as they get.
    pub(super) fn origin_of(&self, path: &[String]) -> Origin {
        let mut node = &self.node;
        for step in path {
            node = node.get(step).or_else(|| node.as_list()?.get(step.parse::<usize>().ok()?)).unwrap_or(node);
        }
        self.file.at(&node.position)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", problem.message)]
struct Error {
    problem: Problem,
    position: Option<Position>,
}

impl Error {
    /// The innermost place is the most telling one, and comes first.
    fn at(mut self, position: &Position) -> Self {
        self.position.get_or_insert_with(|| position.clone());
        self
    }
}

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self { problem: Problem::new(message.to_string().replace('`', "\"")), position: None }
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self { problem: Problem::unknown("field", field, expected), position: None }
    }
}

struct Tree<'a>(&'a Node);

impl<'de> Deserializer<'de> for Tree<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let value = match (&self.0.value, self.0.as_bool()) {
            (_, Some(flag)) => visitor.visit_bool(flag),
            (Value::Null, _) => visitor.visit_unit(),
            (Value::Scalar { text, .. }, _) => visitor.visit_str(text),
            (Value::List(items), _) => visitor.visit_seq(Items(items.iter())),
            (Value::Map(entries), _) => visitor.visit_map(Entries(entries.iter(), None)),
        };
        value.map_err(|error: Error| error.at(&self.0.position))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self.0.as_str() {
            Some(text) => visitor.visit_enum(StrDeserializer::new(text)),
            None => self.deserialize_any(visitor),
        }
    }

    /// Serde would also fill a struct from a list, field by field.
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self.0.value {
            Value::List(_) => Err(de::Error::invalid_type(de::Unexpected::Other("list"), &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq
        tuple tuple_struct map identifier ignored_any
    }
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.0.next().map(|node| seed.deserialize(Tree(node)).map_err(|error| error.at(&node.position))).transpose()
    }
}

struct Entries<'a>(indexmap::map::Iter<'a, String, Entry>, Option<&'a Node>);

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some((name, entry)) = self.0.next() else { return Ok(None) };
        self.1 = Some(&entry.node);
        seed.deserialize(StrDeserializer::new(name)).map(Some).map_err(|error: Error| error.at(&entry.key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let node = self.1.take().ok_or_else(|| <Error as de::Error>::custom("a value was asked for before its key"))?;
        seed.deserialize(Tree(node)).map_err(|error| error.at(&node.position))
    }
}
