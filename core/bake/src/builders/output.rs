//! The artifact as it grows, with a tally of what it costs to draw.

use std::collections::BTreeMap;

use glam::DVec3;
use wpd_base::Blob;
use wpd_scene::{Batch, Detail, Geometry, GlbWriter, Material, Model, NodeId, Primitive, UvFormat};

use crate::context::{BakeContext, Result};
use crate::copies::Copies;
use crate::cost::{CostSum, Images};
use crate::landscape::{LandscapeProxy, LandscapeTile};
use crate::{Analysis, BakeReport, BakeSources, Baked, ClusterCounts, Cost, MeshShare, Reduction, TerrainDetail};

#[derive(Default)]
pub(crate) struct Output {
    writer: GlbWriter,
    nodes: Vec<NodeId>,
    images: Images,
    pub(crate) report: BakeReport,
    pub(crate) analysis: Analysis,
    pub(crate) clusters: Option<ClusterCounts>,
    shares: BTreeMap<Blob, MeshShare>,
    /// Those that a share has been charged for.
    charged_images: Images,
    /// These are the costs of the sources and of the proxy that [`Analysis::comparable`] leaves out.
    incomparable: [Cost; 2],
}

impl Output {
    /// It comes first. Returns its triangles.
    pub(crate) fn add_landscape(&mut self, built: LandscapeProxy, tiles: &[LandscapeTile]) -> Geometry {
        self.note_error(built.error);
        self.report.on_gpu = built.on_gpu;
        self.add_primitives(std::slice::from_ref(&built.primitive), vec![built.detail], UvFormat::Unorm16);
        self.analysis.wanted_triangles = built.wanted_triangles;
        let whole_area: f64 = built.shares.iter().map(|share| share.texels).sum();
        let scale = self.texels() as f64 / whole_area;
        built.shares.iter().for_each(|share| self.charge(share.source, share.triangles, share.texels * scale));
        if tiles.iter().all(|tile| tile.terrain.detail != TerrainDetail::Stride(1)) {
            let mut source = CostSum::default();
            tiles.iter().for_each(|tile| source.add_terrain(&tile.terrain));
            self.incomparable = [source.cost(), self.cost()];
        }
        built.primitive.geometry
    }

    pub(crate) fn charge(&mut self, source: Blob, triangles: f64, texels: f64) {
        let share = self.shares.entry(source).or_insert(MeshShare { source, triangles: 0.0, texels: 0.0 });
        share.triangles += triangles;
        share.texels += texels;
    }

    /// It is for copies that keep their materials. An image is charged to the first mesh that uses it.
    pub(crate) fn charge_with_materials(&mut self, copies: &Copies, triangles: usize) {
        let texels: u64 = copies.model.primitives.iter().map(|it| self.charged_images.add(&it.material)).sum();
        self.charge(copies.source, triangles as f64, texels as f64);
    }

    /// Notes how many triangles the layer's error asks for, besides those that are drawn already.
    pub(crate) fn want_triangles(&mut self, triangles: usize) {
        let so_far = self.analysis.wanted_triangles.unwrap_or(self.report.proxy.triangles);
        self.analysis.wanted_triangles = Some(so_far + triangles as u64);
    }

    pub(crate) fn add_primitives(&mut self, primitives: &[Primitive], details: Vec<Detail>, uv_format: UvFormat) {
        for Primitive { geometry, material } in primitives.iter().filter(|drawn| !drawn.geometry.indices.is_empty()) {
            self.count(material, geometry.triangles().len());
        }
        self.nodes.extend(self.writer.add_primitives_with(primitives, details, uv_format));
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

    pub(crate) fn warn_of_seams(&mut self, triangles: usize, cap: usize) {
        self.warn(format!(
            "a split mesh needs {triangles} triangles to keep its seams closed, more than the cap's {cap}"
        ));
    }

    /// Takes what is drawn already off the cap. A tenth always remains, so that the rest never vanishes outright.
    pub(crate) fn within_cap(&mut self, reduction: Reduction) -> Reduction {
        let Some(cap) = reduction.max_triangles else { return reduction };
        let drawn = self.report.proxy.triangles;
        let left = cap.saturating_sub(drawn as usize);
        if left < cap / 10 {
            self.warn(format!("forced instances and landscape take {drawn} of {cap} triangles"));
        }
        Reduction { max_triangles: Some(left.max(cap / 10)), ..reduction }
    }

    fn cost(&self) -> Cost {
        Cost { texels: self.texels(), mesh_bytes: self.writer.mesh_bytes() as u64, ..self.report.proxy }
    }

    /// Stores the artifact, and the `sources` that a parent may bake from.
    pub(crate) fn finish(mut self, origin: DVec3, sources: BakeSources, context: &BakeContext) -> Result<Baked> {
        let _span = tracing::info_span!("write artifact").entered();
        self.report.proxy = self.cost();
        let [of_source, of_proxy] = self.incomparable;
        let Self { writer, nodes, report, mut analysis, clusters, shares, .. } = self;
        analysis.meshes = shares.into_values().collect();
        analysis.comparable = [report.source.without(of_source), report.proxy.without(of_proxy)];
        let references = writer.references();
        let glb = writer.finish(origin, &nodes, |blob| blob.uri());
        let library = context.library;
        let (artifact, sources) = context.join(|| library.add_artifact(glb), || sources.store(library));
        Ok(Baked { artifact: artifact?, sources: sources?, references, report, analysis, clusters, measurement: None })
    }

    fn count(&mut self, material: &Material, triangles: usize) {
        self.report.proxy.triangles += triangles as u64;
        self.report.proxy.draw_calls += 1;
        self.images.add(material);
    }
}
