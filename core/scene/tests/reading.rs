//! Ordinary glTF is read rightly, and anything else is refused with its cause.

use std::io;
use std::sync::Arc;

use base64::Engine;
use glam::{Vec2, Vec3, vec3};
use serde_json::{Value, json};
use wpd_base::MemoryStore;
use wpd_scene::{Conventions, Image, Library, MeshFile, ReadError, Sidecars, TextureSlot, read_gltf};

const TRIANGLE: [f32; 9] = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0];
const FLOAT: u32 = 5126;

/// A document whose one node draws accessor 0.
struct File {
    json: Value,
    buffer: Vec<u8>,
    beside: Vec<(&'static str, Vec<u8>)>,
}

impl Sidecars for File {
    fn read(&self, uri: &str) -> io::Result<Vec<u8>> {
        Ok(self.beside.iter().find(|(name, _)| *name == uri).ok_or(io::ErrorKind::NotFound)?.1.clone())
    }
}

impl File {
    fn triangle() -> Self {
        let json = json!({
            "asset": { "version": "2.0" }, "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
            "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }], "accessors": [], "bufferViews": [],
        });
        let mut file = Self { json, buffer: Vec::new(), beside: Vec::new() };
        file.accessor(&TRIANGLE, FLOAT, "VEC3", 3);
        file
    }

    fn view<T: bytemuck::Pod>(&mut self, values: &[T]) -> usize {
        let views = self.json["bufferViews"].as_array_mut().unwrap();
        views.push(json!({ "buffer": 0, "byteOffset": self.buffer.len(), "byteLength": size_of_val(values) }));
        self.buffer.extend(bytemuck::cast_slice(values));
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        views.len() - 1
    }

    fn accessor<T: bytemuck::Pod>(&mut self, values: &[T], component: u32, kind: &str, count: usize) -> usize {
        let accessor =
            json!({ "bufferView": self.view(values), "componentType": component, "type": kind, "count": count });
        let accessors = self.json["accessors"].as_array_mut().unwrap();
        accessors.push(accessor);
        accessors.len() - 1
    }

    fn primitive(&mut self) -> &mut Value {
        &mut self.json["meshes"][0]["primitives"][0]
    }

    fn instanced(&mut self, translations: Value) {
        self.json["accessors"].as_array_mut().unwrap().insert(1, translations);
        self.json["nodes"][0]["extensions"] =
            json!({ "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": 1 } } });
    }

    fn textured(mut self, material: Value) -> Self {
        self.primitive()["attributes"]["TEXCOORD_0"] = self.accessor(&[0f32; 6], FLOAT, "VEC2", 3).into();
        self.primitive()["material"] = json!(0);
        self.json["materials"] = json!([material]);
        self.json["textures"] = json!([{ "source": 0 }]);
        self.json["images"] = json!([{ "uri": "old%20wall.png" }]);
        self.beside.push(("old wall.png", Image::from_fn(2, 2, |_, _| [255, 128, 0, 255]).encode_png()));
        self
    }

    fn load(&self) -> Result<MeshFile, ReadError> {
        let mut json = self.json.clone();
        let data = base64::engine::general_purpose::STANDARD.encode(&self.buffer);
        json["buffers"] =
            json!([{ "uri": format!("data:application/octet-stream;base64,{data}"), "byteLength": self.buffer.len() }]);
        read_gltf(
            json.to_string().as_bytes(),
            self,
            &Library::new(Arc::new(MemoryStore::default()), 1 << 20),
            Conventions::Heed,
        )
    }

    fn assert_draws(&self, expected: &[[f32; 3]]) {
        let geometry = &self.load().unwrap().primitives[0].geometry;
        let corners: Vec<Vec3> = geometry.indices.iter().map(|&index| geometry.positions[index as usize]).collect();
        let is_near = corners.iter().zip(expected).all(|(corner, &expected)| corner.abs_diff_eq(expected.into(), 1e-4));
        assert!(is_near && corners.len() == expected.len(), "{corners:?}");
    }
}

#[test]
fn quantized_and_interleaved_positions_are_scaled_by_their_node() {
    let mut file = File::triangle();
    let accessor = file.accessor(&[0i16, 0, 0, 77, 32_767, 0, 0, 77, 0, -32_767, 0, 77], 5122, "VEC3", 3);
    file.json["accessors"][accessor]["normalized"] = json!(true);
    file.json["bufferViews"][accessor]["byteStride"] = json!(8);
    file.primitive()["attributes"]["POSITION"] = accessor.into();
    file.json["nodes"][0]["scale"] = json!([2, 2, 2]);
    file.json["extensionsRequired"] = json!(["KHR_mesh_quantization"]);
    file.assert_draws(&[[0.0; 3], [2.0, 0.0, 0.0], [0.0, -2.0, 0.0]]);
}

