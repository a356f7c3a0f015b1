//! The home folder: its lock, its token, and the address of whoever holds it.

mod ownership;
mod reserve;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use sweepr_spec::wire::Address;

pub use self::ownership::{Ownership, host};
use crate::access::random_token;

/// Set to 1 for a network file system that is not recognised, such as one behind FUSE.
const SHARED_VARIABLE: &str = "SWEEPR_SHARED_HOME";
const NEEDS_LOCKS: &str =
    "SQLite needs a file system with locks, even if only local ones, so set SWEEPR_HOME to another";
/// By the number that `statfs` gives.
const NETWORK_FILE_SYSTEMS: [(u32, &str); 10] = [
    (0x6969, "NFS"),
    (0x0bd0_0bd0, "Lustre"),
    (0x4750_4653, "GPFS"),
    (0x1983_0326, "BeeGFS"),
    (0x00c3_6400, "CephFS"),
    (0xaad7_aaea, "PanFS"),
    (0x1803_1977, "WekaFS"),
    (0x5346_414f, "AFS"),
    (0xff53_4d42, "SMB"),
    (0xfe53_4d42, "SMB"),
];

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

/// Only one process at a time has this, and only that process writes to the database.
#[derive(Debug)]
pub struct HomeLock {
    home: Home,
    /// Only for a folder that other machines may see.
    pub(crate) ownership: Option<Arc<Ownership>>,
    _file: File,
}

impl Home {
    pub fn new(path: &Path) -> Result<Self> {
        std::path::absolute(path)
            .map(Self)
            .with_context(|| format!("{path:?} cannot be the home folder"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("sweepr.db")
    }

    pub fn blobs(&self) -> PathBuf {
        self.0.join("artifacts")
    }

    /// sweepr as pods fetch it.
    pub fn program_archive(&self) -> PathBuf {
        self.0.join("kubernetes/program.tar")
    }

    pub fn address_file(&self) -> PathBuf {
        self.0.join(Address::FILE)
    }

    pub fn address(&self) -> Option<Address> {
        serde_json::from_slice(&fs::read(self.address_file()).ok()?).ok()
    }

    /// `None` if another process holds it.
    pub fn try_lock(&self) -> Result<Option<HomeLock>> {
        let lock = self
            .take_lock()
            .with_context(|| format!("cannot lock the home folder {}", self.0.display()))?;
        if let Some(lock) = &lock {
            lock.remove_address();
        }
        Ok(lock)
    }

    fn take_lock(&self) -> io::Result<Option<HomeLock>> {
        let is_new = !self.0.exists();
        fs::create_dir_all(&self.0)?;
        if is_new {
            fs::write(self.0.join(".gitignore"), "*\n")?;
        }
        let file = File::options()
            .create(true)
            .append(true)
            .open(self.0.join("lock"))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => {
                return Err(io::Error::other(format!("{error}; {NEEDS_LOCKS}")));
            }
        }
        let mut ownership = None;
        if self.is_shared() {
            ownership = Ownership::claim(&self.owner_folder())?;
            if ownership.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(HomeLock {
            home: self.clone(),
            ownership,
            _file: file,
        }))
    }

    fn owner_folder(&self) -> PathBuf {
        self.0.join("owner")
    }

    pub fn network_file_system(&self) -> Option<&'static str> {
        // The folder itself may not exist yet.
        let mut folders = self.0.ancestors();
        let file_system = folders.find_map(|folder| rustix::fs::statfs(folder).ok())?;
        let magic = file_system.f_type as u32;
        NETWORK_FILE_SYSTEMS
            .iter()
            .find(|(known, _)| *known == magic)
            .map(|(_, name)| *name)
    }

    /// Whether other machines may see the folder. Then only its holder opens the database, since SQLite's log needs
    /// memory that all its users share. Once that is so it stays so, also for the machine that serves the files.
    pub fn is_shared(&self) -> bool {
        self.owner_folder().exists()
            || self.network_file_system().is_some()
            || std::env::var_os(SHARED_VARIABLE).is_some_and(|value| value == "1")
    }

    pub fn is_held(&self) -> bool {
        let is_locked =
            |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(self.0.join("lock")).is_ok_and(is_locked)
            || (self.is_shared() && self.address().is_some())
    }

    /// How long it can take until a holder that has died is known to be gone.
    pub fn handover_time(&self) -> std::time::Duration {
        if self.is_shared() {
            ownership::LAPSES_AFTER
        } else {
            std::time::Duration::ZERO
        }
    }
}

impl HomeLock {
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The home's own token, made on first use.
    pub fn token(&self) -> Result<String> {
        let path = self.home.0.join("token");
        match fs::read_to_string(&path) {
            Ok(token) if !token.trim().is_empty() => Ok(token.trim().to_owned()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot read {}", path.display()))
            }
            _ => {
                let token = random_token();
                self.write_private(&path, format!("{token}\n").as_bytes())?;
                Ok(token)
            }
        }
    }

    pub fn publish(&self, address: &Address) -> Result<()> {
        self.write_private(&self.home.address_file(), &serde_json::to_vec(address)?)
    }

    fn remove_address(&self) {
        // It is usually not there.
        _ = fs::remove_file(self.home.address_file());
    }

    /// Atomically, and with mode 0600, which temporary files have.
    fn write_private(&self, path: &Path, content: &[u8]) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.home.0)?;
            file.write_all(content)?;
            file.as_file().sync_all()?;
            file.persist(path).map(drop).map_err(|error| error.error)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Drop for HomeLock {
    fn drop(&mut self) {
        self.remove_address();
        if let Some(ownership) = &self.ownership {
            ownership.give_up();
        }
    }
}
