//! The topmost layer: options given on the command line, or set by key in a program.

use std::path::Path;

use clap::builder::StringValueParser;
use clap::{Arg, ArgAction, ArgMatches};

use super::fault::Problem;
use super::layer::{FollowupEntry, Given, Layer, Setting, Settings};
use super::options::{Key, Shape};
use super::{Fault, Origin};
use crate::suggesting::Suggesting;

/// Options that override those of a definition, in the order of a command line. They are checked when it is loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides(Vec<(String, String)>);

/// The flags of all definition options, under a heading for each group. [`Overrides::from_matches`] reads them.
pub(crate) fn arguments() -> impl Iterator<Item = Arg> {
    Key::ALL.iter().map(|key| {
        let spec = key.spec();
        let choices = key.choices();
        let choices = (!choices.is_empty()).then(|| choices.join("|"));
        let notes: String = choices.into_iter().chain(spec.notes()).map(|note| format!(" [{note}]")).collect();
        let argument = Arg::new(spec.name).long(spec.name).short(key.short());
        let argument = argument.help(format!("{}{notes}", spec.help)).help_heading(key.heading());
        match spec.shape {
            Shape::Flag => argument.action(ArgAction::SetTrue).overrides_with(spec.name),
            // A template such as "--next DONE {id}" starts with a dash. Each value is kept, because order matters.
            Shape::One(value) | Shape::Many(value) => {
                let parser = Suggesting::new([key.choices(), key.states()].concat(), StringValueParser::new());
                let argument = argument.value_parser(parser).hide_possible_values(true);
                argument.action(ArgAction::Append).value_name(value.to_uppercase()).allow_hyphen_values(true)
            }
        }
    })
}

impl Overrides {
    /// The options of a command that has the flags of all definition options.
    #[doc(hidden)]
    pub fn from_matches(matches: &ArgMatches) -> Self {
        let mut given = Vec::new();
        for name in Key::ALL.iter().map(|key| key.name()) {
            if let Ok(Some(true)) = matches.try_get_one::<bool>(name) {
                given.push((0, name, "true"));
            } else if let Ok(Some(values)) = matches.try_get_many::<String>(name) {
                let indices = matches.indices_of(name).into_iter().flatten();
                given.extend(indices.zip(values).map(|(index, value)| (index, name, value.as_str())));
            }
        }
        given.sort_by_key(|(index, ..)| *index);
        Self(given.into_iter().map(|(_, name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Gives an option, named as its flag without the dashes. A repeatable one collects its values; of any other, the
    /// last value counts. A flag takes `true` or `false`.
    pub fn set(mut self, option: &str, value: impl Into<String>) -> Self {
        self.0.push((option.to_owned(), value.into()));
        self
    }

    /// Switches a flag on.
    pub fn flag(self, option: &str) -> Self {
        self.set(option, "true")
    }

    /// `dir` is what relative paths start from.
    pub(super) fn layer(&self, dir: &Path, faults: &mut Vec<Fault>) -> Layer {
        let mut layer = Layer::default();
        for (name, value) in &self.0 {
            if let Err(problem) = add(&mut layer, name, value, dir) {
                faults.push(problem.at(name, &Origin::COMMAND_LINE));
            }
        }
        layer
    }
}

fn add(layer: &mut Layer, name: &str, value: &str, dir: &Path) -> Result<(), Problem> {
    let origin = Origin::COMMAND_LINE;
    let known = Key::ALL.iter().map(|key| key.name());
    let key = Key::named(name).ok_or_else(|| Problem::new("there is no such option").suggest(name, known))?;
    let shape = key.spec().shape;
    if shape == Shape::Flag && value.parse::<bool>().is_err() {
        return Err(Problem::invalid(value, "true or false"));
    }
    if matches!(key, Key::FollowupSkill | Key::FollowupText | Key::FollowupFile) {
        let entry = FollowupEntry { settings: Settings::default(), origin: origin.clone() };
        layer.followups.get_or_insert_default().push(entry);
    }
    let settings = match layer.followups.as_mut().and_then(|entries| entries.last_mut()) {
        _ if !key.is_followup() => &mut layer.settings,
        Some(entry) => &mut entry.settings,
        None => return Err("must come after --followup-skill, --followup-text or --followup-file".into()),
    };
    let new = || Setting { origin: origin.clone(), dir: dir.to_owned(), ..Setting::default() };
    let values = &mut settings.0.entry(key).or_insert_with(new).values;
    if !matches!(shape, Shape::Many(_)) && values.pop().is_some() && key.is_followup() {
        return Err("given twice for one follow-up".into());
    }
    values.push(Given { text: value.to_owned(), origin });
    Ok(())
}
