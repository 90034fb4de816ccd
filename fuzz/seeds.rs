//! Writes each target's first inputs to `corpus/`.

use std::io::Cursor;
use std::path::Path;

use serde_json::json;
use tiff::encoder::{TiffEncoder, colortype};
use wpd_fixtures::unreal::{RELEASES, town};
use wpd_fixtures::{settings_text, write_file};

fn main() -> std::io::Result<()> {
    let mut packages = Vec::new();
    for (release, files) in RELEASES.map(town).into_iter().enumerate() {
        packages.extend(files.into_values().enumerate().map(|(file, bytes)| [vec![release as u8, file as u8], bytes].concat()));
    }
    let more = "[[data_layer]]\nname = 'Night'\n[[scene]]\npath = 'a.glb'\n[[export]]\npath = 'Out'\nformat = '3d-tiles'";
    let settings = settings_text("Seed", ["instancing", "mesh_merge", "mesh_approximate"]) + more;
    let targets =
        [("unreal", packages), ("actor", actors()), ("settings", vec![settings.into()]), ("gltf", meshes()), ("heightmap", maps())];
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    for (target, seeds) in targets {
        seeds.iter().enumerate().try_for_each(|(number, seed)| write_file(&corpus.join(format!("{target}/{number}")), seed))?;
    }
    Ok(())
}

fn actors() -> Vec<Vec<u8>> {
    let place = json!({ "translation": [1, 2, 3], "rotation": [0, 1, 0, 1], "scale": [1e9, -1, 0.5] });
    let components = [
        json!({ "type": "static_mesh", "mesh": "a\\b.glb", "instances": [place], "lods": [{ "mesh": "c.glb", "distance": 9 }],
            "materials": { "*": { "base_color": [1, 0, 0] } }, "instance_data": { "layout": [{ "name": "a", "width": 2 }], "values": [[1, 2]] } }),
        json!({ "type": "landscape", "heightmap": "h.r16", "region": [0, 0, 4, 4], "lod": "auto", "layers": [{ "weights": "w.png", "channel": "g" }] }),
        json!({ "type": "level_instance", "level": "L", "packed": true, "transform": { "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1] } }),
    ];
    let actor = |component| json!({ "guid": "1".repeat(32), "label": "é", "transform": place, "components": [component] });
    components.map(|component| format!("/* a */ {} // b", actor(component)).into()).into()
}

fn meshes() -> Vec<Vec<u8>> {
    let accessor = |view: u32, component: u32, kind: &str, count: u32| {
        json!({ "bufferView": view, "byteOffset": 0, "componentType": component, "type": kind, "count": count, "normalized": false })
    };
    let mut sparse = accessor(0, 5126, "VEC3", 3);
    sparse["sparse"] = json!({ "count": 1, "indices": { "bufferView": 1, "componentType": 5121 }, "values": { "bufferView": 0 } });
    let attributes = json!({ "POSITION": 0, "NORMAL": 1, "COLOR_0": 3, "JOINTS_0": 3, "WEIGHTS_0": 3 });
    let nodes = [
        json!({ "mesh": 0, "scale": [1, -1, 2], "rotation": [0, 0, 1, 1], "weights": [0.5] }),
        json!({ "mesh": 0, "extensions": { "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": 0, "ROTATION": 3 } } } }),
        json!({ "mesh": 0, "skin": 0 }),
    ];
    let file = |node| {
        json!({
            "asset": { "version": "2.0" }, "scenes": [{ "nodes": [0] }], "nodes": [node], "skins": [{ "joints": [0, 0, 0] }],
            "meshes": [{ "primitives": [{ "attributes": attributes, "indices": 2, "mode": 4, "targets": [{ "POSITION": 1 }] }] }],
            "accessors": [accessor(0, 5126, "VEC3", 3), sparse, accessor(1, 5121, "SCALAR", 3), accessor(1, 5121, "VEC4", 3)],
            "bufferViews": [{ "buffer": 0, "byteLength": 36, "byteStride": 12 }, { "buffer": 0, "byteOffset": 36, "byteLength": 12 }],
            "buffers": [{ "uri": "b", "byteLength": 48 }],
        })
    };
    let buffer = [[0f32, 0., 0., 1., 0., 0., 0., 1., 0.].map(f32::to_le_bytes).concat(), [0, 1, 2].repeat(4)].concat();
    nodes.map(|node| [file(node).to_string().into(), vec![0], buffer.clone()].concat()).into()
}

fn maps() -> Vec<Vec<u8>> {
    let [mut integers, mut floats, mut exr] = [(); 3].map(|()| Cursor::new(Vec::new()));
    TiffEncoder::new(&mut integers).unwrap().write_image::<colortype::RGB16>(2, 2, &[7; 12]).unwrap();
    TiffEncoder::new(&mut floats).unwrap().write_image::<colortype::Gray32Float>(2, 2, &[7.0; 4]).unwrap();
    {
        use exr::prelude::*;
        let channel = AnyChannel::new("Y", FlatSamples::F32(vec![7.0; 4]));
        let image = Image::from_channels((2, 2), AnyChannels::sort(SmallVec::from_elem(channel, 1)));
        image.write().to_buffered(&mut exr).unwrap();
    }
    let png = wpd_scene::Image::from_fn(2, 2, |x, _| [x as u8; 4]).encode_png();
    let files = [integers.into_inner(), floats.into_inner(), exr.into_inner(), png];
    files.into_iter().map(|bytes| [vec![0], bytes].concat()).chain([vec![4; 9]]).collect()
}
