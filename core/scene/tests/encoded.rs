//! What the reference encoders of Draco and Basis Universal wrote is decoded to what they were given.

use std::io;
use std::sync::Arc;

use glam::{Vec4, vec2, vec3};
use wpd_base::MemoryStore;
use wpd_scene::{Conventions, Image, Library, MeshFile, ReadError, Sidecars, read_gltf};

const MESHES: [&[u8]; 2] = [include_bytes!("encoded/edgebreaker.glb"), include_bytes!("encoded/sequential.glb")];
const IMAGES: [&[u8]; 2] = [include_bytes!("encoded/etc1s.ktx2"), include_bytes!("encoded/uastc.ktx2")];

struct NoFiles;

impl Sidecars for NoFiles {
    fn read(&self, _: &str) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }
}

fn read(bytes: &[u8]) -> Result<MeshFile, ReadError> {
    read_gltf(bytes, &NoFiles, &Library::new(Arc::new(MemoryStore::default()), 1 << 20), Conventions::Heed)
}

/// It is the saddle y = xz / 8, over 8 × 8 quads of a metre.
#[test]
fn a_draco_mesh_has_every_triangle_and_attribute() {
    for bytes in MESHES {
        let geometry = read(bytes).unwrap().primitives.remove(0).geometry;
        assert_eq!([geometry.positions.len(), geometry.triangles().len()], [81, 128]);
        for (number, position) in geometry.positions.iter().enumerate() {
            let [x, _, z] = position.round().to_array();
            assert!(position.abs_diff_eq(vec3(x, x * z / 8.0, z), 1e-3), "{position}");
            assert!(geometry.normals[number].abs_diff_eq(vec3(-z, 8.0, -x).normalize(), 0.01));
            assert!(geometry.uvs[0][number].abs_diff_eq(vec2(x, z) / 8.0, 1e-3));
            assert!(Vec4::from(geometry.colors[number]).abs_diff_eq(Vec4::new(x / 8.0, z / 8.0, 0.2, 1.0), 0.01));
        }
        for triangle in geometry.triangles() {
            let [a, b, c] = triangle.map(|index| geometry.positions[index as usize]);
            assert!(((b - a).cross(c - a).y - 1.0).abs() < 0.01);
        }
    }
}

#[test]
fn a_basis_texture_has_its_colours_and_its_alpha() {
    let original = Image::from_fn(40, 24, |x, y| [x * 4, y * 6, 60, 255 - x * 5].map(|value| value as u8));
    for (bytes, tolerance) in IMAGES.into_iter().zip([24, 10]) {
        let image = Image::decode(bytes).unwrap();
        assert_eq!([image.width, image.height], [40, 24]);
        let pairs = image.pixels.as_flattened().iter().zip(original.pixels.as_flattened());
        let worst = pairs.map(|(decoded, given)| decoded.abs_diff(*given)).max().unwrap();
        assert!(worst <= tolerance, "{worst}");
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused_and_no_damaged_byte_is_a_panic() {
    let damaged = |bytes: &'static [u8]| {
        (0..bytes.len()).step_by(7).map(move |at| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat())
    };
    for (mesh, image) in MESHES.into_iter().zip(IMAGES) {
        assert!(read(&mesh[..mesh.len() - 40]).is_err() && Image::decode(&image[..image.len() - 40]).is_err());
        assert!(damaged(mesh).filter(|bytes| read(bytes).is_err()).count() > 50);
        assert!(damaged(image).filter(|bytes| Image::decode(bytes).is_err()).count() > 5);
    }
}

#[test]
fn a_basis_level_that_claims_too_much_is_refused_before_it_is_believed() {
    // These are the places of the first level's offset, length, and length once it is decompressed.
    for (place, claim) in [(80, u64::MAX), (88, u64::MAX), (96, 1 << 48)] {
        let mut bytes = IMAGES[1].to_vec();
        bytes[place..][..8].copy_from_slice(&claim.to_le_bytes());
        assert!(Image::decode(&bytes).unwrap_err().to_string().contains("claims more bytes"));
    }
}
