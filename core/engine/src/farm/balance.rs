//! Shares a forest of bakes among builders: whole trees, the heaviest first, each to the builder with the least so far.
//!
//! Where a few trees outweigh the rest, their tops are put off to a later stage, which frees the branches under them.

use wpd_base::CompactSort;

/// A stage costs a wait in the farm's queue and another reading of the world, so it has to save this much.
const WORTH_A_STAGE: f64 = 0.9;
const MAX_STAGES: usize = 4;

/// A child comes before its parent.
#[derive(Clone, Copy)]
pub(super) struct BakeNode {
    pub(super) cost: f64,
    pub(super) parent: Option<usize>,
}

/// Each builder has its nodes, in their order.
pub(super) type FarmStage = Vec<Vec<usize>>;

pub(super) fn balance(nodes: &[BakeNode], builders: usize) -> Vec<FarmStage> {
    let all: Vec<usize> = (0..nodes.len()).collect();
    let mut stages = if all.is_empty() { Vec::new() } else { in_stages(nodes, &all, builders, MAX_STAGES) };
    // The last builders take the later stages, which suits a script that runs the builders one after another.
    stages.iter_mut().skip(1).for_each(|stage| stage.reverse());
    stages
}

fn span(nodes: &[BakeNode], stages: &[FarmStage]) -> f64 {
    let load = |share: &Vec<usize>| share.iter().map(|&node| nodes[node].cost).sum();
    stages.iter().map(|stage| stage.iter().map(load).fold(0.0, f64::max)).sum()
}

/// Gives the cost of each of `members`, with those of them that lie under it.
fn tree_costs(nodes: &[BakeNode], members: &[usize]) -> Vec<f64> {
    let mut costs = vec![0.0; nodes.len()];
    for &node in members {
        costs[node] += nodes[node].cost;
        if let Some(parent) = nodes[node].parent {
            costs[parent] += costs[node];
        }
    }
    costs
}

fn in_stages(nodes: &[BakeNode], members: &[usize], builders: usize, max_stages: usize) -> Vec<FarmStage> {
    let costs = tree_costs(nodes, members);
    let mut best = vec![in_one_stage(nodes, members, builders)];
    let even = members.iter().map(|&node| nodes[node].cost).sum::<f64>() / builders as f64;
    for limit in [even, even / 4.0].into_iter().filter(|_| max_stages > 1) {
        let is_top = |&node: &usize| costs[node] > limit && costs[node] > nodes[node].cost;
        let (top, rest): (Vec<usize>, Vec<usize>) = members.iter().partition(|node| is_top(node));
        if !top.is_empty() {
            let staged =
                [vec![in_one_stage(nodes, &rest, builders)], in_stages(nodes, &top, builders, max_stages - 1)].concat();
            if span(nodes, &staged) < WORTH_A_STAGE * span(nodes, &best) {
                best = staged;
            }
        }
    }
    best
}

fn in_one_stage(nodes: &[BakeNode], members: &[usize], builders: usize) -> FarmStage {
    let costs = tree_costs(nodes, members);
    let parent_among = |node: usize| nodes[node].parent.filter(|parent| members.binary_search(parent).is_ok());
    let mut roots: Vec<usize> = members.iter().copied().filter(|&node| parent_among(node).is_none()).collect();
    roots.compact_sort_by(|&a, &b| costs[b].total_cmp(&costs[a]));
    let mut loads = vec![0.0f64; builders];
    let mut builder_of = vec![0; nodes.len()];
    for root in roots {
        builder_of[root] = (0..builders).min_by(|&a, &b| loads[a].total_cmp(&loads[b])).unwrap_or(0);
        loads[builder_of[root]] += costs[root];
    }
    for &node in members.iter().rev() {
        builder_of[node] = builder_of[parent_among(node).unwrap_or(node)];
    }
    let mut stage = vec![Vec::new(); builders];
    members.iter().for_each(|&node| stage[builder_of[node]].push(node));
    stage
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `trees` of `leaves` each, all of one cost.
    fn forest(trees: usize, leaves: usize) -> Vec<BakeNode> {
        let leaves = (0..trees * leaves).map(|leaf| Some(trees * leaves + leaf / leaves));
        leaves.chain((0..trees).map(|_| None)).map(|parent| BakeNode { cost: 1.0, parent }).collect()
    }

    fn sizes(stages: &[FarmStage]) -> Vec<Vec<usize>> {
        stages.iter().map(|stage| stage.iter().map(Vec::len).collect()).collect()
    }

    #[test]
    fn trees_stay_whole_unless_one_would_swallow_the_world() {
        assert_eq!(sizes(&balance(&forest(6, 4), 3)), [[10, 10, 10]]);
        assert_eq!(sizes(&balance(&forest(1, 30), 3)), [[10, 10, 10], [0, 0, 1]]);
        assert_eq!(sizes(&balance(&forest(1, 30), 1)), [[31]]);
        assert_eq!(sizes(&balance(&forest(1, 1), 3)), [[2, 0, 0]]);
        assert!(balance(&[], 3).is_empty());
    }

    #[test]
    fn each_node_is_baked_once_and_after_its_children() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let count = random.usize(1..120);
            let builders = random.usize(1..9);
            let node = |at: usize| BakeNode {
                cost: 0.01 + random.f64().powi(4),
                parent: (at + 1 < count && random.u8(..20) > 0).then(|| random.usize(at + 1..count)),
            };
            let nodes: Vec<BakeNode> = (0..count).map(node).collect();
            let mut places = vec![None; count];
            for (stage, shares) in balance(&nodes, builders).iter().enumerate() {
                for (builder, share) in shares.iter().enumerate() {
                    assert!(
                        share.is_sorted() && share.iter().all(|&node| places[node].replace((stage, builder)).is_none())
                    );
                }
            }
            for (node, own) in nodes.iter().zip(&places) {
                let own = own.unwrap();
                let above = node.parent.map(|parent| places[parent].unwrap());
                assert!(above.is_none_or(|above| above == own || above.0 > own.0));
            }
        }
    }
}
