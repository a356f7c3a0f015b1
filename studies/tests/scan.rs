#![cfg(test)]

#[path = "../../tests/support.rs"]
mod support;

use std::io::Read;
use std::path::Path;

use sweepr_studies::data::Example;
use sweepr_studies::data::scan::{self, Split};

fn check(folder: &Path, name: &str, generated: &[Example]) {
    let text = std::fs::read_to_string(folder.join("scan").join(name)).unwrap_or_else(|_| {
        let mut text = String::new();
        let file = std::fs::File::open(folder.join(format!("scan/{name}.gz"))).unwrap();
        flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
        text
    });
    let mut published: Vec<&str> = text.lines().collect();
    let mut ours: Vec<String> = generated.iter().map(|row| format!("IN: {} OUT: {}", row.input, row.output)).collect();
    published.sort();
    ours.sort();
    assert!(ours == published, "{name} differs: {} rows against {}", ours.len(), published.len());
}

#[test]
fn the_grammar_gives_the_published_files_as_multisets() {
    let Some(folder) = support::published_data() else { return };
    check(&folder, "tasks.txt", &scan::commands());
    for (split, pattern) in [
        (Split::Jump, "add_prim_split/tasks_{}_addprim_jump.txt"),
        (Split::TurnLeft, "add_prim_split/tasks_{}_addprim_turn_left.txt"),
        (Split::Length, "length_split/tasks_{}_length.txt"),
    ] {
        let parts = scan::generate(split);
        check(&folder, &pattern.replace("{}", "train"), &parts.train);
        check(&folder, &pattern.replace("{}", "test"), &parts.test);
    }
}

#[test]
fn the_splits_have_the_published_sizes() {
    let sizes = [Split::Jump, Split::TurnLeft, Split::Length]
        .map(scan::generate)
        .map(|parts| (parts.train.len(), parts.test.len()));
    assert_eq!(sizes, [(14_670, 7_706), (21_890, 1_208), (16_990, 3_920)]);
}
