//! Gives every texel that the projection left bare the value of the nearest painted one, so that neither filtering
//! nor mips ever meet black, or another chart's colour.

use glam::UVec2;

/// Gives the rows of a rectangle in a row-major image that is `stride` texels wide.
pub(super) fn rows(corner: UVec2, size: UVec2, stride: u32) -> impl Iterator<Item = std::ops::Range<usize>> {
    let start = move |y: u32| (corner.y + y) as usize * stride as usize + corner.x as usize;
    (0..size.y).map(move |y| start(y)..start(y) + size.x as usize)
}

/// Floods outwards from the texels that are `known`. `copy(from, to)` must make `to` known.
/// Returns whether there was any to start from.
pub(super) fn flood<T: Copy>(
    texels: &mut [T],
    size: UVec2,
    known: impl Fn(&T) -> bool,
    copy: impl Fn(&T, &mut T),
) -> bool {
    let UVec2 { x: width, y: height } = size;
    let stride = width as usize;
    let index = |x: u32, y: u32| y as usize * stride + x as usize;
    let mut front = Vec::new();
    let mut any = false;
    for (y, row) in (0..).zip(rows(UVec2::ZERO, size, width)) {
        for (x, at) in (0..).zip(row) {
            if known(&texels[at]) {
                any = true;
                continue;
            }
            // Beyond the edge the texel is its own neighbour.
            let left = at - usize::from(x > 0);
            let right = at + usize::from(x + 1 < width);
            let above = at - stride * usize::from(y > 0);
            let below = at + stride * usize::from(y + 1 < height);
            if let Some(&from) = [left, right, above, below].iter().find(|&&from| known(&texels[from])) {
                front.push((x, y, texels[from]));
            }
        }
    }
    let mut queue: Vec<(u32, u32)> = front.iter().map(|&(x, y, _)| (x, y)).collect();
    front.iter().for_each(|(x, y, from)| copy(from, &mut texels[index(*x, *y)]));
    let mut next = 0;
    while let Some(&(x, y)) = queue.get(next) {
        let from = texels[index(x, y)];
        for (x, y) in [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)] {
            if x < width && y < height && !known(&texels[index(x, y)]) {
                copy(&from, &mut texels[index(x, y)]);
                queue.push((x, y));
            }
        }
        next += 1;
    }
    any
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
}
