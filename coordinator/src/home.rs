//! The home folder: its lock, its token, and the address of whoever holds it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sweepr_spec::wire::Address;

/// By the number that `statfs` gives.
const NETWORK_FILE_SYSTEMS: [(u32, &str); 9] = [
    (0x6969, "NFS"),
    (0x0bd0_0bd0, "Lustre"),
    (0x4750_4653, "GPFS"),
    (0x1983_0326, "BeeGFS"),
    (0x00c3_6400, "CephFS"),
    (0xaad7_aaea, "PanFS"),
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
    _file: File,
}

impl Home {
    pub fn new(path: &Path) -> Result<Self> {
        std::path::absolute(path).map(Self).with_context(|| format!("{path:?} cannot be the home folder"))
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

    pub fn address_file(&self) -> PathBuf {
        self.0.join(Address::FILE)
    }

    pub fn address(&self) -> Option<Address> {
        serde_json::from_slice(&fs::read(self.address_file()).ok()?).ok()
    }

    /// `None` if another process holds it.
    pub fn try_lock(&self) -> Result<Option<HomeLock>> {
        self.refuse_network_disk()?;
        let lock = || {
            let is_new = !self.0.exists();
            fs::create_dir_all(&self.0)?;
            if is_new {
                fs::write(self.0.join(".gitignore"), "*\n")?;
            }
            let file = File::options().create(true).append(true).open(self.0.join("lock"))?;
            match file.try_lock() {
                Ok(()) => Ok(Some(file)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        let file = lock().with_context(|| format!("cannot lock the home folder {}", self.0.display()))?;
        let lock = file.map(|file| HomeLock { home: self.clone(), _file: file });
        lock.iter().for_each(HomeLock::remove_address);
        Ok(lock)
    }

    /// SQLite's write-ahead log needs memory that all its users share, which a network file system cannot give.
    pub fn refuse_network_disk(&self) -> Result<()> {
        match self.0.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok()) {
            Some(disk) => self.check_file_system(disk.f_type as u32),
            None => Ok(()),
        }
    }

    fn check_file_system(&self, magic: u32) -> Result<()> {
        let Some((_, name)) = NETWORK_FILE_SYSTEMS.iter().find(|(known, _)| *known == magic) else { return Ok(()) };
        bail!(
            "the home folder {} is on {name}, where the database could be corrupted. Set SWEEPR_HOME to a folder on a local \
             disk, and reach it from other machines with SWEEPR_URL. The sweep's own files may stay where they are",
            self.0.display()
        )
    }

    pub fn is_held(&self) -> bool {
        File::open(self.0.join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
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
                let token = crate::access::random_token();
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
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_on_nfs_is_refused_with_what_to_do_instead() {
        let home = Home("/home/me/.sweepr".into());
        let refusal = home.check_file_system(rustix::fs::NFS_SUPER_MAGIC as u32).unwrap_err().to_string();
        assert!(
            refusal.contains("/home/me/.sweepr is on NFS")
                && refusal.contains("Set SWEEPR_HOME to a folder on a local disk")
        );
        let ext4 = 0xef53;
        assert!(home.check_file_system(ext4).is_ok());
    }
}
