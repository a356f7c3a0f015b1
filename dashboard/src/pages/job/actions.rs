//! Which sweep a job's buttons act on, and which of them would work.

use indexmap::IndexMap;
use sweepr_coordinator::Holder;
use sweepr_spec::job::JobState;
use sweepr_spec::text::list_some;
use sweepr_spec::wire::JobDetail;

use crate::links::sweep_path;

pub struct Standing {
    /// The one that the user came from, if it holds the job.
    pub sweep: Option<String>,
    /// As that sweep sees it.
    pub state: JobState,
    pub buttons: Vec<Button>,
    pub notices: Vec<String>,
}

pub struct Button {
    pub text: String,
    pub action: String,
    /// To be confirmed first.
    pub question: Option<String>,
}

impl Standing {
    /// `origin` may be `SWEEP@N`. Without one, each sweep that holds the job gets buttons of its own.
    pub fn new(job: &JobDetail, holders: &[Holder], origin: &str) -> Self {
        let own = holders.iter().find(|holder| holder.sweep == origin);
        let own = own.or(holders.iter().find(|holder| full_name(holder) == origin));
        let mut standing = Self {
            sweep: own.map(|holder| holder.sweep.clone()),
            state: own.map_or(job.state, |holder| holder.state),
            buttons: Vec::new(),
            notices: Vec::new(),
        };
        let mut by_sweep: IndexMap<&str, Vec<&Holder>> = IndexMap::new();
        for holder in holders {
            by_sweep.entry(&holder.sweep).or_default().push(holder);
        }
        for (sweep, revisions) in &by_sweep {
            if own.is_none_or(|own| own.sweep == *sweep) {
                let mut others: Vec<&str> = by_sweep.keys().copied().collect();
                others.retain(|other| {
                    other != sweep && by_sweep[other].iter().any(|holder| waits(holder))
                });
                standing.add(revisions, &list_some(others), by_sweep.len() > 1);
            }
        }
        standing
    }

    /// `others` names the other sweeps that are waiting for the job.
    fn add(&mut self, revisions: &[&Holder], others: &str, is_shared: bool) {
        let sweep = &revisions[0].sweep;
        let place = if is_shared && self.sweep.is_none() {
            format!(" in {sweep}")
        } else {
            String::new()
        };
        let latest = revisions.iter().find(|holder| holder.is_latest);
        if let Some(waiting) = revisions.iter().find(|holder| waits(holder)) {
            let mut question = format!("Cancel this job in {sweep}, and those that need it?");
            if !others.is_empty() {
                question += &format!(" It will go on for {others}.");
            }
            let name = if latest.is_some() {
                sweep.clone()
            } else {
                full_name(waiting)
            };
            self.buttons.push(Button {
                text: format!("Cancel{place}"),
                action: format!("{}/cancel", sweep_path(&name)),
                question: Some(question),
            });
        } else if latest.is_some_and(|latest| !latest.state.is_pending() && !latest.state.is_done())
        {
            self.buttons.push(Button {
                text: format!("Retry{place}"),
                action: format!("{}/retry", sweep_path(sweep)),
                question: None,
            });
        } else if latest.is_none() && !revisions[0].state.is_done() {
            self.notices.push(format!("The latest revision of {sweep} does not hold this job, so it cannot be retried there."));
        }
        if !others.is_empty() && self.sweep.is_some() {
            self.notices.push(format!(
                "{others} needs this job too, so it runs whatever {sweep} does."
            ));
        }
    }
}

fn waits(holder: &Holder) -> bool {
    holder.is_wanted && holder.state.is_pending()
}

fn full_name(holder: &Holder) -> String {
    format!("{}@{}", holder.sweep, holder.revision)
}
