//! What the leaderboard and the list of jobs share: sortable headings, and the cells of metrics.

use sweepr_coordinator::{Download, Result};
use sweepr_report::board::{Board, Field, Ranking};
use sweepr_report::render;
use sweepr_report::table::Mark;
use sweepr_spec::wire::Format;

use super::controls::Choice;
use crate::view::View;

pub struct Heading {
    pub title: String,
    /// Sorts by this column, or turns its order round.
    pub link: String,
    /// How it is sorted now, in the words of `aria-sort`.
    pub direction: &'static str,
    pub is_number: bool,
}

pub struct MetricCell {
    pub number: String,
    pub remark: String,
    /// With every digit.
    pub exact: String,
    pub mark: Mark,
    /// It is no result.
    pub is_unfinished: bool,
}

/// The metrics that a list shows.
pub struct Listing {
    pub columns: Vec<usize>,
    pub headings: Vec<Heading>,
    /// For showing others.
    pub choices: Vec<Choice>,
}

impl Heading {
    /// `is_descending` is `None` unless the list is sorted by it.
    pub fn new(view: &View, title: &str, sort: &str, is_descending: Option<bool>) -> Self {
        let sorted = view.without(&["page", "down"]).with("sort", sort);
        let (link, direction) = match is_descending {
            Some(true) => (sorted.with("down", false), "descending"),
            Some(false) => (sorted.with("down", true), "ascending"),
            None => (sorted, "none"),
        };
        Self {
            title: title.to_owned(),
            link: link.link(),
            direction,
            is_number: false,
        }
    }

    pub fn of_field(view: &View, ranking: &Ranking<'_>, name: &str, field: &Field) -> Self {
        let order = ranking.order.as_ref().filter(|(own, _)| own == field);
        Self {
            is_number: matches!(field, Field::Metric(_)),
            ..Self::new(
                view,
                name,
                name,
                order.map(|(_, is_descending)| *is_descending),
            )
        }
    }
}

impl MetricCell {
    pub fn new(board: &Board, jobs: &[usize], column: usize, mark: Mark) -> Self {
        let reading = board.read(jobs, column);
        let mut exact = reading
            .value()
            .map(|mean| mean.to_string())
            .unwrap_or_default();
        if let Some(sd) = reading.summary.sd {
            exact += &format!(" ± {sd}");
        }
        Self {
            number: reading.number(),
            remark: reading.remark(),
            exact,
            mark,
            is_unfinished: reading.unfinished.is_some(),
        }
    }
}

impl Listing {
    pub fn new(view: &View, ranking: &Ranking<'_>) -> Result<Self> {
        let board = ranking.board;
        let columns = board.shown_columns(&view.all("column"), ranking.focus)?;
        let mut headings = Vec::new();
        for &column in &columns {
            let name = &board.columns[column].name;
            headings.push(Heading::of_field(
                view,
                ranking,
                name,
                &Field::Metric(column),
            ));
        }
        Ok(Self {
            choices: Choice::of_columns(board, &columns, |_| true),
            columns,
            headings,
        })
    }

    /// The mark goes to the column that it is about.
    pub fn cells(&self, ranking: &Ranking<'_>, jobs: &[usize], mark: Mark) -> Vec<MetricCell> {
        let cell = |column: &usize| {
            let own = if ranking.focus == Some(*column) {
                mark
            } else {
                Mark::None
            };
            MetricCell::new(ranking.board, jobs, *column, own)
        };
        self.columns.iter().map(cell).collect()
    }

    /// All of its pages.
    pub fn csv(&self, ranking: &Ranking<'_>, name: &str) -> Download {
        let text = render::rows(&ranking.to_rows(&self.columns, Format::Csv), Format::Csv);
        Download::new("text/csv; charset=utf-8", name, text)
    }
}
