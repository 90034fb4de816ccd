//! Internal to wpd. Meshes, materials and images, and checked glTF reading and writing.
//!
//! Whatever this crate returns is safe to hand to C++: indices are in range and numbers are finite.

mod artifacts;
mod conventions;
mod decoded_image;
mod deflate;
mod detail;
mod geometry;
pub mod glb;
mod grouping;
mod image;
mod library;
pub mod limits;
mod lod_groups;
mod material;
mod mips;
mod model;
mod outline;
mod png_encoding;
mod read;
mod shading;
pub mod srgb;
mod write;

pub use conventions::{Conventions, has_meaning as is_conventional_name, is_collision_helper};
pub use detail::ArtifactDetail;
pub use geometry::{BufferLayout, Geometry, Orientation, UvFormat};
pub use image::{Image, rounded, rounded_lanes, to_byte};
pub use library::{Library, LibraryError};
pub use material::{AlphaMode, Extension, ImageRef, Material, Sampler, Texture, TextureSlot, Wrap};
pub use mips::Mips;
pub use model::{Mesh, Model, Primitive, StoredPrimitive};
pub use outline::{Children, CollisionHelper, MeshFile, Outline, OutlineMesh, OutlineNode, largest_scale};
pub use png_encoding::PngEncoder;
pub use read::{ReadError, Sidecars, invalid, read_artifact, read_gltf, read_outline};
pub use shading::{Barycentric, CornerAxes, Shader, Surface, SurfaceLanes, SurfaceTriangle};
pub use wpd_codecs::{ByteOrder, Field, FieldError, FieldRequest, ImageError, is_lfs_pointer};
pub use write::{Batch, Detail, GlbWriter, Instance, NodeId};
