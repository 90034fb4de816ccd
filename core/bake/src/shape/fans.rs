//! The triangles around each vertex of a mesh whose edges collapse.

use glam::Vec3A;

const END: u32 = u32::MAX;

/// Each vertex has a linked list of its corners. A corner is four times its triangle's number, plus its place in that.
pub(super) struct Fans<'a> {
    /// One that has been removed has one vertex three times.
    triangles: &'a mut [[u32; 3]],
    triangle_count: usize,
    first_corners: Vec<u32>,
    next_corners: Vec<[u32; 4]>,
}

/// The side of a triangle that lies opposite a vertex, in the order of its winding.
#[derive(Clone, Copy)]
pub(super) struct RingEdge {
    /// They lead from the vertex to the ends.
    pub(super) offsets: [Vec3A; 2],
    pub(super) ends: [u32; 2],
    corner: u32,
}

impl<'a> Fans<'a> {
    /// It removes the triangles that have a vertex twice.
    pub(super) fn new(triangles: &'a mut [[u32; 3]], vertices: usize) -> Self {
        let mut triangle_count = triangles.len();
        for triangle in triangles.iter_mut().filter(|[a, b, c]| a == b || b == c || c == a) {
            *triangle = [triangle[0]; 3];
            triangle_count -= 1;
        }
        let mut first_corners = vec![END; vertices];
        let link = |(number, &[a, b, c]): (usize, &[u32; 3])| {
            let mut push =
                |vertex: u32, place| std::mem::replace(&mut first_corners[vertex as usize], 4 * number as u32 + place);
            [push(a, 0), push(b, 1), push(c, 2), END]
        };
        let next_corners = triangles.iter().enumerate().map(link).collect();
        Self { triangles, triangle_count, first_corners, next_corners }
    }

    /// It has those that have been removed too.
    pub(super) fn triangles(&self) -> &[[u32; 3]] {
        self.triangles
    }

    pub(super) fn triangle_count(&self) -> usize {
        self.triangle_count
    }

    /// Fills `ring` with the vertex's own. Removed triangles leave its list only now.
    #[inline]
    pub(super) fn load_ring(&mut self, vertex: u32, positions: &[Vec3A], ring: &mut Vec<RingEdge>) {
        let centre = positions[vertex as usize];
        let next_corners = self.next_corners.as_flattened_mut();
        let mut corner = self.first_corners[vertex as usize];
        let mut previous = END;
        ring.clear();
        while corner != END {
            let next = next_corners[corner as usize];
            let [a, b, c] = self.triangles[corner as usize / 4];
            if a == b {
                *next_corners.get_mut(previous as usize).unwrap_or(&mut self.first_corners[vertex as usize]) = next;
            } else {
                let following = [b, c, a, a][corner as usize % 4];
                let ends = [following, a ^ b ^ c ^ vertex ^ following];
                let offsets = [positions[ends[0] as usize] - centre, positions[ends[1] as usize] - centre];
                ring.push(RingEdge { offsets, ends, corner });
                previous = corner;
            }
            corner = next;
        }
    }

    /// Gives the triangles of a vertex's ring to `target`. Those that have it already are removed.
    #[inline]
    pub(super) fn collapse(&mut self, vertex: u32, ring: &[RingEdge], target: u32) {
        self.first_corners[vertex as usize] = END;
        for &RingEdge { ends, corner, .. } in ring {
            let triangle = &mut self.triangles[corner as usize / 4];
            if ends.contains(&target) {
                *triangle = [target; 3];
                self.triangle_count -= 1;
            } else {
                triangle[corner as usize % 4] = target;
                self.next_corners.as_flattened_mut()[corner as usize] =
                    std::mem::replace(&mut self.first_corners[target as usize], corner);
            }
        }
    }
}
