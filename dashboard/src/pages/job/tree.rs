//! A job's files as a tree. One folder is open, with those above it.

use std::collections::BTreeMap;

use sweepr_coordinator::Result;
use sweepr_spec::files::Files;
use sweepr_spec::ids::JobId;

use crate::links::path_part;
use crate::pager::Pager;
use crate::view::View;

const PAGE_SIZE: usize = 500;

#[derive(Default)]
pub struct Tree {
    pub rows: Vec<Entry>,
    /// For the open folder, if it has several pages.
    pub pager: Option<Pager>,
}

pub struct Entry {
    pub depth: usize,
    pub name: String,
    /// Downloads a file, and opens or closes a folder.
    pub link: String,
    pub bytes: u64,
    /// For a folder: how many files it holds, and whether it is open.
    pub folder: Option<(usize, bool)>,
}

#[derive(Default)]
struct Child {
    bytes: u64,
    files: usize,
}

struct Builder<'a> {
    files: &'a Files,
    /// What a file's link starts with.
    download: String,
    view: View,
    folder_key: String,
    page_key: String,
    /// With a `/` at its end, or empty for the top.
    open: String,
    page: usize,
    tree: Tree,
}

impl Tree {
    /// `kind` is `artifact` or `code`.
    pub fn new(files: &Files, job: JobId, kind: &str, view: &View) -> Result<Self> {
        let [folder_key, page_key] = ["folder", "page"].map(|key| format!("{kind}_{key}"));
        let mut builder = Builder {
            files,
            download: format!("/jobs/{job}/file?{kind}="),
            open: view.get(&folder_key).to_owned(),
            page: view.parsed(&page_key)?.unwrap_or(0),
            view: view.without(&[&page_key]),
            folder_key,
            page_key,
            tree: Self::default(),
        };
        builder.add("", 0);
        Ok(builder.tree)
    }
}

impl Builder<'_> {
    fn add(&mut self, folder: &str, depth: usize) {
        // Folders come first, and their names end in `/`.
        let mut children: BTreeMap<(bool, &str), Child> = BTreeMap::new();
        for (path, file) in self.files {
            if let Some(rest) = path.strip_prefix(folder) {
                let name = rest.split_inclusive('/').next().unwrap_or(rest);
                let child = children.entry((!name.ends_with('/'), name)).or_default();
                child.bytes += file.size;
                child.files += 1;
            }
        }
        let is_innermost = folder == self.open;
        let link = |page| self.view.with(&self.page_key, page).link();
        let pager = Pager::new(
            if is_innermost { self.page } else { 0 },
            PAGE_SIZE,
            children.len(),
            "item",
            link,
        );
        let range = pager.range.clone();
        if is_innermost && children.len() > PAGE_SIZE {
            self.tree.pager = Some(pager);
        }
        for (index, ((is_file, name), child)) in children.into_iter().enumerate() {
            let path = format!("{folder}{name}");
            let is_open = !is_file && self.open.starts_with(&path);
            if !range.contains(&index) && !is_open {
                continue;
            }
            let link = if is_file {
                format!("{}{}", self.download, path_part(&path))
            } else {
                self.view
                    .with(&self.folder_key, if is_open { folder } else { &path })
                    .link()
            };
            self.tree.rows.push(Entry {
                depth,
                name: name.to_owned(),
                link,
                bytes: child.bytes,
                folder: (!is_file).then_some((child.files, is_open)),
            });
            if is_open {
                self.add(&path, depth + 1);
            }
        }
    }
}
