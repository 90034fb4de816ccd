//! Internal to wpd. Reads the packages of Unreal 5.0 to 5.8, as its editor saves them, into wpd's own types.
//!
//! Every count and offset is checked against the file's size before it is used. What cannot be understood is a
//! [`Gap`] with a name, and never left out in silence. Nothing here writes.

mod actor;
mod fault;
mod landscape;
mod map;
mod material;
mod mesh;
mod oodle;
mod package;
mod project;
mod space;

pub use actor::{ActorPackage, BuiltHlod, BuiltSource, MapActor, read_actor, read_built_hlod, read_level};
pub use fault::{Fault, FaultKind};
pub use landscape::{HEIGHT_STEP, Heightfield, PaintLayer, ZERO_HEIGHT, read_landscape};
pub use map::{FALLBACK_LAYER, UnrealMap, read_map};
pub use mesh::{read_mesh, read_spline_mesh};
pub use oodle::Oodle;
pub use package::Package;
pub use project::{Catalogue, Project, ProjectFiles};
pub use wpd_world::Gap;

type Result<T> = std::result::Result<T, Fault>;
