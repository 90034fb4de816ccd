//! Finds the boxes that touch a box. A bake builds such a tree of its copies anew, so it is quick to build above all.

use glam::Vec3A;
use wpd_base::{LANES, Vec3Lanes, set_lanes, with_simd};

/// The boxes are sorted along a Morton curve, and node n has the children from 8n on.
pub(crate) struct BoxTree {
    /// It has the number of each box along the curve.
    order: Vec<u32>,
    /// The first has the boxes themselves, and the last has only the root.
    levels: Vec<Vec<BoxPack>>,
}

/// A lane without a box is NaN, and touches nothing.
struct BoxPack([[[f32; LANES]; 3]; 2]);

impl BoxPack {
    fn of(boxes: &[[Vec3A; 2]]) -> Self {
        let mut pack = [[[f32::NAN; LANES]; 3]; 2];
        for (lane, corners) in boxes.iter().enumerate() {
            for ([x, y, z], corner) in pack.iter_mut().zip(corners) {
                [x[lane], y[lane], z[lane]] = corner.to_array();
            }
        }
        Self(pack)
    }
}

fn box_around_boxes(boxes: &[[Vec3A; 2]]) -> [Vec3A; 2] {
    boxes.iter().fold([Vec3A::MAX, Vec3A::MIN], |[min, max], [low, high]| [min.min(*low), max.max(*high)])
}

/// Each coordinate is from 0 to 1.
fn morton_code(place: Vec3A) -> u32 {
    let spread = |share: f32| {
        let steps = [(16, 0x0300_00FF), (8, 0x0300_F00F), (4, 0x030C_30C3), (2, 0x0924_9249)];
        steps.into_iter().fold(((share * 1024.0) as u32).min(1023), |bits, (shift, mask)| (bits | bits << shift) & mask)
    };
    spread(place.x) | spread(place.y) << 1 | spread(place.z) << 2
}

impl BoxTree {
    /// Each box has its least and its greatest corner.
    pub(crate) fn new(boxes: &[[Vec3A; 2]]) -> Self {
        let [least, most] = box_around_boxes(boxes);
        let scale = 1.0 / (most - least).max_element();
        let key = |(number, [min, max]): (u32, &[Vec3A; 2])| {
            u64::from(morton_code((min.midpoint(*max) - least) * scale)) << 32 | u64::from(number)
        };
        let mut keys: Vec<u64> = (0..).zip(boxes).map(key).collect();
        keys.sort_unstable();
        let order: Vec<u32> = keys.into_iter().map(|key| key as u32).collect();
        let mut boxes: Vec<[Vec3A; 2]> = order.iter().map(|&number| boxes[number as usize]).collect();
        let mut levels = Vec::new();
        while boxes.len() > usize::from(!levels.is_empty()) {
            levels.push(boxes.chunks(LANES).map(BoxPack::of).collect());
            boxes = boxes.chunks(LANES).map(box_around_boxes).collect();
        }
        Self { order, levels }
    }

    /// Gives in order the numbers of the boxes that touch this one.
    pub(crate) fn near(&self, around: [Vec3A; 2]) -> Vec<usize> {
        let mut found = Vec::new();
        self.visit_near(around, &mut |number| found.push(number));
        found.sort_unstable();
        found
    }

    /// It is for a caller that needs no order.
    pub(crate) fn visit_near(&self, [min, max]: [Vec3A; 2], visit: &mut dyn FnMut(usize)) {
        /// Eleven levels hold any number of boxes, and each leaves up to seven nodes waiting.
        const MAX_WAITING: usize = 11 * (LANES - 1) + 1;
        let Some(top) = self.levels.len().checked_sub(1) else { return };
        let mut waiting = [(top as u32, 0); MAX_WAITING];
        let mut count = 1;
        with_simd!(simd => {
            let min = Vec3Lanes::splat(simd, min);
            let max = Vec3Lanes::splat(simd, max);
            while count > 0 {
                count -= 1;
                let (level, node) = waiting[count];
                let BoxPack([lows, highs]) = &self.levels[level as usize][node as usize];
                let touches = Vec3Lanes::load(simd, lows).is_at_most(max) & min.is_at_most(Vec3Lanes::load(simd, highs));
                for child in set_lanes(touches).map(|lane| node * LANES as u32 + lane as u32) {
                    if level == 0 {
                        visit(self.order[child as usize] as usize);
                    } else {
                        waiting[count] = (level - 1, child);
                        count += 1;
                    }
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::boxes_overlap;

    #[test]
    fn a_tree_of_any_size_finds_the_very_boxes_that_touch_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, spread) in [(0, 9), (1, 9), (8, 9), (9, 9), (65, 1), (700, 40), (5000, 90)] {
            let mut place = |range: i32| Vec3A::from([(); 3].map(|()| rng.i32(0..range) as f32));
            let mut any_box = || [place(spread) - 20.0].map(|min| [min, min + place(spread.min(12))])[0];
            let boxes = Vec::from_iter((0..count).map(|_| any_box()));
            let tree = BoxTree::new(&boxes);
            for around in (0..50).map(|_| any_box()).chain([[Vec3A::MIN, Vec3A::MAX]]) {
                assert_eq!(
                    tree.near(around),
                    Vec::from_iter((0..count).filter(|&it| boxes_overlap(boxes[it], around)))
                );
            }
        }
    }
}
