//! A sweep's tables and figures, whether its results come from a home folder, a bundle or exported rows.

use sweepr_spec::error::{NO_LINE, unknown};
use sweepr_spec::file::{SweepFile, TableSpec};
use sweepr_spec::selection::Selection;
use sweepr_spec::text::list_some;
use sweepr_spec::wire::{CAPTION_NOTE, Declarations, Format, Picture};
use sweepr_spec::{SpecError, limits};

use crate::curves::Curves;
use crate::figure::Figure;
use crate::render;
use crate::run::{Run, Runs};
use crate::table::{Table, automatic_specs};

/// Each declaration by name, with what came of it. One that is faulty does not hold up the others.
pub type Named<T> = Vec<(String, Result<T, SpecError>)>;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    /// No table or figure has the name that was asked for.
    #[error("{0}")]
    UnknownName(String),
    #[error(transparent)]
    Faulty(#[from] SpecError),
}

/// Tables or a figure, in some format.
pub struct Rendered {
    pub content: Vec<u8>,
    pub warnings: Vec<String>,
}

pub struct Report {
    sweep: String,
    picked: Vec<Run>,
    left_out: Vec<Run>,
    slice: Selection,
    declarations: Declarations,
    /// The declarations, parsed.
    file: SweepFile,
    grows: bool,
    /// About all of it, so it goes with the first table or figure.
    warning: Option<String>,
}

impl Report {
    /// `runs` are all of the sweep's. Those outside `slice` need no measures.
    pub fn new(
        sweep: &str,
        mut runs: Vec<Run>,
        declarations: Declarations,
        slice: Selection,
    ) -> Result<Self, SpecError> {
        slice.check(runs.iter().map(Run::as_candidate))?;
        let file = SweepFile::parse(&declarations.source)
            .map_err(|error| error.in_file(&declarations.path))?;
        if needs_fields(&file, &runs) {
            for run in &mut runs {
                sweepr_spec::value::add_fields(&mut run.params);
            }
        }
        let (picked, left_out) = runs
            .into_iter()
            .partition(|run| slice.selects(run.as_candidate()));
        Ok(Self {
            sweep: sweep.to_owned(),
            picked,
            left_out,
            slice,
            declarations,
            grows: file.grows(),
            warning: None,
            file,
        })
    }

    /// Warns if its file now asks for other jobs than `submitted`, the file that the results come from.
    pub fn made_by(mut self, submitted: &str) -> Self {
        let changed = list_some(SweepFile::changed_job_keys(
            submitted,
            &self.declarations.source,
        ));
        if !changed.is_empty() {
            self.warning = Some(format!(
                "{}: these results are from before {changed} changed; run it to get the new ones",
                self.declarations.path
            ));
        }
        self
    }

    pub fn sweep(&self) -> &str {
        &self.sweep
    }

    /// The named table, or all of them.
    pub fn tables(
        &self,
        name: Option<&str>,
        curves: &mut dyn Curves,
    ) -> Result<Named<Table>, ReportError> {
        let automatic;
        let mut specs = &self.file.tables;
        if specs.is_empty() {
            automatic = automatic_specs(&self.picked);
            specs = &automatic;
        }
        let mut held = Held::default();
        let mut tables = Vec::new();
        for spec in with_name("table", specs, name, |spec| spec)? {
            let attachments = &self.declarations.attachments;
            let mut table = held
                .check("table", spec)
                .and_then(|()| Table::of_runs(spec, self.runs(), attachments, &self.slice, curves));
            if let Ok(table) = &mut table {
                table.sweep.clone_from(&self.sweep);
                self.locate(&mut table.warnings, "table", spec);
                if tables.is_empty() {
                    table.warnings.extend(self.warning.clone());
                }
                held.cells += table.rows.len() * table.columns.len();
                held.values += table
                    .all_cells()
                    .map(|cell| cell.seeds.len())
                    .sum::<usize>();
            }
            tables.push((spec.name.clone(), self.in_file(table)));
        }
        Ok(tables)
    }

    /// The named figure, or all of them.
    pub fn figures(
        &self,
        name: Option<&str>,
        curves: &mut dyn Curves,
    ) -> Result<Named<Figure>, ReportError> {
        let mut held = Held::default();
        let mut figures = Vec::new();
        for spec in with_name("figure", &self.file.figures, name, |spec| &spec.table)? {
            let mut figure = held
                .check("figure", &spec.table)
                .and_then(|()| Figure::of_runs(spec, self.runs(), curves));
            if let Ok(figure) = &mut figure {
                self.locate(&mut figure.warnings, "figure", &spec.table);
                if figures.is_empty() {
                    figure.warnings.extend(self.warning.clone());
                }
                held.cells += figure.points().count();
            }
            figures.push((spec.table.name.clone(), self.in_file(figure)));
        }
        Ok(figures)
    }

