//! Shares a triangle cap among pieces, so that the cell as a whole looks least wrong.
//!
//! Every piece starts at its finest rung. The step that harms least for each triangle it saves is taken next, which is
//! the usual greedy solution of a multiple-choice knapsack. What the last step saved too much is then spent again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// One rung of a piece, for one copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer {
    pub(super) triangles: usize,
    pub(super) harm: f32,
}

pub(super) struct Bidder {
    /// By falling triangle count, down to none.
    pub(super) offers: Vec<Offer>,
    pub(super) copies: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Award {
    pub(super) offer: usize,
    /// Fewer than were bid for only where the cap has no room for all, even at the coarsest rung.
    pub(super) copies: usize,
}

impl Bidder {
    fn harm_per_triangle(&self, finer: usize, coarser: usize) -> f32 {
        let (finer, coarser) = (self.offers[finer], self.offers[coarser]);
        (coarser.harm - finer.harm).max(0.0) / (finer.triangles - coarser.triangles) as f32
    }

    fn saving(&self, finer: usize, coarser: usize) -> usize {
        (self.offers[finer].triangles - self.offers[coarser].triangles) * self.copies
    }

    /// The price is a float's bits, which order as the float does since it is not negative.
    fn best_step(&self, from: usize) -> Option<(u32, usize)> {
        (from + 1..self.offers.len()).map(|to| (self.harm_per_triangle(from, to).to_bits(), to)).min()
    }
}

pub(super) fn share(bidders: &[Bidder], cap: usize) -> Vec<Award> {
    let mut chosen = vec![0; bidders.len()];
    let mut total: usize = bidders.iter().map(|bidder| bidder.offers[0].triangles * bidder.copies).sum();
    let step_of =
        |index: usize, from: usize| bidders[index].best_step(from).map(|(price, to)| Reverse((price, index, to)));
    let mut steps: BinaryHeap<_> = (0..bidders.len()).filter_map(|index| step_of(index, 0)).collect();
    while total > cap {
        let Some(Reverse((_, index, to))) = steps.pop() else { break };
        total -= bidders[index].saving(chosen[index], to);
        chosen[index] = to;
        steps.extend(step_of(index, to));
    }

    let mut spare = cap.saturating_sub(total);
    let mut awards: Vec<_> =
        chosen.iter().zip(bidders).map(|(&offer, bidder)| Award { offer, copies: bidder.copies }).collect();
    loop {
        let upgrades = bidders.iter().enumerate().filter(|(index, bidder)| awards[*index].copies == bidder.copies);
        let upgrades = upgrades.flat_map(|(index, bidder)| {
            let from = awards[index].offer;
            (0..from).filter_map(move |to| {
                let (each, absent) = (bidder.saving(to, from) / bidder.copies, bidder.offers[from].triangles == 0);
                let copies = bidder.copies.min(spare / each);
                let price = bidder.harm_per_triangle(to, from);
                let allowed = price > 0.0 && (copies == bidder.copies || (absent && copies > 0));
                allowed.then_some((price.to_bits(), index, to, copies, each))
            })
        });
        let Some((_, index, offer, copies, each)) = upgrades.max() else { return awards };
        awards[index] = Award { offer, copies };
        spare -= each * copies;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bidder(copies: usize, offers: &[(usize, f32)]) -> Bidder {
        Bidder { copies, offers: offers.iter().map(|&(triangles, harm)| Offer { triangles, harm }).collect() }
    }

    #[test]
    fn the_piece_that_suffers_least_gives_way() {
        let sturdy = bidder(1, &[(100, 0.0), (50, 1.0), (0, 99.0)]);
        let delicate = bidder(1, &[(100, 0.0), (50, 20.0), (0, 99.0)]);
        let awards = share(&[sturdy, delicate], 150);
        assert_eq!(awards, [Award { offer: 1, copies: 1 }, Award { offer: 0, copies: 1 }]);
    }

    #[test]
    fn a_crowd_too_large_for_the_cap_is_thinned_rather_than_lost() {
        let awards = share(&[bidder(1000, &[(100, 0.0), (4, 1.0), (0, 9.0)])], 2000);
        assert_eq!(awards, [Award { offer: 1, copies: 500 }]);
    }
}
