//! Shares a triangle cap among pieces and blocks, so that the cell as a whole looks least wrong.
//!
//! Each starts at its finest LOD. The step that adds the least visual error for each triangle it saves is taken next, which is
//! the usual greedy solution of a multiple-choice knapsack. What the last step saved too much is then spent again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::shape::Lod;

/// Prices that agree but for this many low bits are within half an octave of each other.
const PRICE_BAND_BITS: u32 = 22;

/// One LOD of a piece, for one copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub(super) triangles: usize,
    pub(super) visual_error: f32,
}

pub(super) struct Candidate {
    /// They are sorted by falling triangle count.
    pub(super) choices: Vec<Choice>,
    pub(super) copies: usize,
    /// So many eighths of its triangles show. The others are hidden, and will be left out.
    pub(super) visible_eighths: usize,
}

impl Candidate {
    /// `area_scale` turns the LODs' areas into square metres.
    pub(super) fn new(lods: &[Lod], area_scale: f32, copies: usize, visible_eighths: usize) -> Self {
        let choice = |lod: &Lod| Choice { triangles: lod.triangles.len(), visual_error: lod.visual_error * area_scale };
        Self { choices: lods.iter().map(choice).collect(), copies, visible_eighths }
    }

    fn visual_error_per_triangle(&self, finer: usize, coarser: usize) -> f32 {
        let finer = self.choices[finer];
        let coarser = self.choices[coarser];
        (coarser.visual_error - finer.visual_error).max(0.0) / (finer.triangles - coarser.triangles) as f32
    }

    pub(super) fn cost(&self, chosen: usize) -> usize {
        (self.choices[chosen].triangles * self.copies * self.visible_eighths).div_ceil(8)
    }

    fn saving(&self, finer: usize, coarser: usize) -> usize {
        self.cost(finer) - self.cost(coarser)
    }

    /// The price is a float's bits, which order as the float does since it is not negative.
    fn best_step(&self, from: usize) -> Option<(u32, usize)> {
        (from + 1..self.choices.len()).map(|to| (self.visual_error_per_triangle(from, to).to_bits(), to)).min()
    }
}

/// The number of the choice that each candidate gets, for all its copies.
///
/// A `steady` share leaves a little of the cap unused, so that a small edit seldom changes what the others get.
pub(super) fn share(candidates: &[Candidate], cap: usize, steady: bool) -> Vec<usize> {
    let mut chosen = vec![0; candidates.len()];
    let mut total: usize = candidates.iter().map(|candidate| candidate.cost(0)).sum();
    let step_of =
        |index: usize, from: usize| candidates[index].best_step(from).map(|(price, to)| Reverse((price, index, to)));
    let mut steps: BinaryHeap<_> = (0..candidates.len()).filter_map(|index| step_of(index, 0)).collect();
    let mut dearest = None;
    while let Some(Reverse((price, index, to))) = steps.pop() {
        let band = price >> PRICE_BAND_BITS;
        let finishes_band = steady && dearest == Some(band) && candidates[index].choices[to].triangles > 0;
        if total <= cap && !finishes_band {
            break;
        }
        dearest = Some(band);
        total -= candidates[index].saving(chosen[index], to);
        chosen[index] = to;
        steps.extend(step_of(index, to));
    }

    let mut spare = cap.saturating_sub(total);
    spare -= if steady { spare % (cap / 6).max(1) } else { 0 };
    loop {
        let upgrades = candidates.iter().zip(&chosen).enumerate().flat_map(|(index, (candidate, &from))| {
            let affordable = (0..from).filter(move |&to| candidate.saving(to, from) <= spare);
            affordable.map(move |to| (candidate.visual_error_per_triangle(to, from).to_bits(), index, to))
        });
        let Some((_, index, to)) = upgrades.filter(|(price, ..)| *price > 0).max() else { return chosen };
        spare -= candidates[index].saving(to, chosen[index]);
        chosen[index] = to;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate(copies: usize, choices: &[(usize, f32)]) -> Candidate {
        Candidate {
            copies,
            visible_eighths: 8,
            choices: choices.iter().map(|&(triangles, visual_error)| Choice { triangles, visual_error }).collect(),
        }
    }

    #[test]
    fn the_piece_that_suffers_least_gives_way() {
        let sturdy = candidate(1, &[(100, 0.0), (50, 1.0), (0, 99.0)]);
        let delicate = candidate(1, &[(100, 0.0), (50, 20.0), (0, 99.0)]);
        assert_eq!(share(&[sturdy, delicate], 150, false), [1, 0]);
    }

    #[test]
    fn a_steady_share_stays_as_it_is_when_another_candidate_grows_a_little() {
        let shares = [100, 130].map(|last| {
            let mut candidates: Vec<_> =
                (0..10).map(|n| candidate(1, &[(100, 0.0), (80, 20.0 + n as f32 / 10.0)])).collect();
            candidates.push(candidate(1, &[(last, 0.0)]));
            share(&candidates, 1000, true)
        });
        assert_eq!(shares[0], shares[1]);
    }

    #[test]
    fn what_a_large_step_saved_too_much_is_spent_on_others() {
        let crowd = candidate(10, &[(100, 0.0), (10, 90.0)]);
        let statue = candidate(1, &[(100, 0.0), (50, 1.0)]);
        assert_eq!(share(&[crowd, statue], 500, false), [1, 0]);
    }
}
