//! From the command line's arguments to what the other crates take.

use std::path::Path;

use anyhow::Result;
use sweepr_client::{Draft, read_text, read_text_from};
use sweepr_runner::{Location, Results, RunOptions, ServeOptions, WorkOptions, machine};
use sweepr_spec::wire::JobQuery;

use crate::arguments::{
    Devices, LocationArguments, Machine, Only, ResultArguments, Run, Serve, SweepFile, Worker,
};
use crate::terminal::say;

impl LocationArguments {
    pub fn location(self) -> Location {
        Location {
            home: self.home,
            url: self.url,
            token_file: self.token_file,
        }
    }
}

impl SweepFile {
    pub fn draft(&self) -> Result<Draft> {
        let tasks = sweepr_studies::tasks();
        let mut path = self.file.as_path();
        let source = if path == "-" {
            path = Path::new("stdin.yaml");
            read_text_from(std::io::stdin(), path)?
        } else {
            read_text(path)?
        };
        let mut draft = Draft::of_source(
            path,
            source,
            self.set.clone(),
            self.only.only.clone(),
            self.fresh,
            &tasks,
        )?;
        draft.submission.keep_results.clone_from(&self.keep_results);
        for warning in &draft.warnings {
            say(format!("warning: {warning}"));
        }
        Ok(draft)
    }
}

impl Only {
    /// As a query holds them. A long `{…}` may have been typed over several lines.
    pub fn lines(&self) -> String {
        let lines: Vec<String> = self
            .only
            .iter()
            .map(|argument| argument.replace('\n', " "))
            .collect();
        lines.join("\n")
    }

    pub fn query(&self) -> JobQuery {
        JobQuery {
            only: self.lines(),
            ..JobQuery::default()
        }
    }
}

impl ResultArguments {
    pub fn results(&self) -> Results {
        Results {
            sweep: self.sweep.clone(),
            revision: self.revision,
            only: self.only.lines(),
            from: self.from.clone(),
            set: self.set.clone(),
        }
    }
}

impl Devices {
    pub fn options(&self) -> machine::Devices {
        machine::Devices {
            cpus: self.cpus,
            gpus: self.gpus.clone(),
        }
    }
}

impl Machine {
    fn options(&self) -> machine::Machine {
        machine::Machine {
            devices: self.devices.options(),
            memory_bytes: self.memory,
            only_free_gpus: self.only_free_gpus,
            grace: self.grace,
        }
    }
}

impl Serve {
    pub fn options(self) -> ServeOptions {
        ServeOptions {
            listen: self.listen,
            advertise: self.advertise,
            cluster: self.cluster,
            lease: self.lease,
            tls_cert: self.tls_cert,
            tls_key: self.tls_key,
        }
    }
}

impl Run {
    pub fn options(self) -> RunOptions {
        RunOptions {
            reuse: self.others.reuse,
            machine: self.machine.options(),
            serve: self.serve.options(),
            format: self.output.format(),
        }
    }
}

impl Worker {
    pub fn options(self) -> WorkOptions {
        WorkOptions {
            machine: self.machine.options(),
            folder: self.dir,
            is_temporary: self.temporary,
            idle: self.idle,
            time_limit: self.time_limit,
            requires_gpu: self.require_gpu,
            gpu_type: self.gpu_type,
            allocation: self.allocation,
        }
    }
}
