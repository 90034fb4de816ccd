//! The look of one painted layer of a landscape: from `world.toml`, from the material's graph, or else from its name.

use wpd_scene::{Library, Material};

use super::instances::{self, Base, Chain};
use super::{Pins, convert, evaluate, guess, stand_in};
use crate::{Fault, Gap, Project, Result};

/// What `world.toml` calls the ground where no layer is painted.
const UNPAINTED: &str = "unpainted";
const PLAIN_GROUND: [f32; 3] = [0.2, 0.24, 0.13];
/// The first row that has a word in the layer's name gives its linear colour.
const USUAL_COLORS: [(&[&str], [f32; 3]); 8] = [
    (&["snow", "glacier"], [0.8, 0.82, 0.86]),
    (&["sand", "beach", "desert", "dune"], [0.52, 0.42, 0.26]),
    (&["asphalt", "road", "tarmac"], [0.08, 0.08, 0.08]),
    (&["rock", "stone", "cliff", "gravel", "pebble", "mountain"], [0.22, 0.2, 0.18]),
    (&["mud", "swamp"], [0.09, 0.06, 0.035]),
    (&["dirt", "soil", "earth", "path", "clay"], [0.19, 0.12, 0.065]),
    (&["forest", "moss", "leaves"], [0.07, 0.1, 0.035]),
    (&["grass", "meadow", "field"], [0.11, 0.19, 0.045]),
];

/// `layer` is empty for the ground where none is painted. The material's UVs count quads.
pub(crate) fn read_layer_material(
    path: Option<&str>,
    layer: &str,
    project: &Project,
    library: &Library,
) -> Result<Material> {
    let matte = |[red, green, blue]: [f32; 3]| Material::matte([red, green, blue, 1.0]);
    let name = if layer.is_empty() { UNPAINTED } else { layer };
    let key = name.to_lowercase();
    if let Some(&color) = project.catalogue.substitutes.layer_colors.get(&key) {
        return Ok(matte(color));
    }
    let path = path.unwrap_or(instances::DEFAULT);
    let mut chain = Chain::read(path, project)?;
    chain.parameters.layer = layer.into();
    let inputs = match &chain.base {
        Base::StandIn(file) => return stand_in(file, project),
        Base::Material(material) => evaluate(material, "", &chain.parameters, project)?,
        Base::Unread(_) => guess(&chain.parameters, layer),
    };
    if !inputs.lacks_color {
        let mut surface = convert(Pins { opacity: None, ..inputs }, Material::default(), project, library)?;
        // All of a landscape's UV sets count quads.
        surface.material.retain_textures(|texture| {
            texture.uv_set = 0;
            true
        });
        return Ok(surface.material);
    }
    let cause = format!("the colour of its layer {name} is a guess; name one under `[landscape_layers]` in world.toml");
    project.note(Fault::gap(Gap::Landscape, cause).at(path));
    let usual = USUAL_COLORS.iter().find(|(words, _)| words.iter().any(|word| key.contains(word)));
    Ok(matte(usual.map_or(PLAIN_GROUND, |&(_, color)| color)))
}
