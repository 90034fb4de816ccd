//! The artifact as it grows, with a tally of what it costs to draw.

use std::collections::BTreeMap;

use glam::DVec3;
use wpd_base::Blob;
use wpd_scene::{GlbWriter, Instance, Material, Model, NodeId, Primitive};

use crate::{Reduction, Report};

#[derive(Default)]
pub(crate) struct Output {
    writer: GlbWriter,
    nodes: Vec<NodeId>,
    texels: BTreeMap<Blob, u64>,
    pub(crate) report: Report,
}

impl Output {
    pub(crate) fn add_primitives(&mut self, primitives: &[Primitive]) {
        for Primitive { geometry, material } in primitives.iter().filter(|drawn| !drawn.geometry.indices.is_empty()) {
            self.count(material, geometry.triangles().len());
        }
        self.nodes.extend(self.writer.add_primitives(primitives));
    }

    pub(crate) fn add_instances(&mut self, model: &Model, instances: &[Instance], mirrored: bool) {
        for primitive in &model.primitives {
            self.count(&primitive.material, primitive.layout.index_count / 3 * instances.len());
        }
        self.nodes.push(self.writer.add_instances(model, instances, mirrored));
    }

    pub(crate) fn texels(&self) -> u64 {
        self.texels.values().sum()
    }

    pub(crate) fn warn(&mut self, warning: String) {
        if !self.report.warnings.contains(&warning) {
            self.report.warnings.push(warning);
        }
    }

    /// Takes what is drawn already off the cap. A tenth always remains, so that the rest never vanishes outright.
    pub(crate) fn within_cap(&mut self, reduction: Reduction) -> Reduction {
        let Some(cap) = reduction.max_triangles else { return reduction };
        let left = cap.saturating_sub(self.report.triangles as usize);
        if left < cap / 10 {
            self.warn(format!("forced instances and landscape take {} of {cap} triangles", self.report.triangles));
        }
        Reduction { max_triangles: Some(left.max(cap / 10)), ..reduction }
    }

    /// The file, the blobs that it refers to, and the report.
    pub(crate) fn finish(mut self, origin: DVec3) -> (Vec<u8>, Vec<Blob>, Report) {
        let Report { triangles, source_triangles, .. } = self.report;
        if triangles > source_triangles {
            self.warn(format!("the proxy outweighs its sources: {triangles} triangles against {source_triangles}"));
        }
        self.report.texels = self.texels();
        let references = self.writer.references();
        (self.writer.finish(origin, &self.nodes, |blob| blob.uri()), references, self.report)
    }

    fn count(&mut self, material: &Material, triangles: usize) {
        self.report.triangles += triangles as u64;
        self.report.draw_calls += 1;
        let images = material.all_textures().map(|texture| texture.image);
        self.texels.extend(images.map(|image| (image.blob, u64::from(image.width) * u64::from(image.height))));
    }
}
