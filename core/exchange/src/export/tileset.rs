//! A 3D Tiles 1.1 tileset over an export's models: HLODs refine into their children, and at last into the cells' content.

use glam::DVec3;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use wpd_base::Bounds;
use wpd_streaming::{Cell, Content, Hlod, Manifest, Model};

struct TilesetNode {
    bounds: Bounds,
    /// It is that of drawing this tile in place of all beneath it.
    error: f64,
    label: String,
    uri: Option<String>,
    children: Vec<TilesetNode>,
}

struct TilesetBuilder<'a> {
    hlods: FxHashMap<&'a str, &'a Hlod>,
    cells: FxHashMap<&'a str, &'a Cell>,
}

pub(super) fn of(manifest: &Manifest) -> Value {
    let hierarchy = TilesetBuilder {
        hlods: manifest.hlods.iter().map(|hlod| (hlod.name.as_str(), hlod)).collect(),
        cells: manifest.cells.iter().map(|cell| (cell.name.as_str(), cell)).collect(),
    };
    let tops = manifest.hlods.iter().filter(|hlod| hlod.parent.is_none()).map(|hlod| hierarchy.tile(hlod));
    let bare = manifest.cells.iter().filter(|cell| host(cell).is_none());
    let children: Vec<TilesetNode> =
        tops.chain(bare.flat_map(|cell| cell.content.iter().map(|content| leaf(cell, content)))).collect();
    let bounds = Bounds::around(children.iter().map(|child| child.bounds)).unwrap_or(Bounds::point(DVec3::ZERO));
    let error = children.iter().map(|child| child.error).fold(bounds.size().length(), f64::max);
    let root = TilesetNode { bounds, error, label: manifest.world.clone(), uri: None, children };
    json!({ "asset": { "version": "1.1", "generator": "wpd" }, "geometricError": error, "root": root.to_json("ADD") })
}

/// The HLOD under which go the cell's actors that have none.
fn host(cell: &Cell) -> Option<&String> {
    cell.content.iter().find_map(|content| content.hlod.as_ref())
}

fn bounds_of(bounds: wpd_streaming::Bounds) -> Bounds {
    Bounds { min: bounds.min.into(), max: bounds.max.into() }
}

fn uri_of(model: &Model) -> Option<String> {
    (model.triangles > 0).then(|| model.file.uri.clone())
}

fn leaf(cell: &Cell, content: &Content) -> TilesetNode {
    let bounds = bounds_of(content.bounds);
    TilesetNode { bounds, error: 0.0, label: cell.name.clone(), uri: uri_of(&content.model), children: Vec::new() }
}

impl TilesetBuilder<'_> {
    fn tile(&self, hlod: &Hlod) -> TilesetNode {
        let cell = self.cells[hlod.source_cell.as_str()];
        let content = || cell.content.iter().filter(|content| content.hlod.as_ref().or(host(cell)) == Some(&hlod.name));
        let of_hlods = hlod.children.iter().map(|name| self.tile(self.hlods[name.as_str()]));
        let children: Vec<TilesetNode> = of_hlods.chain(content().map(|content| leaf(cell, content))).collect();
        // A proxy may bulge a little beyond its sources.
        let own = bounds_of(hlod.bounds);
        let uri = hlod.model.as_ref().and_then(uri_of);
        let margin = hlod.geometric_error.min(own.size().max_element() / 20.0);
        let bulged = Bounds { min: own.min - margin, max: own.max + margin };
        let bounds = Bounds::around(children.iter().map(|child| child.bounds).chain([bulged])).unwrap_or(own);
        // Leaving an actor out is an error of its size, and drawing nothing is one of the whole tile's.
        let left_out = content().filter(|content| content.hlod.is_none()).map(|content| content.largest_actor);
        let errors =
            children.iter().map(|child| child.error).chain(left_out).chain(uri.is_none().then(|| own.size().length()));
        let error = errors.fold(hlod.geometric_error, f64::max);
        TilesetNode { bounds, error, label: hlod.label.clone(), uri, children }
    }
}

impl TilesetNode {
    /// A tileset has z up. Clients turn the glTF files themselves, but not the boxes.
    fn to_json(&self, refine: &str) -> Value {
        let centre = self.bounds.centre();
        let half = (self.bounds.size() / 2.0).max(DVec3::splat(1e-3));
        let volume = [centre.x, -centre.z, centre.y, half.x, 0.0, 0.0, 0.0, half.z, 0.0, 0.0, 0.0, half.y];
        let mut tile = json!({ "boundingVolume": { "box": volume }, "geometricError": self.error, "refine": refine, "extras": { "label": self.label } });
        if let Some(uri) = &self.uri {
            tile["content"] = json!({ "uri": uri });
        }
        if !self.children.is_empty() {
            tile["children"] = self.children.iter().map(|child| child.to_json("REPLACE")).collect();
        }
        tile
    }
}
