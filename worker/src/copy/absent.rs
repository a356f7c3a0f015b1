//! Links and loose files that a job may have wanted, on a worker that does not see the original project.
//!
//! A search for a file that is not there cannot be watched, and a script may well go on with an empty list or a default.
//! So this goes by the names in the job's code, command and parameters.

use std::collections::HashSet;

use sweepr_spec::project::{extension, file_name};

/// Code names these in its comments.
const FOR_PEOPLE: [&str; 5] = ["README", "LICENSE", "LICENCE", "COPYING", "NOTICE"];

/// Those of the `absent` names that `text` has: whole, without their extension, or as a pattern such as `*.csv`.
pub fn named_in<'a>(text: &str, absent: &[&'a str]) -> Vec<&'a str> {
    let is_between_words = |c: char| !c.is_alphanumeric() && !"_-.*".contains(c);
    let words: HashSet<&str> = text.split(is_between_words).collect();
    let patterns: HashSet<&str> = words
        .iter()
        .filter(|word| word.contains('*'))
        .map(|word| extension(word))
        .collect();
    let mut named = Vec::new();
    for name in absent {
        let file = file_name(name);
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        if file.starts_with('.') || FOR_PEOPLE.contains(&stem) {
            continue;
        }
        let is_named = if file.contains(is_between_words) {
            text.contains(stem)
        } else {
            words.contains(file) || words.contains(stem)
        };
        if is_named || (stem != file && patterns.contains(extension(file))) {
            named.push(*name);
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_whole_without_its_extension_or_by_a_pattern() {
        let code = "# See LICENSE and .gitignore\nglob('splits/*'), open(f'{name}.txt'), glob('part-*.npy'), 'my table' --name=scale";
        let absent = [
            "LICENSE",
            ".gitignore",
            "a/splits",
            "split",
            "scale.txt",
            "notes.txt",
            "part-1.npy",
            "my table.csv",
            "docs",
        ];
        assert_eq!(
            named_in(code, &absent),
            ["a/splits", "scale.txt", "part-1.npy", "my table.csv"]
        );
    }
}
