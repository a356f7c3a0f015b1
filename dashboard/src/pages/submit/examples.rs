//! The sweeps that ship with sweepr.

use include_dir::{Dir, include_dir};
use sweepr_coordinator::{Error, Result};
use sweepr_spec::error::unknown;

use crate::drafts::{Draft, file_name};

static SWEEPS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../sweeps");
const FIRST: &str = "quickstart";

/// Such as `paper/ood-scan`.
pub fn names() -> Vec<&'static str> {
    let mut names = vec![FIRST];
    for folder in ["cpu", "paper"]
        .into_iter()
        .filter_map(|name| SWEEPS.get_dir(name))
    {
        let paths = folder.files().filter_map(|file| file.path().to_str());
        names.extend(paths.filter_map(|path| path.strip_suffix(".yaml")));
    }
    names
}

/// The first if `name` is empty.
pub fn draft(name: &str) -> Result<Draft> {
    let path = format!("{}.yaml", if name.is_empty() { FIRST } else { name });
    let Some(source) = text_of(&path) else {
        return Err(Error::NotFound(unknown("example", name, names())));
    };
    Ok(Draft {
        source: source.to_owned(),
        // What is pasted over the first one should not take its name.
        path: file_name(if name.is_empty() { "" } else { &path }).to_owned(),
        ..Draft::default()
    })
}

/// By the path that a shipped sweep gives it.
pub fn published(path: &str) -> Option<&'static str> {
    text_of(&format!(
        "published/{}",
        path.strip_prefix("../published/")?
    ))
}

fn text_of(path: &str) -> Option<&'static str> {
    SWEEPS.get_file(path)?.contents_utf8()
}
