//! How many allocations the waiting jobs call for.

use sweepr_spec::cluster::pools_for;
use sweepr_spec::resources::{Capacity, Resources};

/// What one pool can give.
pub struct Supply {
    /// Of one allocation.
    pub capacity: Capacity,
    /// How many that have no worker yet the pool may have.
    pub most: usize,
}

/// For each pool, how many empty allocations the jobs would go into. Earlier pools fill first.
pub fn allocations_needed(demand: &[(Resources, usize)], pools: &[Supply]) -> Vec<usize> {
    // For each pool, the room that is left in each allocation planned so far.
    let mut rooms: Vec<Vec<Capacity>> = vec![Vec::new(); pools.len()];
    for (wanted, count) in demand {
        let candidates = pools_for(wanted, pools.iter().map(|pool| &pool.capacity));
        let mut left = *count;
        for pool in &candidates {
            for room in &mut rooms[*pool] {
                left -= room.fill(wanted, left);
            }
        }
        for pool in candidates {
            while left > 0 && rooms[pool].len() < pools[pool].most {
                let mut room = pools[pool].capacity.clone();
                left -= room.fill(wanted, left);
                rooms[pool].push(room);
            }
        }
    }
    rooms.iter().map(Vec::len).collect()
}

#[cfg(test)]
mod tests {
    use sweepr_spec::cluster::Cluster;
    use sweepr_spec::resources::Gpus;

    use super::*;

    #[test]
    fn jobs_are_packed_into_the_pools_that_suit_them() {
        let file = "pools:
          small: {cpus: 4, gpus: 1, gpu_type: t4, time: 1h, max_allocations: 2}
          large: {cpus: 8, gpus: 2, gpu_type: a100, memory: 64G, time: 2d, max_allocations: 3}
          cpu: {cpus: 4, time: 1h, max_allocations: 5}";
        let supply = |pool: &sweepr_spec::cluster::Pool| Supply {
            capacity: pool.capacity(),
            most: pool.max_allocations,
        };
        let pools: Vec<Supply> = Cluster::parse(file)
            .unwrap()
            .pools
            .iter()
            .map(supply)
            .collect();
        let plain = Resources::default();
        let gpus = |gpus| Resources {
            gpus,
            ..plain.clone()
        };
        for (wanted, count, needed) in [
            (plain.clone(), 9, [0, 0, 3]),
            (plain.clone(), 1_000_000, [0, 0, 5]),
            (gpus(Gpus::Thousandths(250)), 8, [2, 0, 0]),
            (gpus(Gpus::Auto), 5, [2, 2, 0]),
            (gpus(Gpus::Thousandths(2000)), 2, [0, 2, 0]),
            (
                Resources {
                    gpu_type: Some("A100".into()),
                    ..gpus(Gpus::Thousandths(1000))
                },
                1,
                [0, 1, 0],
            ),
            (
                Resources {
                    memory_bytes: 32 << 30,
                    ..plain.clone()
                },
                3,
                [0, 2, 0],
            ),
            (
                Resources {
                    time_seconds: Some(3600),
                    ..plain.clone()
                },
                1,
                [0, 1, 0],
            ),
            (
                Resources {
                    cpus: 9,
                    ..plain.clone()
                },
                1,
                [0, 0, 0],
            ),
        ] {
            assert_eq!(
                allocations_needed(&[(wanted.clone(), count)], &pools),
                needed,
                "{count} of {wanted}"
            );
        }
    }
}
