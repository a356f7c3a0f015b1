//! The manual's examples print what it shows, and its links lead somewhere.
//!
//! Each page gets a new folder, and is followed from top to bottom:
//!
//! - A fenced block with `title="NAME"` is written to that file, or added to its end if `append` follows.
//! - In a `console` block, each line that starts with `$ ` is run in a shell of its own, and must print the lines
//!   below it. It must succeed, unless it ends with `# exits with 1`. `$CHECKOUT` is this repository.
//! - In the output, `…` stands for any part of a line, or for any number of lines if it is alone on its line.
//! - Other blocks, such as `sh`, are not run.
//! - An SVG that a guide both makes and shows must be the one that it made. `SWEEPR_TEST_REWRITE=1` replaces it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::project::{Process, Project, SWEEPR};
use crate::support::{program, repository};

const ANY: &str = "…";
const FAILS: &str = "# exits with 1";

struct Page {
    path: PathBuf,
    /// The lines outside fenced blocks.
    prose: Vec<String>,
    blocks: Vec<Block>,
}

struct Block {
    /// What follows the opening fence, such as `yaml title="sweep.yaml"`.
    info: String,
    lines: Vec<String>,
}

struct Example {
    command: String,
    output: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut prose = Vec::new();
        let mut blocks = Vec::new();
        let text = fs::read_to_string(path).unwrap();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(info) = line.strip_prefix("```") {
                let inside = lines.by_ref().take_while(|line| *line != "```");
                blocks.push(Block {
                    info: info.to_owned(),
                    lines: inside.map(str::to_owned).collect(),
                });
            } else {
                prose.push(line.to_owned());
            }
        }
        Self {
            path: path.to_owned(),
            prose,
            blocks,
        }
    }

    /// The targets of `[text](target)`, outside code.
    fn links(&self) -> Vec<String> {
        let mut targets = Vec::new();
        for line in &self.prose {
            let outside_code: String = line.split('`').step_by(2).collect();
            for rest in outside_code.split("](").skip(1) {
                if let Some((target, _)) = rest.split_once(')') {
                    targets.push(target.to_owned());
                }
            }
        }
        targets
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        let mut headings = self.prose.iter().filter(|line| line.starts_with('#'));
        headings.any(|heading| anchor_of(heading) == anchor)
    }
}

impl Block {
    fn file_name(&self) -> Option<&str> {
        let (_, title) = self.info.split_once("title=\"")?;
        let (name, _) = title.split_once('"')?;
        Some(name)
    }

    fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }

    fn examples(&self) -> Vec<Example> {
        let mut examples = Vec::new();
        for line in &self.lines {
            if let Some(command) = line.strip_prefix("$ ") {
                examples.push(Example {
                    command: command.to_owned(),
                    output: Vec::new(),
                });
                continue;
            }
            let example = examples.last_mut().expect("a console block starts with $");
            if example.command.ends_with('\\') {
                example.command.push('\n');
                example.command.push_str(line);
            } else {
                example.output.push(line.clone());
            }
        }
        examples
    }
}

/// As GitHub makes it.
fn anchor_of(heading: &str) -> String {
    let mut anchor = heading.trim_start_matches('#').trim().to_lowercase();
    anchor.retain(|c| c.is_alphanumeric() || " -_".contains(c));
    anchor.replace(' ', "-")
}

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_under(&path));
        } else if is_page(&path) {
            pages.push(path);
        }
    }
    pages.sort();
    pages
}

fn is_page(path: &Path) -> bool {
    path.extension() == Some("md".as_ref())
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((start, shown_rest)) = shown.split_once(ANY) else {
        return shown == printed;
    };
    let Some(rest) = printed.strip_prefix(start) else {
        return false;
    };
    (0..=rest.len()).any(|at| rest.is_char_boundary(at) && line_matches(shown_rest, &rest[at..]))
}

fn output_matches(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([], []) => true,
        ([ANY, rest @ ..], _) => (0..=printed.len()).any(|at| output_matches(rest, &printed[at..])),
        ([first, rest @ ..], [line, lines @ ..]) => {
            line_matches(first, line) && output_matches(rest, lines)
        }
        _ => false,
    }
}

/// What `sweepr run` says when it takes long, which these examples do only on a busy machine.
fn is_progress(line: &str) -> bool {
    let is_count = line_matches("…: … of … done…", line) && !line.contains(" after ");
    is_count || line.starts_with("waiting: ")
}

