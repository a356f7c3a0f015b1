//! One method for each route.

use std::io::Write;
use std::time::Duration;

use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sweepr_spec::files::{Files, Snapshot};
use sweepr_spec::ids::{Digest, JobId, LeaseId};
use sweepr_spec::project::Project;
use sweepr_spec::wire::{
    Changed, ClusterView, Collected, Collection, Declarations, Diff, DiffQuery, ExportQuery,
    FigureQuery, JobDetail, JobQuery, JobView, LeaderboardQuery, LeaseRequest, LeaseResponse,
    LogPage, LogQuery, PaperQuery, Preview, Receipt, Remark, RemovalQuery, Removed, Report,
    ResultQuery, RevisionQuery, RevisionView, Rows, Slice, SoleWork, SqlRequest, Submission,
    SweepStatus, TableQuery, WholeResult, WorkQuery,
};

use crate::http::{Client, Result, receive, save, save_with_warnings, send};

/// For what a worker sends again if no answer comes.
const WORKER_TIMEOUT: Duration = Duration::from_secs(60);

impl Client {
    async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &impl Serialize) -> Result<T> {
        receive(self.request(Method::GET, path)?.query(query)).await
    }

    async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        receive(self.request(Method::POST, path)?.json(body)).await
    }

    pub async fn health(&self) -> Result<()> {
        let request = self.request(Method::GET, &["health"])?;
        send(request.timeout(Duration::from_secs(5))).await?;
        Ok(())
    }

    pub async fn sweeps(&self) -> Result<Vec<SweepStatus>> {
        self.get(&["sweeps"], &()).await
    }

    pub async fn cluster(&self) -> Result<ClusterView> {
        self.get(&["cluster"], &()).await
    }

    pub async fn status(&self, sweep: &str, revision: Option<i64>) -> Result<SweepStatus> {
        self.get(&["sweeps", sweep], &RevisionQuery { revision })
            .await
    }

    pub async fn jobs(&self, sweep: &str, query: &JobQuery) -> Result<Vec<JobView>> {
        self.get(&["sweeps", sweep, "jobs"], query).await
    }

    /// With `Declarations::default()`, the tables that were submitted.
    pub async fn tables(
        &self,
        sweep: &str,
        query: &TableQuery,
        other: &Declarations,
    ) -> Result<String> {
        let mut text = Vec::new();
        self.write_tables(sweep, query, other, &mut text).await?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// The same as it arrives. Returns the warnings.
    pub async fn write_tables(
        &self,
        sweep: &str,
        query: &TableQuery,
        other: &Declarations,
        into: &mut impl Write,
    ) -> Result<Vec<String>> {
        let request = self.request(Method::POST, &["sweeps", sweep, "tables"])?;
        save_with_warnings(request.query(query).json(other), into).await
    }

    /// Returns the notes.
    pub async fn write_leaderboard(
        &self,
        sweep: &str,
        query: &LeaderboardQuery,
        into: &mut impl Write,
    ) -> Result<Vec<String>> {
        let request = self.request(Method::GET, &["sweeps", sweep, "leaderboard"])?;
        save_with_warnings(request.query(query), into).await
    }

    pub async fn figure(
        &self,
        sweep: &str,
        name: &str,
        query: &FigureQuery,
        other: &Declarations,
        into: &mut impl Write,
    ) -> Result<()> {
        self.write_figure(sweep, name, query, other, into).await?;
        Ok(())
    }

    /// The same. Returns the warnings.
    pub async fn write_figure(
        &self,
        sweep: &str,
        name: &str,
        query: &FigureQuery,
        other: &Declarations,
        into: &mut impl Write,
    ) -> Result<Vec<String>> {
        let request = self.request(Method::POST, &["sweeps", sweep, "figures", name])?;
        save_with_warnings(request.query(query).json(other), into).await
    }

    /// A zip file of the files. Returns the warnings.
    pub async fn write_paper(
        &self,
        sweep: &str,
        query: &PaperQuery,
        other: &Declarations,
        into: &mut impl Write,
    ) -> Result<Vec<String>> {
        let request = self.request(Method::POST, &["sweeps", sweep, "paper"])?;
        save_with_warnings(request.query(query).json(other), into).await
    }

    /// Returns the warnings.
    pub async fn write_bundle(&self, sweep: &str, into: &mut impl Write) -> Result<Vec<String>> {
        let request = self.request(Method::GET, &["sweeps", sweep, "bundle"])?;
        save_with_warnings(request, into).await
    }

    pub async fn history(&self, sweep: &str) -> Result<Vec<RevisionView>> {
        self.get(&["sweeps", sweep, "revisions"], &()).await
    }

    pub async fn diff(&self, sweep: &str, query: &DiffQuery) -> Result<Diff> {
        self.get(&["sweeps", sweep, "diff"], query).await
    }

    pub async fn remove(&self, sweep: &str, query: &RemovalQuery) -> Result<Removed> {
        receive(
            self.request(Method::DELETE, &["sweeps", sweep])?
                .query(query),
        )
        .await
    }

    pub async fn export(
        &self,
        sweep: &str,
        query: &ExportQuery,
        into: &mut impl Write,
    ) -> Result<()> {
        let request = self
            .request(Method::GET, &["sweeps", sweep, "export"])?
            .query(query);
        save(request, into).await
    }

    pub async fn copy_database(&self, into: &mut impl Write) -> Result<()> {
        save(self.request(Method::GET, &["database"])?, into).await
    }

    /// `job` is an id or the start of one.
    pub async fn job(&self, job: &str) -> Result<JobDetail> {
        self.get(&["jobs", job], &()).await
    }

    pub async fn preview(&self, submission: &Submission) -> Result<Preview> {
        self.post(&["plans"], submission).await
    }

    pub async fn sole_work(&self, submission: &Submission) -> Result<SoleWork> {
        self.post(&["plans", "work"], submission).await
    }

    /// Its files must have been uploaded.
    pub async fn submit(&self, submission: &Submission) -> Result<Receipt> {
        self.post(&["sweeps"], submission).await
    }

    pub async fn cancel(&self, sweep: &str, slice: &Slice) -> Result<Changed> {
        self.post(&["sweeps", sweep, "cancel"], slice).await
    }

    pub async fn retry(&self, sweep: &str, slice: &Slice) -> Result<Changed> {
        self.post(&["sweeps", sweep, "retry"], slice).await
    }

    /// `job` is an id or the start of one.
    pub async fn log(&self, job: &str, query: &LogQuery) -> Result<LogPage> {
        self.get(&["jobs", job, "log"], query).await
    }

    pub async fn artifacts(&self, job: JobId) -> Result<Files> {
        self.get(&["jobs", &job.to_string(), "artifacts"], &())
            .await
    }

    pub async fn result_with_key(&self, key: Digest) -> Result<Option<WholeResult>> {
        self.get(&["results", &key.to_string()], &()).await
    }

    /// Its artifacts must have been uploaded. Returns false if the job has a result already.
    pub async fn adopt(&self, job: JobId, result: &WholeResult) -> Result<bool> {
        let request = self
            .request(Method::PUT, &["jobs", &job.to_string(), "result"])?
            .json(result);
        receive(request).await
    }

    pub async fn snapshot(&self, digest: Digest) -> Result<Snapshot> {
        let request = self
            .request(Method::GET, &["snapshots", &digest.to_string()])?
            .timeout(WORKER_TIMEOUT);
        receive(request).await
    }

    pub async fn project(&self, digest: Digest) -> Result<Project> {
        let request = self
            .request(Method::GET, &["projects", &digest.to_string()])?
            .timeout(WORKER_TIMEOUT);
        receive(request).await
    }

    /// What a reader of the sweep's results has to know.
    pub async fn notes(&self, sweep: &str, revision: Option<i64>) -> Result<Vec<Remark>> {
        self.get(&["sweeps", sweep, "notes"], &RevisionQuery { revision })
            .await
    }

    /// The newest result that stands for a job under the given code.
    pub async fn find_result(&self, query: &ResultQuery) -> Result<Option<WholeResult>> {
        self.post(&["results"], query).await
    }

    pub async fn collect_garbage(&self, request: &Collection) -> Result<Collected> {
        self.post(&["gc"], request).await
    }

    pub async fn sql(&self, query: String) -> Result<Rows> {
        self.post(&["sql"], &SqlRequest { query }).await
    }

    pub async fn lease(&self, request: &LeaseRequest, timeout: Duration) -> Result<LeaseResponse> {
        let request = self
            .request(Method::POST, &["leases"])?
            .json(request)
            .timeout(timeout);
        receive(request).await
    }

    pub async fn report(&self, lease: LeaseId, report: &Report) -> Result<()> {
        let request = self.request(Method::POST, &["leases", &lease.to_string(), "reports"])?;
        receive(request.json(report).timeout(WORKER_TIMEOUT)).await
    }

    pub async fn wait_for_work(&self, query: WorkQuery) -> Result<()> {
        let request = self
            .request(Method::GET, &["work"])?
            .query(&query)
            .timeout(WORKER_TIMEOUT);
        receive(request).await
    }
}
