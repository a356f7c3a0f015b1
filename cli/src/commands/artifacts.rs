use std::path::Path;

use anyhow::{Context, Result, ensure};
use sweepr_client::snapshot::OUTPUT_MARK;
use sweepr_spec::job::JobState;
use sweepr_spec::text::count;
use sweepr_spec::wire::{Collection, Format, JobQuery, Shelf};

use super::print_rows;
use crate::arguments::{Place, Slice};
use crate::connection::{Connection, Need};
use crate::terminal::print;

pub async fn artifacts(place: &Place, slice: &Slice, out: Option<&Path>, format: Format) -> Result<()> {
    let fetch = async |Connection { client, .. }: &Connection| {
        let jobs =
            client.jobs(&slice.sweep, &JobQuery { state: Some(JobState::Succeeded), ..slice.only.query() }).await?;
        ensure!(!jobs.is_empty(), "none of those jobs has succeeded, and only a job that has keeps its files");
        if let Some(out) = out.filter(|out| !out.exists()) {
            // Marked, so that copies beside a sweep are not taken for its code.
            let make = std::fs::create_dir_all(out).and_then(|()| std::fs::write(out.join(OUTPUT_MARK), ""));
            make.with_context(|| format!("cannot make {}", out.display()))?;
        }
        let mut rows = Vec::new();
        for job in &jobs {
            let files = client.artifacts(job.job).await?;
            let folder = out.map(|out| if jobs.len() == 1 { out.to_owned() } else { out.join(job.job.to_string()) });
            if let Some(folder) = &folder {
                client.download_all(Shelf::default(), &files, folder).await?;
            }
            for (name, file) in files {
                let path = folder.as_ref().map_or(name.clone(), |folder| folder.join(name).display().to_string());
                rows.push([
                    job.job.to_string().into(),
                    job.stage.clone().into(),
                    job.label.clone().into(),
                    path.into(),
                    file.size.into(),
                ]);
            }
        }
        Ok(rows)
    };
    print_rows(
        ["job", "stage", "parameters", "path", "bytes"],
        place.with_client(Need::Read, fetch).await?.into_iter(),
        format,
    )
}

pub async fn gc(place: &Place, request: &Collection) -> Result<()> {
    let gone = place
        .with_client(Need::Change, async |connection| Ok(connection.client.collect_garbage(request).await?))
        .await?;
    let files = format!("{} ({})", count(gone.files, "file"), bytesize::ByteSize(gone.bytes));
    let verb = if request.dry_run { "would remove" } else { "removed" };
    print(&format!("{verb} {}, {} and {files}\n", count(gone.revisions, "revision"), count(gone.jobs, "job")))
}
