//! What the names in a folder or a zip archive say about its files.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

/// How Hive and Spark name the folder of the rows whose value is null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The folders in which a table format lists its live files, each with the format's name.
const TABLE_LOGS: &[(&str, &str)] = &[("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

/// The data files under a folder, in order of name.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, String> {
    require_outside_table(folder)?;
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    let mut entries = walk.into_iter();
    let mut files = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|cause| cause.to_string())?;
        let is_wanted = is_data(entry.file_name())?;
        if is_wanted && entry.file_type().is_file() {
            files.push(entry.into_path());
        } else if !is_wanted && entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
    }
    if files.is_empty() { Err("the folder holds no files".into()) } else { Ok(files) }
}

/// Whether a file or folder may hold events, and is not another program's note about them.
///
/// Fails on a table format's log. Such a table keeps deleted and replaced rows in its files.
pub fn is_data(name: &OsStr) -> Result<bool, String> {
    if let Some((log, format)) = TABLE_LOGS.iter().find(|(log, _)| name == *log) {
        return Err(format!(
            "it has a {log} folder, and the files of a {format} table still hold its deleted rows: \
             query the table, and save the result as Parquet or CSV"
        ));
    }
    let name = name.as_encoded_bytes();
    let is_hidden = matches!(name, [b'.' | b'_', ..] | [b'~', b'$', ..]);
    let is_manifest = name == b"manifest.json" || name.ends_with(b"_manifest.json");
    Ok(!is_hidden && !is_manifest)
}

/// Fails if a folder is a partition of a table that has a log.
fn require_outside_table(folder: &Path) -> Result<(), String> {
    let is_partition = |path: &&Path| path.file_name().and_then(partition).is_some();
    for parent in folder.ancestors().take_while(is_partition).filter_map(Path::parent) {
        for (log, _) in TABLE_LOGS.iter().filter(|(log, _)| parent.join(log).exists()) {
            is_data(log.as_ref())?;
        }
    }
    Ok(())
}

/// The key and value of each `key=value` folder on the way to a file.
pub fn partitions(file: &Path) -> Vec<(String, String)> {
    file.parent().into_iter().flatten().filter_map(partition).collect()
}

fn partition(name: &OsStr) -> Option<(String, String)> {
    let (key, value) = name.to_str()?.split_once('=')?;
    let value = if value == NULL_PARTITION { "" } else { value };
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (!key.is_empty()).then(|| (decoded(key), decoded(value)))
}