#[test]
fn a_meshopt_view_is_decoded_and_a_damaged_one_is_refused() {
    let mut file = File::triangle();
    let encoded = meshopt::encode_vertex_buffer(&[[0f32; 3], [3.0, 0.0, 0.0], [0.0, 3.0, 0.0]]).unwrap();
    let view = file.view(&encoded);
    let mut extension = file.json["bufferViews"][view].clone();
    extension["byteStride"] = json!(12);
    extension["count"] = json!(3);
    extension["mode"] = json!("ATTRIBUTES");
    file.json["bufferViews"][0]["extensions"] = json!({ "EXT_meshopt_compression": extension });
    file.assert_draws(&[[0.0; 3], [3.0, 0.0, 0.0], [0.0, 3.0, 0.0]]);
    for (field, value) in [("byteLength", 9), ("byteStride", 7), ("count", 1 << 30)] {
        file.json["bufferViews"][0]["extensions"]["EXT_meshopt_compression"][field] = json!(value);
        assert!(file.load().is_err_and(|error| error.to_string().contains("meshopt")));
    }
}

#[test]
fn a_sparse_accessor_replaces_its_elements() {
    let mut file = File::triangle();
    let indices = file.view(&[2u8]);
    let values = file.view(&[0f32, 7.0, 0.0]);
    file.json["accessors"][0]["sparse"] = json!({ "count": 1, "indices": { "bufferView": indices, "componentType": 5121 }, "values": { "bufferView": values } });
    file.assert_draws(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 7.0, 0.0]]);
}

#[test]
fn strips_and_fans_keep_their_winding_and_lines_are_a_warning() {
    for (mode, corners) in [(5, [0u8, 1, 2, 3]), (6, [0, 1, 3, 2])] {
        let mut file = File::triangle();
        let square = file.accessor(&[&TRIANGLE[..], &[1.0, 1.0, 0.0]].concat(), FLOAT, "VEC3", 4);
        *file.primitive() = json!({ "attributes": { "POSITION": square }, "mode": mode, "indices": file.accessor(&corners, 5121, "SCALAR", 4) });
        let geometry = &file.load().unwrap().primitives[0].geometry;
        let normals =
            geometry.triangles().iter().map(|triangle| triangle.map(|index| geometry.positions[index as usize]));
        assert_eq!(normals.map(|[a, b, c]| (b - a).cross(c - a)).collect::<Vec<_>>(), [Vec3::Z; 2]);
        file.primitive()["mode"] = json!(1);
        assert!(file.load().is_ok_and(|read| read.primitives.is_empty() && read.warnings.len() == 1));
    }
}

#[test]
fn an_integer_may_be_written_with_a_point() {
    let mut file = File::triangle();
    file.json["accessors"][0]["count"] = json!(3.0);
    file.primitive()["attributes"]["POSITION"] = json!(0.0);
    file.assert_draws(TRIANGLE.as_chunks().0);
}

#[test]
fn only_the_default_scene_is_drawn() {
    let mut file = File::triangle();
    file.json["nodes"] = json!([{ "mesh": 0 }, { "mesh": 0, "translation": [0, 0, 5] }]);
    file.json["scenes"] = json!([{ "name": "day", "nodes": [0] }, { "name": "night", "nodes": [1] }, {}]);
    file.json["scene"] = json!(1);
    file.assert_draws(&[[0.0, 0.0, 5.0], [1.0, 0.0, 5.0], [0.0, 1.0, 5.0]]);
}

#[test]
fn a_turned_child_of_a_stretched_parent_is_sheared() {
    let mut file = File::triangle();
    let (sin, cos) = 22.5f32.to_radians().sin_cos();
    file.json["nodes"] = json!([{ "children": [1], "scale": [3, 1, 1] }, { "mesh": 0, "rotation": [0, 0, sin, cos] }]);
    let half = 0.5f32.sqrt();
    file.assert_draws(&[[0.0; 3], [3.0 * half, half, 0.0], [-3.0 * half, half, 0.0]]);
}

#[test]
fn gpu_instances_keep_their_count_and_places_under_a_turned_node() {
    let mut file = File::triangle();
    let places = file.accessor(&[0f32, 0.0, 0.0, 10.0, 0.0, 0.0], FLOAT, "VEC3", 2);
    file.json["nodes"][0]["extensions"] =
        json!({ "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": places } } });
    file.json["nodes"][0]["rotation"] = json!([0, 1, 0, 0]);
    file.assert_draws(&[
        [0.0; 3],
        [-1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0],
        [-10.0, 0.0, 0.0],
        [-11.0, 0.0, 0.0],
        [-10.0, 1.0, 0.0],
    ]);
}