    /// The named table, or all of them.
    pub fn table_file(
        self,
        name: Option<&str>,
        format: Format,
        curves: &mut dyn Curves,
    ) -> Result<Rendered, ReportError> {
        let mut tables = Vec::new();
        let mut warnings = Vec::new();
        for (_, table) in self.tables(name, curves)? {
            let mut table = table?;
            warnings.append(&mut table.warnings);
            tables.push(table);
        }
        // The results' memory is of more use to the text.
        drop(self);
        Ok(Rendered {
            content: render::tables(&tables, format).into_bytes(),
            warnings,
        })
    }

    pub fn figure_file(
        &self,
        name: &str,
        format: Picture,
        curves: &mut dyn Curves,
    ) -> Result<Rendered, ReportError> {
        let Some((_, figure)) = self.figures(Some(name), curves)?.pop() else {
            return Err(ReportError::UnknownName(format!(
                "there is no figure {name}"
            )));
        };
        let figure = figure?;
        let refuse = |cause| SpecError::at(NO_LINE, format!("figure `{name}`: {cause}"));
        let mut file = figure.picture(format).map_err(refuse)?;
        for spec in with_name("figure", &self.file.figures, Some(name), |spec| &spec.table)? {
            self.locate(&mut file.warnings, "figure", &spec.table);
        }
        let mut warnings = [figure.warnings, file.warnings].concat();
        // A PDF leaves its notes to the paper's caption, so they must reach the user some other way.
        if format == Picture::Pdf {
            let notes = figure.notes.iter();
            warnings.extend(notes.map(|note| format!("{CAPTION_NOTE}{note}")));
        }
        Ok(Rendered {
            content: file.content,
            warnings,
        })
    }

    fn runs(&self) -> Runs<'_> {
        Runs {
            picked: &self.picked,
            left_out: &self.left_out,
            tables: &self.file.tables,
            stages: if self.grows { &self.file.stages } else { &[] },
        }
    }

    fn in_file<T>(&self, made: Result<T, SpecError>) -> Result<T, SpecError> {
        made.map_err(|error| error.in_file(&self.declarations.path))
    }

    /// Gives warnings their place, as errors have it.
    fn locate(&self, warnings: &mut [String], kind: &str, spec: &TableSpec) {
        for warning in warnings {
            let message = format!("{kind} `{}`: {warning}", spec.name);
            let located = SpecError::at(spec.line, message).in_file(&self.declarations.path);
            *warning = located.to_string();
        }
    }
}

/// Whether it has a level or a filter such as `model.depth` that is no parameter of its own, or a figure of them all.
fn needs_fields(file: &SweepFile, runs: &[Run]) -> bool {
    let of_figures = file.figures.iter().map(|figure| &figure.table);
    for table in file.tables.iter().chain(of_figures) {
        let filtered = table
            .filters
            .iter()
            .flat_map(|filter| &filter.terms)
            .map(|(name, _)| name);
        let mut names = table
            .dimensions()
            .flat_map(|level| &level.by)
            .chain(filtered);
        if names
            .any(|name| name.contains('.') && !runs.iter().all(|run| run.params.contains_key(name)))
        {
            return true;
        }
    }
    file.figures
        .iter()
        .any(|figure| figure.kind.is_over_settings())
}

/// The size of what has been made so far. Each table has its limits, but a file may declare thousands.
#[derive(Default)]
struct Held {
    cells: usize,
    values: usize,
}

impl Held {
    fn check(&self, kind: &str, spec: &TableSpec) -> Result<(), SpecError> {
        if self.cells < limits::TABLE_CELLS / 2 && self.values < limits::TABLE_VALUES / 2 {
            return Ok(());
        }
        let message = format!(
            "{kind} `{}`: those before it have {} cells; ask for it by name",
            spec.name, self.cells
        );
        Err(SpecError::at(spec.line, message))
    }
}

/// Those with the wanted name, or all if none is given.
fn with_name<'a, T>(
    kind: &str,
    all: &'a [T],
    wanted: Option<&str>,
    spec_of: impl Fn(&T) -> &TableSpec,
) -> Result<Vec<&'a T>, ReportError> {
    let Some(wanted) = wanted else {
        return Ok(all.iter().collect());
    };
    match all.iter().find(|one| spec_of(one).name == wanted) {
        Some(found) => Ok(vec![found]),
        None => {
            let names = all.iter().map(|one| &spec_of(one).name);
            Err(ReportError::UnknownName(unknown(kind, wanted, names)))
        }
    }
}
