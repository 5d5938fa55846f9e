//! Holds the table of options in `docs/cli.md` to the command line.

use std::fmt::Write;

use super::kind;
use crate::definition::reference::{check_page, escape};
use crate::definition::{Kinds, arguments};

#[test]
fn the_generated_table_of_start_options_is_current() {
    let kinds = Kinds::default();
    let [adhoc, with_modes] = ["adhoc", "implementer"].map(|name| kind::define(kinds.get(name).unwrap(), "start"));
    let mode = with_modes.get_arguments().filter(|argument| argument.get_id() == "mode");
    let options = adhoc.get_arguments().chain(mode);

    let mut page = "\n| Option | Meaning | Default |\n|---|---|---|\n".to_owned();
    for option in options.filter(|option| arguments().all(|other| other.get_id() != option.get_id())) {
        let short = option.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
        let name = option.get_value_names().filter(|_| option.get_action().takes_values());
        let value = name.map(|names| format!(" <{}>", names[0].to_lowercase())).unwrap_or_default();
        let help = escape(&option.get_help().unwrap().to_string()).replace('|', "\\|");
        let (help, default) = match (option.get_id().as_str(), help.split_once(" [default: ")) {
            ("mode", _) => ("Which definition of a [built-in kind](builtins.md) to run", "its first".into()),
            (_, Some((help, default))) => (help, default.trim_end_matches(']').into()),
            (_, None) => {
                (&*help, option.get_default_values().first().map(|text| text.to_string_lossy()).unwrap_or_default())
            }
        };
        writeln!(page, "| `{short}--{}{value}` | {help} | {default} |", option.get_long().unwrap()).unwrap();
    }
    check_page("docs/cli.md", &page);
}
