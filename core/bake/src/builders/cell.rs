//! A cell's copies, each with what its model is at its size on screen, and the role that it gets in the proxy.

use std::sync::Arc;

use glam::{DAffine3, Mat3, Vec3};
use wpd_base::Bounds;
use wpd_scene::{Model, Orientation};

use crate::context::{BakeContext, Result};
use crate::copies::{Copies, Origin, scale_of};
use crate::distinct::distinct;
use crate::shape::{Decimated, Fill, PartRef, Profile, SizeStep, may_have_holes};

/// One model at one size on screen.
pub(super) struct Variant {
    pub(super) model: Arc<Model>,
    pub(super) profile: Arc<Profile>,
    /// One for each fill that it has.
    pub(super) parts: Vec<Arc<PartRef>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Treatment {
    /// It keeps a mesh of its own, which its like share.
    Piece,
    /// It touches others, and becomes one surface with them.
    Joined,
    /// There are too many of its kind for each to have a mesh, so it is joined in its coarsest form.
    Crowded,
    /// It lies wholly on a piece or a landscape, and is baked into that.
    Decal,
}

pub(super) struct PlacedCopy<'a> {
    pub(super) variant: Arc<Variant>,
    pub(super) transform: DAffine3,
    pub(super) origin: &'a Origin,
    pub(super) detail: f32,
    pub(super) bounds: Bounds,
    /// The longest side of its own box, in metres.
    pub(super) size: f32,
    /// Whether it is a floor, a roof or a piece of ground.
    pub(super) is_level: bool,
    pub(super) role: Treatment,
    /// The numbers of the placements that lie on it.
    pub(super) decals: Vec<usize>,
    /// Whether it lies on a child's skin.
    pub(super) is_on_inherited: bool,
}

/// Gives the variant of each model at its pixel. A dense model's vertices merge within cubes of `cube_pixels`, unless that is 0.
pub(super) fn variants(
    wanted: &[(&Arc<Model>, SizeStep)],
    cube_pixels: f32,
    context: &BakeContext,
) -> Result<Vec<Arc<Variant>>> {
    let (models, numbers) =
        distinct(wanted.iter().map(|&(model, pixel)| ((Arc::as_ptr(model), pixel), (model, pixel))));
    let mut models = Vec::from_iter(models.into_iter().map(|(model, pixel)| (model.clone(), pixel)));
    decimate_dense(&mut models, cube_pixels, context)?;
    let key = |(model, pixel): &(Arc<Model>, SizeStep)| Profile::key(model, *pixel);
    let profiles = context.memos_by_size(
        &models,
        |(model, _)| model.triangles(),
        key,
        |(model, pixel)| Profile::of(model, *pixel, context.library),
    )?;
    let variant = |((model, pixel), profile): ((Arc<Model>, SizeStep), Arc<Profile>)| {
        let parts = profile.fills().map(|fill| Arc::new(PartRef::of_model(&model, fill, pixel))).collect();
        Arc::new(Variant { model, profile, parts })
    };
    let variants: Vec<_> = models.into_iter().zip(profiles).map(variant).collect();
    Ok(numbers.into_iter().map(|number| variants[number].clone()).collect())
}

/// Puts in each dense model's place what stands for it at its pixel.
fn decimate_dense(models: &mut [(Arc<Model>, SizeStep)], cube_pixels: f32, context: &BakeContext) -> Result<()> {
    let dense = models.iter_mut().filter(|(model, _)| cube_pixels > 0.0 && Decimated::may_suit(model));
    let dense = Vec::from_iter(dense.map(|(model, pixel)| (model, cube_pixels * pixel.length())));
    let key = |(model, cube): &(&mut Arc<Model>, f32)| Decimated::key(model, *cube);
    let made = context.memos_by_size(
        &dense,
        |(model, _)| model.triangles(),
        key,
        |(model, cube)| Decimated::of(model, *cube, context.library),
    )?;
    dense.into_iter().zip(made).for_each(|((model, _), decimated)| *model = decimated.model(model));
    Ok(())
}

/// Every copy that shows anything, as a piece. `pixel` is in metres, and `cube_pixels` is 0 where every triangle is kept.
pub(super) fn placements<'a>(
    meshes: &'a [Copies],
    pixel: f32,
    cube_pixels: f32,
    context: &BakeContext,
) -> Result<Vec<PlacedCopy<'a>>> {
    let each =
        meshes.iter().flat_map(|copies| copies.transforms.iter().zip(&copies.origins).map(move |it| (copies, it)));
    let each: Vec<_> = each.filter(|(_, (transform, _))| scale_of(transform) > 0.0).collect();
    let wanted = each.iter().map(|(copies, (transform, _))| {
        let mut scale = scale_of(transform);
        // Plants are scattered at scales around 1, which must not fall into two variants that halve the atlas.
        if copies.model.primitives.iter().any(may_have_holes) {
            scale = SizeStep::nearest(scale).plus(SizeStep::PER_OCTAVE / 2).octave().length();
        }
        (&copies.model, SizeStep::below(pixel / (scale * copies.detail)).octave())
    });
    let variants = variants(&Vec::from_iter(wanted), cube_pixels, context)?;
    let placements = each.into_iter().zip(variants).filter_map(|((copies, (transform, origin)), variant)| {
        let own = variant.parts.first()?.bounds;
        let sides = Mat3::from_diagonal(own.size().as_vec3());
        let sides = transform.matrix3.as_mat3() * sides;
        let bounds = own.placed(transform);
        let size = bounds.size();
        let faces_up = || variant.profile.facing(&for_normals(transform), Vec3::Y) > 0.6;
        Some(PlacedCopy {
            is_level: size.y < 0.5 * size.x.min(size.z) && faces_up(),
            variant,
            transform: *transform,
            origin,
            detail: copies.detail,
            bounds,
            size: sides.x_axis.length().max(sides.y_axis.length()).max(sides.z_axis.length()),
            role: Treatment::Piece,
            decals: Vec::new(),
            is_on_inherited: false,
        })
    });
    Ok(placements.collect())
}

fn for_normals(transform: &DAffine3) -> Mat3 {
    Orientation::of(&transform.as_affine3a()).for_normals.into()
}

impl PlacedCopy<'_> {
    pub(super) fn is_joined(&self) -> bool {
        matches!(self.role, Treatment::Joined | Treatment::Crowded)
    }

    /// Whether it was cut from a larger mesh, and so must keep its own triangles to meet the other parts.
    pub(super) fn has_seams(&self) -> bool {
        !self.variant.model.seams.is_empty()
    }

    pub(super) fn is_foliage(&self) -> bool {
        self.variant.profile.area(Fill::CutOut) > 0.5 * self.variant.profile.whole_area()
    }

    /// Rocks and the like pass through each other, so no crack opens between them when each is simplified alone.
    pub(super) fn is_rounded(&self) -> bool {
        let profile = &self.variant.profile;
        profile.faceted < 0.4 && profile.thin_area < 0.5 * profile.whole_area()
    }

    pub(super) fn solid_part(&self) -> Option<&Arc<PartRef>> {
        self.variant.parts.iter().find(|part| part.fill == Fill::Solid)
    }

    pub(super) fn for_normals(&self) -> Mat3 {
        for_normals(&self.transform)
    }
}
