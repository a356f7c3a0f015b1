//! What a job asks of a worker, and whether a worker has it.

use std::fmt;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{count, duration};

/// GPU shares are counted in thousandths, so that they add up exactly.
pub const WHOLE_GPU: u32 = 1000;

/// A size in bytes. As in Slurm, a bare G is a GiB.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let mut text = text.trim().to_owned();
    // `bytesize` would read a bare G as 10^9 bytes, and has no switch for that.
    if text.ends_with(['K', 'M', 'G', 'T', 'k', 'm', 'g', 't']) {
        text.push_str("iB");
    }
    Ok(text.parse::<ByteSize>()?.as_u64())
}

#[derive(
    Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct Resources {
    pub cpus: u32,
    pub gpus: Gpus,
    pub memory_bytes: u64,
    pub gpu_type: Option<String>,
    /// How long the job expects to run.
    pub time_seconds: Option<u64>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            cpus: 1,
            gpus: Gpus::Thousandths(0),
            memory_bytes: 0,
            gpu_type: None,
            time_seconds: None,
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Gpus {
    /// One GPU on a worker that has any, otherwise none.
    Auto,
    /// A share of one device, or a number of whole ones.
    Thousandths(u32),
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cpus: {}", self.cpus)?;
        if let Gpus::Thousandths(share @ 1..) = self.gpus {
            write!(f, ", gpus: {}", f64::from(share) / f64::from(WHOLE_GPU))?;
        }
        if let Some(gpu_type) = &self.gpu_type {
            write!(f, ", gpu_type: {gpu_type}")?;
        }
        if self.memory_bytes > 0 {
            write!(f, ", memory: {}", ByteSize(self.memory_bytes))?;
        }
        if let Some(seconds) = self.time_seconds {
            write!(f, ", time: {}", duration(seconds as f64))?;
        }
        Ok(())
    }
}

/// What a worker has, or has free.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Capacity {
    pub cpus: u32,
    /// `None` if the worker sets no limit.
    pub memory_bytes: Option<u64>,
    pub gpus: Vec<Gpu>,
    /// Until the worker stops its jobs. `None` if it has no time limit.
    #[serde(default)]
    pub seconds_left: Option<u64>,
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} and {}",
            count(self.cpus as usize, "CPU"),
            count(self.gpus.len(), "GPU")
        )?;
        if let Some(model) = self.gpus.first().and_then(|gpu| gpu.model.as_ref()) {
            write!(f, " ({model})")?;
        }
        match self.memory_bytes {
            Some(0) => write!(f, " with no stated memory")?,
            Some(bytes) => write!(f, " with {}", ByteSize(bytes))?,
            None => {}
        }
        if let Some(seconds) = self.seconds_left {
            write!(f, " for {}", duration(seconds as f64))?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Gpu {
    /// As it goes into `CUDA_VISIBLE_DEVICES`: an index or a UUID.
    pub id: String,
    /// The model's name, if the worker knows it.
    pub model: Option<String>,
    pub thousandths: u32,
    /// Its compute mode lets in only one process at a time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_exclusive: bool,
}

impl Gpu {
    /// Of a card that is divided by Multi-Instance GPU. A process can use only one slice.
    pub fn is_slice(&self) -> bool {
        self.id.starts_with("MIG-")
    }

    /// What a job takes of it that asks for `wanted` thousandths.
    fn share_for(&self, wanted: u32) -> u32 {
        if self.is_exclusive { WHOLE_GPU } else { wanted }
    }

    fn is_of_type(&self, gpu_type: &str) -> bool {
        match &self.model {
            Some(model) => model.to_lowercase().contains(&gpu_type.to_lowercase()),
            None => false,
        }
    }
}

/// The part of a worker that one job holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub cpus: u32,
    pub memory_bytes: u64,
    pub gpus: Vec<String>,
    pub thousandths_of_each: u32,
}

