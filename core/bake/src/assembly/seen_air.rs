//! Finds the air that a viewer outside the cell may see into.
//!
//! Every line of sight is a path of voxels that never turns back along an axis, and one sweep for each octant finds
//! all such paths. So no alley or courtyard is missed, as it would be by sampled views, while sealed rooms stay dark.

use std::ops::Range;

use wpd_base::parallel;

use super::bits::Bits;

/// Finds those of the `free` voxels that a line of sight from outside may reach.
pub(super) fn seen_air(free: &Bits, from_below: bool) -> Bits {
    let _span = tracing::info_span!("visibility").entered();
    let blocked_rows = blocked_rows(free);
    let sweep = |free: &Bits| sweep_along_x(free, &blocked_rows, from_below);
    let (mut seen, others) = parallel::join(|| sweep(free), || sweep(&free.clone().mirrored()).mirrored());
    seen.combine(&others, |one, other| one | other);
    seen
}

/// Gives for each layer the rows from the first to the last that are not wholly free. Over the roofs there are few.
fn blocked_rows(free: &Bits) -> Vec<Range<usize>> {
    let width = free.size.x as usize;
    let is_blocked = |word: &u64| *word != u64::MAX;
    let of_layer = |words: &[u64]| {
        let Some(first) = words.iter().position(is_blocked) else { return 0..0 };
        first / width..words.iter().rposition(is_blocked).unwrap_or(first) / width + 1
    };
    free.words.chunks(width * free.size.z as usize).map(of_layer).collect()
}

/// The four octants in which x rises. All of a free row is seen, since lines enter at its start.
fn sweep_along_x(free: &Bits, blocked_rows: &[Range<usize>], from_below: bool) -> Bits {
    let width = free.size.x as usize;
    let layer = width * free.size.z as usize;
    let words_of = |y: usize| blocked_rows[y].start * width..blocked_rows[y].end * width;
    let mut seen = vec![u64::MAX; free.words.len()];
    seen.chunks_mut(layer).enumerate().for_each(|(y, seen)| seen[words_of(y)].fill(0));
    let in_order = |step: usize, count: usize, rises: bool| if rises { step } else { count - 1 - step };
    let height = blocked_rows.len();
    let mut last_layer = vec![0; layer];
    let mut last_row = vec![0; width];
    for (y_rises, z_rises) in [(false, false), (false, true), (true, false), (true, true)] {
        last_layer.fill(if y_rises && !from_below { 0 } else { u64::MAX });
        // No other words of the last layer can be unreached.
        let mut unreached = 0..layer;
        for y in (0..height).map(|step| in_order(step, height, y_rises)) {
            let words = words_of(y);
            last_layer[unreached.start..words.start.max(unreached.start)].fill(u64::MAX);
            last_layer[words.end.min(unreached.end)..unreached.end].fill(u64::MAX);
            last_row.fill(u64::MAX);
            let rows = blocked_rows[y].len();
            for start in (0..rows).map(|step| words.start + in_order(step, rows, z_rises) * width) {
                let open = &free.words[y * layer + start..][..width];
                let seen = &mut seen[y * layer + start..][..width];
                sweep_row(open, &mut last_layer[start..][..width], &mut last_row, seen);
            }
            unreached = words;
        }
    }
    Bits { size: free.size, words: seen }
}

/// `last_layer` and `last_row` have what was reached beside the row, and are given what is reached of it.
#[inline(always)]
fn sweep_row(open: &[u64], last_layer: &mut [u64], last_row: &mut [u64], seen: &mut [u64]) {
    let mut carry = 1;
    for (((&open, in_layer), in_row), seen) in open.iter().zip(last_layer).zip(last_row).zip(seen) {
        let entered = (*in_layer | *in_row | carry) & open;
        // The carries of the sum run on through each stretch of open voxels.
        let reached = (open.wrapping_add(entered) ^ open) & open | entered;
        carry = reached >> 63;
        *in_layer = reached;
        *in_row = reached;
        *seen |= reached;
    }
}

#[cfg(test)]
mod tests {
    use glam::{IVec3, UVec3};

    use super::*;

    /// It follows the paths of each octant voxel by voxel.
    fn seen_by_paths(free: &Bits, from_below: bool) -> Vec<u64> {
        let size = free.size.as_ivec3() * IVec3::new(64, 1, 1);
        let mut seen = Bits::empty(free.size);
        for octant in 0..8 {
            let step = IVec3::new(octant & 1, octant >> 1 & 1, octant >> 2) * 2 - 1;
            let mut reached = Bits::empty(free.size);
            for number in 0..size.element_product() {
                let rising = IVec3::new(number % size.x, number / size.x % size.y, number / (size.x * size.y));
                let at = IVec3::select(step.cmpgt(IVec3::ZERO), rising, size - 1 - rising);
                let is_lit = |from: IVec3| reached.get(from.as_vec3a()).unwrap_or(from_below || from.y >= 0);
                let is_entered = IVec3::AXES.iter().any(|&axis| is_lit(at - axis * step));
                let is_reached = is_entered && free.get(at.as_vec3a()) == Some(true);
                let index = free.index(at.x as u32 / 64, at.y as u32, at.z as u32);
                reached.words[index] |= u64::from(is_reached) << (at.x % 64);
            }
            seen.combine(&reached, |one, other| one | other);
        }
        seen.words
    }

    #[test]
    fn the_sweeps_reach_what_paths_that_never_turn_back_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut dark = 0;
        for trial in 0..30 {
            let mut free = Bits::empty(UVec3::new(2, 7, 8)).inverted();
            for y in 0..7 {
                for z in rng.u32(..4)..rng.u32(2..9) {
                    let start = free.index(0, y, z);
                    free.words[start..][..2].fill_with(|| rng.u64(..) & rng.u64(..));
                }
            }
            let seen = seen_air(&free, trial % 2 == 0).words;
            assert_eq!(seen, seen_by_paths(&free, trial % 2 == 0));
            dark += seen.iter().zip(&free.words).map(|(seen, free)| (free & !seen).count_ones()).sum::<u32>();
        }
        assert!(dark > 100);
    }
}
