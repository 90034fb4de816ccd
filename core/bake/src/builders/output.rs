//! The artifact as it grows, with a tally of what it costs to draw.

use glam::DVec3;
use wpd_base::Blob;
use wpd_scene::{Batch, GlbWriter, Material, Model, NodeId, Primitive};

use crate::cost::Images;
use crate::{Reduction, Report};

#[derive(Default)]
pub(crate) struct Output {
    writer: GlbWriter,
    nodes: Vec<NodeId>,
    images: Images,
    pub(crate) report: Report,
}

impl Output {
    pub(crate) fn add_primitives(&mut self, primitives: &[Primitive]) {
        for Primitive { geometry, material } in primitives.iter().filter(|drawn| !drawn.geometry.indices.is_empty()) {
            self.count(material, geometry.triangles().len());
        }
        self.nodes.extend(self.writer.add_primitives(primitives));
    }

    pub(crate) fn add_instances(&mut self, model: &Model, batch: Batch) {
        for primitive in &model.primitives {
            self.count(&primitive.material, primitive.layout.index_count / 3 * batch.instances.len());
        }
        self.nodes.push(self.writer.add_instances(model, batch));
    }

    pub(crate) fn texels(&self) -> u64 {
        self.images.texels()
    }

    pub(crate) fn note_error(&mut self, metres: f32) {
        self.report.error = self.report.error.max(metres);
    }

    pub(crate) fn warn(&mut self, warning: String) {
        if !self.report.warnings.contains(&warning) {
            self.report.warnings.push(warning);
        }
    }

    /// Takes what is drawn already off the cap. A tenth always remains, so that the rest never vanishes outright.
    pub(crate) fn within_cap(&mut self, reduction: Reduction) -> Reduction {
        let Some(cap) = reduction.max_triangles else { return reduction };
        let left = cap.saturating_sub(self.report.proxy.triangles as usize);
        if left < cap / 10 {
            self.warn(format!(
                "forced instances and landscape take {} of {cap} triangles",
                self.report.proxy.triangles
            ));
        }
        Reduction { max_triangles: Some(left.max(cap / 10)), ..reduction }
    }

    /// The file, the blobs that it refers to, and the report.
    pub(crate) fn finish(mut self, origin: DVec3) -> (Vec<u8>, Vec<Blob>, Report) {
        let (triangles, source_triangles) = (self.report.proxy.triangles, self.report.source.triangles);
        if triangles > source_triangles {
            self.warn(format!("the proxy outweighs its sources: {triangles} triangles against {source_triangles}"));
        }
        (self.report.proxy.texels, self.report.proxy.mesh_bytes) = (self.texels(), self.writer.mesh_bytes() as u64);
        let references = self.writer.references();
        (self.writer.finish(origin, &self.nodes, |blob| blob.uri()), references, self.report)
    }

    fn count(&mut self, material: &Material, triangles: usize) {
        self.report.proxy.triangles += triangles as u64;
        self.report.proxy.draw_calls += 1;
        self.images.add(material);
    }
}
