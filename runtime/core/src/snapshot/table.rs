//! Tables of named files in the build's output folder, which the program embeds.

use std::path::Path;
use std::{fs, io};

/// Writes one file per entry, an index, and `<table>.rs`: a Rust slice that embeds the files with the macro `include`.
pub(super) fn save<'a>(
    out: &Path,
    table: &str,
    include: &str,
    entries: impl Iterator<Item = (&'a str, impl AsRef<[u8]>)>,
) -> io::Result<()> {
    let folder = out.join(table);
    fs::create_dir_all(&folder)?;
    let (mut index, mut rust) = (String::new(), String::new());
    for (number, (name, data)) in entries.enumerate() {
        let path = folder.join(number.to_string());
        fs::write(&path, data)?;
        index += &format!("{name}\n");
        rust += &format!("({name:?}, {include}!({path:?})),\n");
    }
    fs::write(folder.join("index"), index)?;
    fs::write(folder.with_extension("rs"), format!("&[{rust}]"))
}

/// Reads back a table of texts, for the rest of the process.
pub(super) fn restore(out: &Path, table: &str) -> io::Result<&'static [(&'static str, &'static str)]> {
    let folder = out.join(table);
    let names = fs::read_to_string(folder.join("index"))?.leak().lines().enumerate();
    let entries = names.map(|(number, name)| Ok((name, &*fs::read_to_string(folder.join(number.to_string()))?.leak())));
    Ok(entries.collect::<io::Result<Vec<_>>>()?.leak())
}
