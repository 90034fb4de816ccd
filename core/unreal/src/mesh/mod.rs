//! A static mesh with its materials, from its source geometry.

mod description;
mod shapes;
mod spline;

use glam::{DAffine3, DMat3, DVec3};
use wpd_scene::{Geometry, Library, MeshFile, Primitive};

use crate::material::{UvMaterial, read_material};
use crate::package::{Object, Payload};
use crate::{Fault, Gap, Oodle, Project, Result, space};
use description::Description;
pub use spline::read_spline_mesh;

const MAX_SECTIONS: usize = 1024;

/// It takes a slot, and the path of the material that the mesh itself has there.
type SurfaceOfSlot<'a> = dyn Fn(usize, Option<String>) -> Result<UvMaterial> + 'a;

/// `overrides` are materials by slot. A mesh that is a gap has no primitives. Its images are added to `library`.
pub fn read_mesh(
    path: &str,
    overrides: &[Option<String>],
    project: &Project,
    library: &Library,
) -> Result<Vec<Primitive>> {
    let surface = |slot: usize, own: Option<String>| {
        read_material(overrides.get(slot).cloned().flatten().or(own).as_deref(), project, library)
    };
    if let Some(file) = project.stand_in(path) {
        let MeshFile { mut primitives, material_names, .. } = project.files.gltf(file)?;
        let mut slots: Vec<&String> = Vec::new();
        for (primitive, name) in primitives.iter_mut().zip(&material_names) {
            let slot = wpd_scene::glb::index_of(&mut slots, name);
            if overrides.get(slot).is_some_and(Option::is_some) {
                *primitive = surface(slot, None)?.on(std::mem::take(&mut primitive.geometry));
            }
        }
        return Ok(primitives);
    }
    if let Some(geometry) = shapes::basic_shape(path) {
        return Ok(vec![surface(0, None)?.on(geometry)]);
    }
    let oodle = &project.catalogue.oodle;
    let read = |mesh: Object| static_mesh(&mesh, oodle, &surface).map_err(|fault| fault.at(&mesh.package.file));
    Ok(project.tolerate(project.object(path, &["StaticMesh"]).and_then(read))?.unwrap_or_default())
}

fn static_mesh(mesh: &Object, oodle: &Oodle, surface: &SurfaceOfSlot) -> Result<Vec<Primitive>> {
    let mesh = mesh.properties()?;
    let no_source = || Fault::gap(Gap::Payload, "it has no source geometry");
    let source = mesh.structs("SourceModels")?.into_iter().next().ok_or_else(no_source)?;
    let bulk = source.of_object("StaticMeshDescriptionBulkData")?.ok_or_else(no_source)?;
    let mut rest = bulk.rest();
    let payload = Some(rest.skip(4).and_then(|()| Payload::read(&mut rest))?).filter(|payload| payload.size > 0);
    let description = Description::read(&payload.ok_or_else(no_source)?.load(&mesh.package, oodle)?)?;
    if description.sections.len() > MAX_SECTIONS {
        return Err(Fault::damage(format!("its mesh has more than {MAX_SECTIONS} sections")));
    }

    let scale = source.fields("BuildSettings").and_then(|settings| settings.get("BuildScale3D")?.vector());
    let to_ours =
        DAffine3::from_mat3(space::SWAP * DMat3::from_diagonal(scale.unwrap_or(DVec3::ONE).map(space::metres)));
    let slots = mesh.structs("StaticMaterials")?;
    let assigned = mesh.fields("SectionInfoMap").and_then(|sections| sections.numbered("Map")).unwrap_or_default();
    let mut primitives = Vec::new();
    for (number, section) in description.sections.iter().enumerate() {
        let chosen = assigned.iter().find(|(key, _)| *key as usize == number);
        let chosen = chosen.map(|(_, info)| info.number("MaterialIndex").unwrap_or(0.0) as usize);
        let named = || slots.iter().position(|slot| slot.word("ImportedMaterialSlotName") == section.slot_name);
        let slot = chosen.or_else(named).unwrap_or(number);
        let surface = surface(slot, slots.get(slot).and_then(|slot| slot.path("MaterialInterface")))?;
        let mut geometry = Geometry::default();
        geometry.append(&description.geometry(section, &surface.uv_sets, surface.has_vertex_colors), &to_ours);
        if !geometry.positions.iter().all(|position| position.is_finite() && position.abs().max_element() < 1e12) {
            return Err(Fault::damage("its mesh, once scaled, is not made of finite numbers within ±1e12"));
        }
        primitives.push(Primitive { geometry, material: surface.material });
    }
    Ok(primitives)
}
