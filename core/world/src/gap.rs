//! The kinds of things in a sound file that wpd cannot read.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    #[display("assets that are not in the project")]
    MissingAsset,
    #[display("packages of Unreal 4")]
    Ue4Package,
    #[display("packages of a newer Unreal")]
    NewerPackage,
    #[display("packages compressed with Oodle (give --oodle the folder of your Unreal installation)")]
    Oodle,
    #[display("packages whose data is stored elsewhere or otherwise")]
    Payload,
    #[display("shader graphs")]
    ShaderGraph,
    #[display("textures of other formats")]
    TextureFormat,
    #[display("landscape layers whose colour is a guess")]
    Landscape,
    #[display("level instances")]
    LevelInstance,
    #[display("components that are no plain static mesh")]
    Component,
}