#[test]
fn skins_and_morphs_are_taken_at_rest() {
    let mut file = File::triangle();
    file.primitive()["targets"] = json!([{ "POSITION": 0 }]);
    file.primitive()["attributes"]["JOINTS_0"] = file.accessor(&[0u8; 12], 5121, "VEC4", 3).into();
    file.primitive()["attributes"]["WEIGHTS_0"] =
        file.accessor(&[1f32, 0.0, 0.0, 0.0].repeat(3), FLOAT, "VEC4", 3).into();
    file.json["nodes"] =
        json!([{ "mesh": 0, "skin": 0, "weights": [0.5], "translation": [99, 0, 0] }, { "translation": [0, 0, 2] }]);
    file.json["skins"] = json!([{ "joints": [1] }]);
    file.json["scenes"][0]["nodes"] = json!([0, 1]);
    file.assert_draws(&[[0.0, 0.0, 2.0], [1.5, 0.0, 2.0], [0.0, 1.5, 2.0]]);
}

#[test]
fn a_texture_keeps_its_transform_and_uv_set_and_may_be_webp() {
    let transform = json!({ "KHR_texture_transform": { "offset": [0, 1], "rotation": std::f32::consts::FRAC_PI_2, "texCoord": 2 } });
    let mut file = File::triangle().textured(json!({ "emissiveTexture": { "index": 0, "extensions": transform } }));
    file.primitive()["attributes"]["TEXCOORD_2"] = file.accessor(&[0.25f32; 6], FLOAT, "VEC2", 3).into();
    file.json["textures"] = json!([{ "extensions": { "EXT_texture_webp": { "source": 0 } } }]);
    file.beside[0].1.clear();
    image::RgbImage::new(3, 5).write_to(&mut io::Cursor::new(&mut file.beside[0].1), image::ImageFormat::WebP).unwrap();
    let primitive = &file.load().unwrap().primitives[0];
    let texture = primitive.material.texture(TextureSlot::Emissive).unwrap();
    assert_eq!((primitive.geometry.uvs[texture.uv_set][0], texture.image.height), (Vec2::splat(0.25), 5));
    assert!(texture.uv_transform().transform_point2(Vec2::X).abs_diff_eq(Vec2::ZERO, 1e-6));
}

#[test]
fn specular_glossiness_becomes_metal_or_dielectric() {
    for (diffuse, specular, color, metallic) in
        [(0.0, [1.0, 0.8, 0.3], vec3(1.0, 0.8, 0.3), 1.0), (0.5, [0.04; 3], Vec3::splat(0.5), 0.0)]
    {
        let legacy = json!({ "diffuseFactor": [diffuse, diffuse, diffuse, 1], "specularFactor": specular, "glossinessFactor": 0.75 });
        let file =
            File::triangle().textured(json!({ "extensions": { "KHR_materials_pbrSpecularGlossiness": legacy } }));
        let material = &file.load().unwrap().primitives[0].material;
        assert!(Vec3::from_slice(&material.base_color).abs_diff_eq(color, 0.02), "{material:?}");
        assert!((material.metallic - metallic).abs() < 0.01 && material.roughness == 0.25, "{material:?}");
    }
}

#[test]
fn a_broken_file_is_refused_with_its_cause() {
    fn zeros(count: usize) -> Value {
        json!({ "componentType": FLOAT, "type": "VEC3", "count": count })
    }
    type Damage = fn(&mut File);
    let damages: [(Damage, &str); 12] = [
        (|file| file.json["asset"]["minVersion"] = json!("2.1"), "needs glTF 2.1"),
        (|file| file.json["extensionsRequired"] = json!(["ACME_magic"]), "unknown extension ACME_magic"),
        (|file| file.json["nodes"][0]["children"] = json!([0]), "its own ancestor"),
        (|file| file.json["nodes"][0]["mesh"] = json!(7), "mesh 7"),
        (|file| file.json["accessors"][0]["count"] = json!(4), "past the end"),
        (|file| file.json["accessors"][0]["count"] = json!(u64::MAX), "triangles, over the limit of 50000000"),
        (|file| file.json["accessors"][0] = zeros(90_000_000), "limit of 16777216"),
        (|file| file.instanced(zeros(5_000_000)), "5000000 instances"),
        (
            |file| {
                file.json["accessors"][0] = zeros(3000);
                file.instanced(zeros(1_000_000));
            },
            "triangles, over the limit of 50000000",
        ),
        (|file| file.primitive()["indices"] = file.accessor(&[0u8, 1, 9], 5121, "SCALAR", 3).into(), "vertex 9"),
        (|file| file.buffer[..4].copy_from_slice(&f32::NAN.to_le_bytes()), "not finite"),
        (|file| file.primitive()["extensions"] = json!({ "KHR_draco_mesh_compression": { "bufferView": 0 } }), "Draco"),
    ];
    for (damage, cause) in damages {
        let mut file = File::triangle();
        damage(&mut file);
        let error = file.load().err().map(|error| error.to_string());
        assert!(error.as_ref().is_some_and(|error| error.contains(cause)), "{error:?} should say {cause}");
    }
}
