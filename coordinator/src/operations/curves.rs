//! Training curves for the dashboard, thinned to what a picture can show.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sweepr_report::board::SeriesKey;
use sweepr_report::curves::{CurveKey, Curves};
use sweepr_report::figure::{Curve, SeedCurve, SeedCurves, Trace, TraceOptions};
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::limits;

use super::app::App;
use crate::error::{Error, Result};
use crate::store::browse::Listing;
use crate::store::curve_reader::CurveReader;
use crate::store::curves::{self, CurveGroup, SeriesName};

impl App {
    pub async fn curve_names(&self, revision: RevisionId) -> Result<Vec<SeriesName>> {
        curves::names(&mut *self.read().await?, revision).await
    }

    /// One page of the settings that have the series, and how many there are on all pages.
    pub async fn curves(
        &self,
        revision: RevisionId,
        name: &SeriesName,
        listing: &Listing,
    ) -> Result<(Vec<CurveGroup>, usize)> {
        let (settings, total) =
            curves::by_setting(&mut *self.read().await?, revision, name, listing).await?;
        let name = name.clone();
        let read = move |reader: &mut CurveReader| {
            let mut keys = Vec::new();
            for setting in &settings {
                keys.push(setting.jobs.iter().map(|job| key(*job, &name)).collect());
            }
            let mut groups = Vec::new();
            for (setting, seeds) in settings.into_iter().zip(SeedCurves::read(&keys, reader)?) {
                groups.push(CurveGroup {
                    stage: setting.stage,
                    label: setting.label,
                    curves: seeds.curves,
                    planned: setting.planned,
                    resampling: seeds.resampling,
                });
            }
            Ok((groups, total))
        };
        self.with_curves(read).await
    }

    pub async fn curves_of_job(&self, job: JobId, most: usize) -> Result<Vec<(SeriesName, Curve)>> {
        let names = curves::names_of_job(&mut *self.read().await?, job, most).await?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let read = move |reader: &mut CurveReader| {
            let keys: Vec<_> = names.iter().map(|name| vec![key(job, name)]).collect();
            let all = SeedCurves::read(&keys, reader)?;
            let curves = all.into_iter().map(|only| only.curves.concat());
            Ok(names.into_iter().zip(curves).collect())
        };
        self.with_curves(read).await
    }

    /// One for each group of curves, which are a line's seeds.
    pub async fn traces(
        &self,
        mut lines: Vec<Vec<(JobId, SeriesKey)>>,
        options: TraceOptions,
    ) -> Result<Vec<Trace>> {
        let points = Arc::new(AtomicUsize::new(0));
        let read = |lines: Vec<Vec<(JobId, SeriesKey)>>| {
            let points = points.clone();
            self.with_curves(move |reader| {
                let traces = lines
                    .iter()
                    .map(|seeds| trace(reader, seeds, options, &points));
                traces.collect::<Result<Vec<Trace>>>()
            })
        };
        // Reading takes most of the time, so two threads share it.
        let second_half = lines.split_off(lines.len() / 2);
        let (mut traces, more) = tokio::try_join!(read(lines), read(second_half))?;
        traces.extend(more);
        Ok(traces)
    }

    /// Runs `read` on a thread that may block.
    async fn with_curves<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut CurveReader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // The thread holds this, since it goes on when a client hangs up.
        let turn = self.reading_curves.clone().acquire_owned().await;
        let mut reader = CurveReader::new(self.read().await?);
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            read(&mut reader)
        });
        task.await?
    }
}

fn key(job: JobId, name: &SeriesName) -> CurveKey<'_> {
    CurveKey {
        job,
        metric: &name.metric,
        labels: &name.labels,
    }
}

/// `points` counts those that have been read for the whole page.
fn trace(
    reader: &mut CurveReader,
    seeds: &[(JobId, SeriesKey)],
    options: TraceOptions,
    points: &AtomicUsize,
) -> Result<Trace> {
    let mut curves = Vec::new();
    for (job, series) in seeds {
        let key = CurveKey {
            job: *job,
            metric: &series.metric,
            labels: &series.labels,
        };
        let mut seed = SeedCurve {
            points: reader.points(key)?,
            times: Curve::new(),
        };
        if points.fetch_add(seed.points.len(), Ordering::Relaxed) > limits::PAGE_CURVE_POINTS {
            let limit = limits::PAGE_CURVE_POINTS;
            return Err(Error::Invalid(format!(
                "these curves have over {limit} points; show fewer settings or metrics"
            )));
        }
        if options.is_over_time {
            seed.times = reader.times(key)?;
            time_the_start(&mut seed);
        }
        curves.push(seed);
    }
    Ok(Trace::new(curves, options))
}

/// Only a report's last point has a time. Those before the first go by the speed that follows, or else from the job's start.
fn time_the_start(seed: &mut SeedCurve) {
    let (Some(&(first, _)), Some(&(step, seconds))) = (seed.points.first(), seed.times.first())
    else {
        return;
    };
    let mut start = 0.0;
    if let Some(&(last_step, last_seconds)) = seed.times.last().filter(|(last, _)| *last > step) {
        start = seconds - (step - first) * (last_seconds - seconds) / (last_step - step);
    }
    if first < step {
        seed.times.insert(0, (first, start.max(0.0)));
    }
}
