//! Gives every texel that the projection left bare the value of a painted one nearby, so that neither filtering
//! nor mips ever meet black, or another chart's colour.

use glam::UVec2;

use crate::shape::set_bits;

const WORD: usize = u64::BITS as usize;
/// So many texels out, each takes the very nearest. Only the small mips meet those beyond, which take any in their column.
const NEAREST_RINGS: usize = 4;

/// Gives the rows of a rectangle in a row-major image that is `stride` texels wide.
pub(super) fn rows(corner: UVec2, size: UVec2, stride: u32) -> impl Iterator<Item = std::ops::Range<usize>> {
    let start = move |y: u32| (corner.y + y) as usize * stride as usize + corner.x as usize;
    (0..size.y).map(move |y| start(y)..start(y) + size.x as usize)
}

/// Floods outwards from the texels that are `known`, with `copy(from, to)`. Returns whether there was any to start from.
#[inline]
pub(super) fn flood<T: Copy>(
    texels: &mut [T],
    size: UVec2,
    known: impl Fn(&T) -> bool,
    copy: impl Fn(&T, &mut T),
) -> bool {
    let width = size.x as usize;
    let word_of = |run: &[T]| run.iter().rev().fold(0, |word, texel| word << 1 | u64::from(known(texel)));
    let words: Vec<u64> = texels.chunks(width).flat_map(|row| row.chunks(WORD)).map(word_of).collect();
    let count: u32 = words.iter().map(|word| word.count_ones()).sum();
    if count > 0 && (count as usize) < texels.len() {
        let mut fill = |first: usize, columns: u64, offset: isize| {
            for at in set_bits(columns).map(|column| first + column as usize) {
                let from = texels[at.wrapping_add_signed(offset)];
                copy(&from, &mut texels[at]);
            }
        };
        let mut known = KnownTexels { words, width, across: width.div_ceil(WORD) };
        (0..NEAREST_RINGS).for_each(|_| known.add_ring(&mut fill));
        known.add_the_rest(&mut fill);
    }
    count > 0
}

/// It has a bit for each texel.
struct KnownTexels {
    words: Vec<u64>,
    width: usize,
    /// It counts the words of a row.
    across: usize,
}

/// Takes the first texel of a word, those of its texels that are to be filled, and the way from each to its source.
trait FillTexels: FnMut(usize, u64, isize) {}

impl<F: FnMut(usize, u64, isize)> FillTexels for F {}

impl KnownTexels {
    fn add_ring(&mut self, fill: &mut impl FillTexels) {
        let Self { width, across, .. } = *self;
        let before = self.words.clone();
        let word = |index: usize| before.get(index).copied().unwrap_or(0);
        for (y, row) in self.words.chunks_mut(across).enumerate() {
            for (x, known) in row.iter_mut().enumerate() {
                let index = y * across + x;
                let mut missing = !*known & u64::MAX >> ((x + 1) * WORD).saturating_sub(width);
                if missing == 0 {
                    continue;
                }
                let left = *known << 1 | if x > 0 { word(index - 1) >> 63 } else { 0 };
                let right = *known >> 1 | if x + 1 < across { word(index + 1) << 63 } else { 0 };
                let above = word(index.wrapping_sub(across));
                let below = word(index + across);
                for (beside, offset) in [(left, -1), (right, 1), (above, -(width as isize)), (below, width as isize)] {
                    fill(y * width + x * WORD, missing & beside, offset);
                    *known |= missing & beside;
                    missing &= !beside;
                }
            }
        }
    }

    /// Columns run on downwards and upwards. Those that have nothing then repeat their neighbours.
    fn add_the_rest(mut self, fill: &mut impl FillTexels) {
        let Self { width, across, .. } = self;
        let height = self.words.len() / across;
        for (y, from) in (1..height).zip(0..).chain((0..height - 1).map(|y| (y, y + 1)).rev()) {
            for x in 0..across {
                let missing = !self.words[y * across + x] & self.words[from * across + x];
                fill(y * width + x * WORD, missing, (from as isize - y as isize) * width as isize);
                self.words[y * across + x] |= missing;
            }
        }
        let is_known = |x: usize| self.words[x / WORD] >> (x % WORD) & 1 == 1;
        let mut nearest = (0..width).find(|&x| is_known(x)).expect("some texel is known");
        for x in 0..width {
            if is_known(x) {
                nearest = x;
            } else {
                (0..height).for_each(|y| fill(y * width + x, 1, nearest as isize - x as isize));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bare_texel_takes_the_nearest_known_one() {
        let mut texels = [0, 1, 0, 0, 0, 0, 2, 0];
        assert!(flood(&mut texels[1..7], UVec2::new(6, 1), |&texel| texel != 0, |from, to| *to = *from));
        assert_eq!(texels, [0, 1, 1, 1, 2, 2, 2, 0]);
    }

    #[test]
    fn every_texel_is_filled_and_those_within_the_rings_from_a_nearest_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in [1, 2, 63, 64, 65, 128, 150].repeat(10) {
            let size = UVec2::new(width, rng.u32(1..20));
            let seeds = Vec::from_iter((0..rng.usize(1..6)).map(|_| UVec2::new(rng.u32(..size.x), rng.u32(..size.y))));
            let places = Vec::from_iter((0..size.element_product()).map(|it| UVec2::new(it % width, it / width)));
            let mut texels = Vec::from_iter(places.iter().map(|&place| seeds.contains(&place).then_some(place)));
            assert!(flood(&mut texels, size, Option::is_some, |from, to| *to = *from));
            for (place, texel) in places.into_iter().zip(texels) {
                let least = seeds.iter().map(|seed| seed.manhattan_distance(place)).min().unwrap();
                assert!(texel.unwrap().manhattan_distance(place) == least || least as usize > NEAREST_RINGS);
            }
        }
    }
}
