//! A mesh or a basic shape, with a primitive for each of its materials. A subdivision surface is drawn as its cage.

use std::collections::{BTreeMap, BTreeSet};

use glam::{DVec2, DVec3, Vec3};
use openusd::sdf::Path;
use openusd::usd::Prim;
use wpd_scene::OutlineMesh;

use super::binding::Bindings;
use super::material::PreviewSurface;
use super::paths::check_name;
use super::shapes::{self, Topology};
use super::values::{Numbers, children, metadata, number, numbers, text, type_of};
use crate::model_file::{Result, invalid};
use crate::polygons::{Polygons, area_vector};
use crate::surface::UvMaterial;
use crate::textures::Textures;

/// A texture that names no UV set, or one that the mesh lacks, takes the first of these.
const USUAL_UV_SETS: [&str; 6] = ["st", "st0", "st_0", "UVMap", "uv", "map1"];
const NO_DISPLAY_COLOR: [f64; 3] = [0.5; 3];

#[derive(Clone, Copy)]
struct FaceVertex {
    face: usize,
    /// It counts the corners of all faces.
    number: usize,
    point: usize,
}

struct Primvar {
    values: Numbers,
    indices: Vec<usize>,
    element_of: fn(FaceVertex) -> usize,
    is_constant: bool,
}

impl Primvar {
    /// None if the prim has no such attribute.
    fn own(prim: &Prim, name: &str, default_interpolation: &str) -> Result<Option<Self>> {
        let attribute = prim.attribute(name);
        let values = numbers(&attribute)?;
        if values.len() == 0 {
            return Ok(None);
        }
        let stated = metadata(&attribute, "interpolation")?;
        let interpolation = if stated.is_empty() { default_interpolation } else { &stated };
        let element_of: fn(FaceVertex) -> usize = match interpolation {
            "uniform" => |corner| corner.face,
            "vertex" | "varying" => |corner| corner.point,
            "faceVarying" => |corner| corner.number,
            _ => |_| 0,
        };
        let indices = numbers(&prim.attribute(format!("{name}:indices")))?.indices();
        Ok(Some(Self { values, indices, element_of, is_constant: interpolation == "constant" }))
    }

    /// A constant one holds for all beneath its prim.
    fn inherited(prim: &Prim, name: &str) -> Result<Option<Self>> {
        check_name(name)?;
        for path in prim.path().ancestors_below_root() {
            let is_own = path == *prim.path();
            let found = Self::own(&prim.stage().prim(path), &format!("primvars:{name}"), "constant")?;
            if let Some(primvar) = found.filter(|it| is_own || it.is_constant) {
                return Ok(Some(primvar));
            }
        }
        Ok(None)
    }

    /// None if it has too few values.
    fn at<const N: usize>(&self, corners: &[FaceVertex]) -> Option<Vec<[f64; N]>> {
        let value = |&corner: &FaceVertex| {
            let element = (self.element_of)(corner);
            self.values.row(if self.indices.is_empty() { element } else { *self.indices.get(element)? })
        };
        corners.iter().map(value).collect()
    }
}

/// None for a prim that is neither a mesh nor a shape.
pub(super) fn topology(prim: &Prim, kind: &str) -> Result<Option<Topology>> {
    if kind != "Mesh" {
        return shapes::topology(prim, kind);
    }
    let points = numbers(&prim.attribute("points"))?;
    let topology = Topology {
        points: (0..points.len()).filter_map(|index| points.row(index)).map(DVec3::from).collect(),
        sizes: numbers(&prim.attribute("faceVertexCounts"))?.indices(),
        indices: numbers(&prim.attribute("faceVertexIndices"))?.indices(),
        is_smooth: !matches!(text(&prim.attribute("subdivisionScheme"))?.as_str(), "none" | "bilinear"),
    };
    if topology.points.is_empty() {
        return Ok(None);
    }
    let path = prim.path();
    let corners = topology.sizes.iter().copied().fold(0, usize::saturating_add);
    if corners != topology.indices.len() {
        return invalid(format!("the faces of {path} have {corners} corners, but {} indices", topology.indices.len()));
    }
    if topology.indices.iter().any(|&index| index >= points.len()) {
        return invalid(format!("a face of {path} uses a point beyond the {} that it has", points.len()));
    }
    Ok(Some(topology))
}

/// The materials of the prim and then of its subsets, and those subsets.
pub(super) fn materials(prim: &Prim, bindings: &Bindings) -> Result<(Vec<Option<Path>>, Vec<Prim>)> {
    let mut materials = vec![bindings.material_of(prim.path())];
    let mut subsets = Vec::new();
    for child in children(prim)? {
        let is_of_faces = matches!(text(&child.attribute("elementType"))?.as_str(), "" | "face");
        let material = bindings.with_those_of(&child)?.material_of(child.path());
        if type_of(&child)? == "GeomSubset" && is_of_faces && material != materials[0] {
            materials.push(material);
            subsets.push(child);
        }
    }
    Ok((materials, subsets))
}

