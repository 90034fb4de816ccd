//! Expands a recipe's sources into models and their placed copies, local to the HLOD.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, DVec3};
use wpd_base::{Blob, Bounds};
use wpd_scene::{Library, Model, ReadError};

use crate::workshop::{BakeError, Result};
use crate::{MeshUse, Recipe, Shape, Sources};

/// Every copy of one model in one look.
#[derive(Clone)]
pub(crate) struct Copies {
    /// Tinted already.
    pub(crate) model: Arc<Model>,
    pub(crate) detail: f32,
    pub(crate) force_instancing: bool,
    pub(crate) transforms: Vec<DAffine3>,
}

pub(crate) struct Content {
    /// The world position that the transforms are relative to.
    pub(crate) origin: DVec3,
    pub(crate) meshes: Vec<Copies>,
}

/// The model, the bits of the tint and of the detail, and whether it is always instanced.
type Look = (Blob, [u32; 3], u32, bool);

impl Copies {
    pub(crate) fn triangles(&self) -> u64 {
        (self.model.triangles() * self.transforms.len()) as u64
    }

    pub(crate) fn with_transforms(&self, transforms: Vec<DAffine3>) -> Self {
        Self { model: self.model.clone(), detail: self.detail, force_instancing: self.force_instancing, transforms }
    }
}

/// The most that `transform` stretches one of the model's axes.
pub(crate) fn scale_of(transform: &DAffine3) -> f32 {
    let linear = transform.matrix3;
    linear.x_axis.length().max(linear.y_axis.length()).max(linear.z_axis.length()) as f32
}

pub(crate) fn gather(recipe: &Recipe, library: &Library) -> Result<Content> {
    let mut looks = BTreeMap::new();
    collect(&recipe.sources, recipe.distance, library, &mut looks)?;
    let mut meshes = Vec::new();
    for ((model, tint, detail, force_instancing), transforms) in looks {
        let model = tinted(library.model(model)?, tint.map(f32::from_bits));
        if !model.primitives.is_empty() && !transforms.is_empty() {
            meshes.push(Copies { model, detail: f32::from_bits(detail), force_instancing, transforms });
        }
    }
    let boxes = meshes.iter().flat_map(|copies| {
        let bounds = copies.model.bounds();
        copies.transforms.iter().filter_map(move |transform| Some(bounds?.placed(transform)))
    });
    let origin = Bounds::around(boxes).map_or(DVec3::ZERO, |bounds| bounds.centre().round() + 0.0);
    for transform in meshes.iter_mut().flat_map(|copies| &mut copies.transforms) {
        transform.translation -= origin;
    }
    Ok(Content { origin, meshes })
}

fn collect(
    sources: &Sources,
    distance: f64,
    library: &Library,
    looks: &mut BTreeMap<Look, Vec<DAffine3>>,
) -> Result<()> {
    for source in &sources.own {
        match &source.shape {
            Shape::Mesh(mesh) => looks.entry(look(mesh, distance)).or_default().extend(&source.transforms),
            Shape::Artifact(artifact) => {
                let (primitives, origin) =
                    wpd_scene::read_artifact(*artifact, library).map_err(|error| match error {
                        ReadError::Store(error) => BakeError::Store(error),
                        other => BakeError::Impossible(format!("a child's artifact cannot be read: {other}")),
                    })?;
                let mesh = MeshUse::plain(library.add_model(&primitives)?);
                looks.entry(look(&mesh, distance)).or_default().push(DAffine3::from_translation(origin));
            }
        }
    }
    sources.inherited.iter().try_for_each(|&child| collect(&library.record(child)?, distance, library, looks))
}

fn look(mesh: &MeshUse, distance: f64) -> Look {
    let model = mesh.lods.iter().rfind(|lod| lod.distance <= distance).map_or(mesh.model, |lod| lod.model);
    (model, mesh.tint.map(f32::to_bits), mesh.detail.to_bits(), mesh.force_instancing)
}

fn tinted(mut model: Arc<Model>, tint: [f32; 3]) -> Arc<Model> {
    if tint != [1.0; 3] {
        for primitive in &mut Arc::make_mut(&mut model).primitives {
            primitive.material = primitive.material.tinted(tint);
        }
    }
    model
}
