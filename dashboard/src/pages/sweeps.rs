//! The front page, which lists the sweeps.

use askama::Template;

use crate::html::{Chrome, Rendered, render};
use crate::pager::Pager;
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

const PAGE_SIZE: usize = 25;

#[derive(Template)]
#[template(path = "sweeps.html")]
struct Page {
    chrome: Chrome,
    view: View,
    sweeps: Vec<SweepFrame>,
    pager: Pager,
}

pub async fn page(context: Context, view: View) -> Rendered {
    let mut names = context.app.sweep_names().await?;
    let search = view.get("q").trim().to_lowercase();
    names.retain(|name| name.to_lowercase().contains(&search));
    if view.is_on("by_name") {
        names.sort();
    }
    let pager = Pager::new(view.page()?, PAGE_SIZE, names.len(), "sweep", |page| {
        view.link_to_page(page)
    });
    let mut sweeps = Vec::new();
    for name in &names[pager.range.clone()] {
        sweeps.push(context.sweep(name, "").await?);
    }
    render(Page {
        chrome: Chrome::new("Sweeps", "/", context.access),
        view,
        sweeps,
        pager,
    })
}