fn run(project: &Project, page: &Page, example: &Example) {
    let mut shell = Command::new("bash");
    shell
        .args(["-o", "pipefail", "-c"])
        .arg(format!(
            "exec 2>&1; PATH=\"$BINARIES:$PATH\"\n{}",
            example.command
        ))
        .env("BINARIES", Path::new(SWEEPR).parent().unwrap())
        .env("PYTHONPATH", repository().join("python"))
        .env("CHECKOUT", repository());
    project.isolate(&mut shell);
    let outcome = Process::start(shell).finish();

    let code = i32::from(example.command.ends_with(FAILS));
    let shown: Vec<&str> = example.output.iter().map(String::as_str).collect();
    let lines = outcome.stdout.trim_end().lines();
    let mut printed: Vec<&str> = lines.map(str::trim_end).collect();
    if example.command.starts_with("sweepr run") {
        printed.retain(|line| !is_progress(line));
    }
    assert!(
        outcome.code == Some(code) && output_matches(&shown, &printed),
        "{}\n$ {}\n--- should exit with {code} and print:\n{}\n--- exited with {:?} and printed:\n{}",
        page.path.display(),
        example.command,
        shown.join("\n"),
        outcome.code,
        outcome.stdout,
    );
}

/// Returns the number of commands that were run.
fn follow(project: &Project, page: &Page) -> usize {
    let mut commands = 0;
    for block in &page.blocks {
        if let Some(name) = block.file_name() {
            if block.info.ends_with(" append") {
                project.write(name, project.read(name) + &block.text());
            } else {
                project.write(name, block.text());
            }
        } else if block.info == "console" {
            for example in block.examples() {
                if example.command.starts_with("pdflatex") && program(&["pdflatex"]).is_none() {
                    continue;
                }
                run(project, page, &example);
                commands += 1;
            }
        }
    }
    commands
}

fn tutorial() -> Page {
    Page::read(&repository().join("docs/tutorial.md"))
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    assert!(follow(&Project::new(&[]), &tutorial()) >= 5);
}

#[test]
fn the_readme_prints_what_it_shows_for_the_tutorials_script() {
    let tutorial = tutorial();
    let mut blocks = tutorial.blocks.iter();
    let script = blocks.find(|block| block.file_name() == Some("train.py"));
    let project = Project::new(&[("train.py", &script.unwrap().text())]);
    assert!(follow(&project, &Page::read(&repository().join("README.md"))) >= 1);
}

#[test]
fn the_guides_print_what_they_show() {
    let mut commands = 0;
    for path in pages_under(&repository().join("docs/guides")) {
        let project = Project::new(&[]);
        let page = Page::read(&path);
        let needs_trainer = page
            .blocks
            .iter()
            .any(|block| block.text().contains("task: ood-train"));
        if needs_trainer
            && crate::support::or_skip(
                cfg!(feature = "trainer").then_some(()),
                "a guide needs the trainer",
            )
            .is_none()
        {
            continue;
        }
        commands += follow(&project, &page);
        for figure in page.links() {
            if figure.ends_with(".svg") && project.path(&figure).exists() {
                if std::env::var_os("SWEEPR_TEST_REWRITE").is_some() {
                    fs::write(path.with_file_name(&figure), project.read(&figure)).unwrap();
                }
                let shown = fs::read_to_string(path.with_file_name(&figure)).unwrap();
                assert!(shown == project.read(&figure), "{figure} is out of date");
            }
        }
    }
    assert!(commands >= 30, "the guides have only {commands} commands");
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut paths = pages_under(&repository().join("docs"));
    paths.push(repository().join("README.md"));
    let mut broken = Vec::new();
    for path in paths {
        for link in Page::read(&path).links() {
            if !link.contains("://") && !resolves(&path, &link) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        page.to_owned()
    } else {
        page.with_file_name(file)
    };
    if anchor.is_empty() {
        return target.exists();
    }
    target.is_file() && is_page(&target) && Page::read(&target).has_anchor(anchor)
}

#[test]
fn an_ellipsis_stands_only_for_what_it_replaces() {
    assert!(output_matches(&["a … c", ANY, "e"], &["a ± c", "d", "e"]));
    assert!(output_matches(&["a", ANY], &["a"]));
    assert!(!output_matches(&["a … c"], &["a b d"]));
    assert!(!output_matches(&["a…c"], &["a", "c"]));
    assert!(!output_matches(&["a"], &["a", "b"]));
    assert!(!output_matches(&[ANY, "b"], &["a"]));
}
