//! Splits a long list into pages.

use std::ops::Range;

/// "101–200 of 5,000", with links to either side.
pub struct Pager {
    pub text: String,
    pub previous: Option<String>,
    pub next: Option<String>,
    /// The items on this page.
    pub range: Range<usize>,
}

impl Pager {
    /// `page` counts from 0, and one beyond the end is the last. `link` gives the URL of any page.
    pub fn new(
        page: usize,
        size: usize,
        total: usize,
        noun: &str,
        link: impl Fn(usize) -> String,
    ) -> Self {
        let last_page = total.saturating_sub(1) / size;
        let page = page.min(last_page);
        let range = page * size..total.min((page + 1) * size);
        let text = if last_page == 0 {
            sweepr_spec::text::count(total, noun)
        } else {
            format!("{}–{} of {total} {noun}s", range.start + 1, range.end)
        };
        Self {
            text,
            previous: (page > 0).then(|| link(page - 1)),
            next: (page < last_page).then(|| link(page + 1)),
            range,
        }
    }
}
