//! The front matter of a task, and the tags in it.

use super::keys::Keys;
use super::syntax::trim;
use super::{Lifecycle, State};

/// The keys of a task, in order. The lists `After` and `Tags` are held as comma-separated text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub(super) keys: Keys,
}

impl Header {
    /// The value of a key. Names are case-sensitive.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.keys.get(key)
    }

    /// Sets a key, which keeps its place if it exists.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.keys.set(&key.into(), value.into());
    }

    /// Removes a key and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.keys.remove(key)
    }

    /// All keys and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.iter()
    }

    /// Whether the format takes the key for a list.
    pub fn is_list(key: &str) -> bool {
        matches!(key, "After" | "Tags")
    }

    /// The items of a comma-separated key such as `After`.
    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.get(key).unwrap_or_default().split(',').map(trim).filter(|item| !item.is_empty())
    }

    /// The status in upper case, whether or not the model knows it.
    pub fn status(&self, lifecycle: Lifecycle) -> String {
        self.given_status().unwrap_or(lifecycle.initial().name()).to_uppercase()
    }

    /// The status, if it is a state of the model.
    pub fn state(&self, lifecycle: Lifecycle) -> Option<State> {
        self.given_status().map_or(Some(lifecycle.initial()), |status| lifecycle.state(status))
    }

    /// The state of the model that comes closest to the status.
    pub fn adapted_state(&self, lifecycle: Lifecycle) -> State {
        self.given_status().and_then(State::named).map_or(lifecycle.initial(), |state| lifecycle.adapt(state))
    }

    fn given_status(&self) -> Option<&str> {
        self.get("Status").map(str::trim).filter(|status| !status.is_empty())
    }

    /// Who the task is assigned to, or empty.
    pub fn assignee(&self) -> &str {
        self.get("Assignee").unwrap_or_default().trim()
    }

    /// Assigns the task. An empty name removes the key.
    pub fn assign(&mut self, who: &str) {
        self.set_or_remove("Assignee", who.to_owned());
    }

    /// The tags, each `name` or `name:value`.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.list("Tags")
    }

    /// Whether the task has exactly the tag `name:value` or, for a plain `name`, that tag with any value.
    pub fn has_tag(&self, pattern: &str) -> bool {
        self.tags().any(|tag| tag_matches(pattern, tag))
    }

    /// Whether the task has exactly the tag `name:value`.
    pub fn has_tag_value(&self, name: &str, value: &str) -> bool {
        self.tags().any(|tag| tag.split_once(':') == Some((name, value)))
    }

    /// Puts a tag in the place of the first one of its name, or last, and drops the others of that name.
    pub fn set_tag(&mut self, tag: &str) {
        let name = tag.split_once(':').map_or(tag, |(name, _)| name);
        let mut new = Some(tag);
        let mut tags: Vec<_> =
            self.tags().filter_map(|old| if tag_matches(name, old) { new.take() } else { Some(old) }).collect();
        tags.extend(new);
        self.set("Tags", tags.join(", "));
    }

    /// Removes the tags that [`has_tag`](Self::has_tag) finds, and the key with the last one.
    pub fn remove_tag(&mut self, pattern: &str) {
        if self.has_tag(pattern) {
            let tags: Vec<_> = self.tags().filter(|tag| !tag_matches(pattern, tag)).collect();
            self.set_or_remove("Tags", tags.join(", "));
        }
    }

    pub(super) fn normalise_lists(&mut self) {
        for key in ["After", "Tags"] {
            if self.get(key).is_some() {
                self.keys.set(key, self.list(key).collect::<Vec<_>>().join(", "));
            }
        }
    }

    fn set_or_remove(&mut self, key: &str, value: String) {
        if value.is_empty() {
            self.remove(key);
        } else {
            self.set(key, value);
        }
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Header {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self { keys: pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect() }
    }
}

fn tag_matches(pattern: &str, tag: &str) -> bool {
    tag == pattern || tag.split_once(':').is_some_and(|(name, _)| name == pattern)
}
