//! The dashboard. Pages are rendered here. Scripts keep them up to date, and draw the interactive plots from data in them.

mod assets;
mod cache;
mod drafts;
mod format;
mod html;
mod links;
mod mount;
mod pager;
mod pages;
mod results;
mod routes;
mod session;
mod site;
mod sweep_frame;
mod view;

pub use pages::sql::example_queries;
pub use routes::{Page, pages, router};
pub use session::sign_in_link;
