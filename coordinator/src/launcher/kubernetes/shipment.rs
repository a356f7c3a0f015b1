//! What a pod needs in order to work for this coordinator: sweepr itself, and a Secret.
//!
//! The user's image may have an older C library than sweepr was built on, or none. So sweepr takes its own along.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sweepr_spec::cluster::LOADER_NAME;
use sweepr_spec::wire::{API_PREFIX, Address, CA_VARIABLE};
use tempfile::TempPath;
use tokio::process::Command;

use crate::access::read_only_token;
use crate::home::Home;
use crate::launcher::call::call;

/// sweepr does not link these, but NVIDIA's driver and the look-up of names load them. They must match the C library.
const COMPANIONS: [&str; 6] = [
    "libdl.so.2",
    "libnss_dns.so.2",
    "libnss_files.so.2",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
];
/// The Secret's keys, which a pod sees as files beside the coordinator's address.
pub const CURL_OPTIONS_KEY: &str = "curlrc";
pub const CERTIFICATES_KEY: &str = "ca.pem";

#[derive(Clone)]
pub struct Shipment {
    /// As the pods reach it.
    address: Address,
    /// In PEM, those that pods are to trust instead of their image's.
    certificates: Option<String>,
    /// The file goes with the launcher.
    _archive: Arc<TempPath>,
}

impl Shipment {
    pub async fn prepare(program: &Path, home: &Path, address: &Address) -> Result<Self> {
        let mut certificates = None;
        if let Some(path) = std::env::var_os(CA_VARIABLE).filter(|path| !path.is_empty()) {
            let pem = fs::read_to_string(&path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            certificates = Some(pem);
        }
        let mut ldd = Command::new("ldd");
        ldd.arg(program);
        let files = files_for(program, &call(ldd, "").await?);
        let home = Home::new(home)?;
        let archive =
            tokio::task::spawn_blocking(move || write_archive(&files, &home.program_archive()))
                .await??;
        let address = Address {
            url: address.public_url.clone(),
            ..address.clone()
        };
        Ok(Self {
            address,
            certificates,
            _archive: Arc::new(archive),
        })
    }

    pub fn has_certificates(&self) -> bool {
        self.certificates.is_some()
    }

    /// Mounted, it is a home folder that names its coordinator. So a pod follows one that has moved.
    pub fn secret_data(&self) -> Result<Value> {
        // In a file, the token is on no command line.
        let curl_options = format!(
            "url = \"{}{API_PREFIX}/program\"\nheader = \"Authorization: Bearer {}\"\n",
            self.address.url,
            read_only_token(&self.address.token)
        );
        Ok(json!({
            Address::FILE: serde_json::to_string(&self.address)?,
            CURL_OPTIONS_KEY: curl_options,
            CERTIFICATES_KEY: self.certificates.as_deref().unwrap_or_default(),
        }))
    }
}

struct Packed {
    /// In the archive.
    name: String,
    source: PathBuf,
}

/// `linked` is what `ldd` says of the program.
fn files_for(program: &Path, linked: &str) -> Vec<Packed> {
    let mut files = Vec::new();
    let mut add = |name: String, source: PathBuf| {
        // A build may lack the trainer, and a system some of the companions.
        if source.is_file() && files.iter().all(|file: &Packed| file.name != name) {
            files.push(Packed { name, source });
        }
    };
    add("lib/sweepr".to_owned(), program.to_owned());
    add(
        "bin/sweepr-train".to_owned(),
        program.with_file_name("sweepr-train"),
    );
    for line in linked.lines() {
        // "libc.so.6 => /lib/libc.so.6 (0x7f00)", or the loader's path without a name.
        let line = line
            .rsplit_once(" (")
            .map_or(line, |(start, _)| start)
            .trim();
        match line.split_once(" => ") {
            Some((name, path)) => {
                add(format!("lib/{name}"), path.into());
                if name.starts_with("libc.so") {
                    for companion in COMPANIONS {
                        add(
                            format!("lib/{companion}"),
                            Path::new(path).with_file_name(companion),
                        );
                    }
                }
            }
            None if line.starts_with('/') => add(format!("bin/{LOADER_NAME}"), line.into()),
            None => {}
        }
    }
    files
}

fn write_archive(files: &[Packed], path: &Path) -> Result<TempPath> {
    let start = format!(
        "#!/bin/sh\n\
         top=${{0%/bin/sweepr}}\n\
         exec \"$top/bin/{LOADER_NAME}\" --library-path \"$top/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\" \"$top/lib/sweepr\" \"$@\"\n"
    );
    let header = |size: u64| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // A pod that was waiting may ask for it at any moment.
    let mut archive = tar::Builder::new(tempfile::NamedTempFile::new_in(folder)?);
    archive.append_data(
        &mut header(start.len() as u64),
        "bin/sweepr",
        start.as_bytes(),
    )?;
    for Packed { name, source } in files {
        let file =
            File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
        archive.append_data(&mut header(file.metadata()?.len()), name, file)?;
    }
    archive.into_inner()?.persist(path)?;
    Ok(TempPath::try_from_path(path)?)
}