/// The surfaces are those of [`materials`].
pub(super) fn read(
    prim: &Prim,
    topology: &Topology,
    surfaces: &[Option<PreviewSurface>],
    subsets: &[Prim],
    textures: &mut Textures,
) -> Result<OutlineMesh> {
    let mut surface_of_face = vec![0; topology.sizes.len()];
    for (number, subset) in subsets.iter().enumerate() {
        for face in numbers(&subset.attribute("indices"))?.indices() {
            surface_of_face.get_mut(face).into_iter().for_each(|surface| *surface = number + 1);
        }
    }
    let holes = BTreeSet::from_iter(numbers(&prim.attribute("holeIndices"))?.indices());
    let is_left_handed = text(&prim.attribute("orientation"))? == "leftHanded";
    let mut parts: BTreeMap<usize, (Vec<usize>, Vec<FaceVertex>)> = BTreeMap::new();
    let mut smooth_normals = vec![Vec3::ZERO; topology.points.len()];
    let mut first = 0;
    for (face, &size) in topology.sizes.iter().enumerate() {
        let mut corners: Vec<FaceVertex> =
            (first..first + size).map(|number| FaceVertex { face, number, point: topology.indices[number] }).collect();
        first += size;
        if size < 3 || holes.contains(&face) {
            continue;
        }
        if is_left_handed {
            corners.reverse();
        }
        let normal = area_vector(&corners.iter().map(|it| topology.points[it.point].as_vec3()).collect::<Vec<_>>());
        corners.iter().for_each(|corner| smooth_normals[corner.point] += normal);
        let (sizes, all) = parts.entry(surface_of_face[face]).or_default();
        sizes.push(size);
        all.extend(corners);
    }

    let normals = Primvar::inherited(prim, "normals")?.or(Primvar::own(prim, "normals", "vertex")?);
    let is_two_sided = number(prim, "doubleSided", f64::from(type_of(prim)? == "Plane"))? != 0.0;
    let mut mesh = OutlineMesh { name: prim.path().name().unwrap_or_default().into(), ..OutlineMesh::default() };
    for (number, (sizes, corners)) in parts {
        let positions = corners.iter().map(|corner| topology.points[corner.point].as_vec3()).collect();
        let normals = match normals.as_ref().and_then(|normals| normals.at(&corners)) {
            Some(own) => own.into_iter().map(|normal| DVec3::from(normal).as_vec3()).collect(),
            None if topology.is_smooth => corners.iter().map(|it| smooth_normals[it.point]).collect(),
            None => Vec::new(),
        };
        let (mut surface, colors) = colored(prim, surfaces[number].as_ref(), &corners)?;
        let mut polygons = Polygons { sizes, positions, normals, colors, ..Polygons::default() };
        surface.material.two_sided = is_two_sided;
        for (uvs, name) in polygons.uvs.iter_mut().zip(&surface.uv_sets) {
            for name in [name.as_str()].into_iter().filter(|name| !name.is_empty()).chain(USUAL_UV_SETS) {
                let Some(found) = Primvar::inherited(prim, name)?.and_then(|it| it.at(&corners)) else { continue };
                uvs.extend(found.into_iter().map(|uv| DVec2::from(uv).as_vec2()));
                break;
            }
        }
        polygons.add_to(&mut mesh, &surface, textures)?;
    }
    Ok(mesh)
}

/// Colours that come from a primvar go into the surface if they are constant. Otherwise each corner gets one.
fn colored(prim: &Prim, bound: Option<&PreviewSurface>, corners: &[FaceVertex]) -> Result<(UvMaterial, Vec<[f32; 4]>)> {
    let (mut surface, name) = match bound {
        Some(PreviewSurface { surface, color_primvar: None }) => return Ok((surface.clone(), Vec::new())),
        Some(PreviewSurface { surface, color_primvar: Some(name) }) => (surface.clone(), name.as_str()),
        None => {
            let opacity = Primvar::inherited(prim, "displayOpacity")?.and_then(|it| it.at::<1>(corners));
            let mean = opacity.map_or(1.0, |all| all.as_flattened().iter().sum::<f64>() / all.len() as f64);
            (UvMaterial::plain([1.0, 1.0, 1.0, mean as f32]), "displayColor")
        }
    };
    let colors = Primvar::inherited(prim, name)?.and_then(|it| it.at(corners)).unwrap_or(vec![NO_DISPLAY_COLOR]);
    if colors.iter().all(|color| *color == colors[0]) {
        surface.material = surface.material.tinted(colors[0].map(|channel| channel.max(0.0) as f32));
        return Ok((surface, Vec::new()));
    }
    Ok((surface, colors.into_iter().map(|color| DVec3::from(color).as_vec3().extend(1.0).into()).collect()))
}
