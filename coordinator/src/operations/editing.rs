//! A stored sweep file, and previewing an edit of it without the user's disk.

use std::collections::HashMap;

use sweepr_spec::ids::JobId;
use sweepr_spec::plan::Plan;
use sweepr_spec::wire::{CarryOver, Submission};

use super::app::App;
use crate::error::{Error, Result};
use crate::store::revisions::{self, Revision};
use crate::store::{Db, jobs, members, usage};

pub struct SweepSource {
    /// Without code and data.
    pub submission: Submission,
    pub carried_over: HashMap<JobId, CarryOver>,
}

impl App {
    pub async fn source(&self, sweep: &str) -> Result<SweepSource> {
        let db = &mut *self.read().await?;
        let revision = revisions::find(db, sweep, None).await?;
        Ok(SweepSource {
            carried_over: members::carried_over(db, revision.id()).await?,
            submission: Submission {
                set: revision.set_options()?,
                only: revision.only_options()?,
                attachments: revision.attachments()?,
                git: revision.git()?,
                path: revision.path,
                source: revision.source,
                ..Submission::default()
            },
        })
    }

    /// Runs nothing, and stores nothing.
    pub async fn plan(&self, path: &str, source: &str, set: &[String]) -> Result<Plan> {
        let (path, source, set) = (path.to_owned(), source.to_owned(), set.to_vec());
        let tasks = self.tasks.clone();
        let planning = move || Plan::new(&path, &source, &set, &tasks);
        Ok(tokio::task::spawn_blocking(planning).await??)
    }

    /// For a preview: gives the submission the code and data of its sweep's latest revision. Returns false if that
    /// revision did not ask for the same files.
    pub async fn borrow_code(&self, submission: &mut Submission, plan: &Plan) -> Result<bool> {
        let db = &mut *self.read().await?;
        let Some(latest) = revisions::latest(db, &plan.name).await? else {
            return Ok(false);
        };
        match self.lend_code(db, &latest, submission, plan).await {
            // `gc` may have removed it.
            Err(Error::NotFound(_)) => Ok(false),
            lent => lent,
        }
    }

    async fn lend_code(
        &self,
        db: &mut Db,
        lender: &Revision,
        submission: &mut Submission,
        plan: &Plan,
    ) -> Result<bool> {
        let Some(code) = lender.code()? else {
            return Ok(false);
        };
        let earlier = self
            .plan(&lender.path, &lender.source, &lender.set_options()?)
            .await?;
        for request in &plan.requests {
            let index = earlier.requests.get_index_of(request);
            let Some((index, snapshot)) =
                index.and_then(|index| Some((index, code.snapshots.get(index)?)))
            else {
                return Ok(false);
            };
            submission
                .snapshots
                .push(jobs::snapshot(db, *snapshot).await?);
            submission.projects.push(match code.projects.get(index) {
                Some(Some(digest)) => Some(usage::project(db, *digest).await?),
                _ => None,
            });
        }
        Ok(true)
    }
}
