//! A priority queue of vertices that sorts costs only roughly, and so takes constant time.

/// Costs that agree but for so many low bits share a bucket, which makes eight to an octave.
const IGNORED_BITS: u32 = 20;
const BUCKETS: usize = 1 << (31 - IGNORED_BITS);
const END: u32 = u32::MAX;

pub(super) struct BucketQueue {
    /// Each has a vertex, and the next entry of its bucket. Those of a vertex that has changed its bucket stay behind.
    entries: Vec<(u32, u32)>,
    /// Each bucket has its first and its last entry.
    ends: Vec<[u32; 2]>,
    /// One that is absent has the bucket after the last.
    bucket_of_vertex: Vec<u16>,
    /// All before it are empty, and stay so.
    current: usize,
}

/// The cost is not negative, so its bits order as it does.
#[inline]
fn bucket_of(cost: f32) -> usize {
    (cost.to_bits() >> IGNORED_BITS) as usize % BUCKETS
}

impl BucketQueue {
    /// It takes only what costs less than `limit`.
    pub(super) fn new(vertices: usize, limit: f32) -> Self {
        let ends = vec![[END; 2]; bucket_of(limit)];
        let bucket_of_vertex = vec![ends.len() as u16; vertices];
        Self { entries: Vec::with_capacity(2 * vertices), ends, bucket_of_vertex, current: 0 }
    }

    /// Whether it is no dearer than what was last taken.
    #[inline]
    pub(super) fn is_due(&self, cost: f32) -> bool {
        bucket_of(cost) <= self.current
    }

    /// A vertex that is there already at no higher a cost keeps its place.
    #[inline]
    pub(super) fn offer(&mut self, vertex: u32, cost: f32) {
        let bucket = bucket_of(cost).max(self.current);
        if bucket >= usize::from(self.bucket_of_vertex[vertex as usize]) {
            return;
        }
        self.bucket_of_vertex[vertex as usize] = bucket as u16;
        let entry = self.entries.len() as u32;
        self.entries.push((vertex, END));
        let [first, last] = &mut self.ends[bucket];
        let link = if *first == END { first } else { &mut self.entries[*last as usize].1 };
        *link = entry;
        *last = entry;
    }

    /// Takes the earliest of the cheapest vertices.
    #[inline]
    pub(super) fn take(&mut self) -> Option<u32> {
        loop {
            self.current += self.ends[self.current..].iter().position(|[first, _]| *first != END)?;
            let first = &mut self.ends[self.current][0];
            let (vertex, next) = self.entries[*first as usize];
            *first = next;
            if usize::from(self.bucket_of_vertex[vertex as usize]) == self.current {
                self.bucket_of_vertex[vertex as usize] = self.ends.len() as u16;
                return Some(vertex);
            }
        }
    }
}