impl Capacity {
    /// Where a job would go. Fractions fill the fullest device that fits, which keeps whole devices free.
    pub fn place(&self, wanted: &Resources) -> Option<Share> {
        let lacks_memory = self
            .memory_bytes
            .is_some_and(|free| wanted.memory_bytes > free);
        let lacks_time = match (wanted.time_seconds, self.seconds_left) {
            (Some(needed), Some(left)) => needed > left,
            _ => false,
        };
        if wanted.cpus > self.cpus || lacks_memory || lacks_time {
            return None;
        }
        let mut candidates: Vec<&Gpu> = self.gpus.iter().collect();
        if let Some(gpu_type) = &wanted.gpu_type {
            candidates.retain(|gpu| gpu.is_of_type(gpu_type));
        }
        let total = match wanted.gpus {
            Gpus::Auto if candidates.is_empty() => 0,
            Gpus::Auto => WHOLE_GPU,
            Gpus::Thousandths(total) => total,
        };
        let devices = total.div_ceil(WHOLE_GPU) as usize;
        if devices > 1 {
            candidates.retain(|gpu| !gpu.is_slice());
        }
        let each = total.min(WHOLE_GPU);
        candidates.retain(|gpu| gpu.thousandths >= gpu.share_for(each));
        candidates.sort_by_key(|gpu| gpu.thousandths);
        let chosen = candidates.get(..devices)?;
        let gpus = chosen.iter().map(|gpu| gpu.id.clone()).collect();
        Some(Share {
            cpus: wanted.cpus,
            memory_bytes: wanted.memory_bytes,
            gpus,
            thousandths_of_each: chosen.first().map_or(each, |gpu| gpu.share_for(each)),
        })
    }

    /// Takes room for up to `most` such jobs, and returns for how many there was.
    pub fn fill(&mut self, wanted: &Resources, most: usize) -> usize {
        let mut placed = 0;
        while placed < most
            && let Some(share) = self.place(wanted)
        {
            self.take(&share);
            placed += 1;
        }
        placed
    }

    pub fn take(&mut self, share: &Share) {
        self.cpus = self.cpus.saturating_sub(share.cpus);
        if let Some(free) = &mut self.memory_bytes {
            *free = free.saturating_sub(share.memory_bytes);
        }
        for gpu in &mut self.gpus {
            if share.gpus.contains(&gpu.id) {
                gpu.thousandths = gpu.thousandths.saturating_sub(share.thousandths_of_each);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(gpus: &[&str]) -> Capacity {
        let gpu = |id: &&str| Gpu {
            id: id.to_string(),
            model: Some("NVIDIA A100".into()),
            thousandths: WHOLE_GPU,
            is_exclusive: false,
        };
        Capacity {
            cpus: 16,
            memory_bytes: Some(100),
            gpus: gpus.iter().map(gpu).collect(),
            seconds_left: Some(60),
        }
    }

    fn fill(mut free: Capacity, gpus: Gpus) -> Vec<String> {
        let wanted = Resources {
            gpus,
            ..Resources::default()
        };
        let place = || {
            free.place(&wanted)
                .inspect(|share| free.take(share))
                .map(|share| share.gpus.join(","))
        };
        std::iter::from_fn(place).collect()
    }

    #[test]
    fn fractions_fill_one_device_before_the_next() {
        assert_eq!(
            fill(machine(&["4", "5"]), Gpus::Thousandths(500)),
            ["4", "4", "5", "5"]
        );
        assert_eq!(
            fill(machine(&["4", "5", "6"]), Gpus::Thousandths(2000)),
            ["4,5"]
        );
    }

    #[test]
    fn auto_waits_for_a_gpu_only_where_there_is_one() {
        assert_eq!(fill(machine(&["0"]), Gpus::Auto), ["0"]);
        assert_eq!(fill(machine(&[]), Gpus::Auto), [""; 16]);
    }

    #[test]
    fn memory_time_and_gpu_type_must_fit() {
        let fits = |seconds| {
            machine(&[])
                .place(&Resources {
                    time_seconds: Some(seconds),
                    ..Resources::default()
                })
                .is_some()
        };
        assert_eq!([60, 61].map(fits), [true, false]);
        let typed = |name: &str| Resources {
            gpus: Gpus::Thousandths(1000),
            gpu_type: Some(name.into()),
            ..Resources::default()
        };
        assert!(machine(&["0"]).place(&typed("a100")).is_some());
        assert!(machine(&["0"]).place(&typed("h100")).is_none());
        assert!(
            machine(&[])
                .place(&Resources {
                    memory_bytes: 101,
                    ..Resources::default()
                })
                .is_none()
        );
    }
}
