//! The builders, judged by what can be seen of their artifacts.

mod assemblies;
mod baker;
mod bundles;
mod clusters;
mod economy;
mod foliage;
mod geometry;
mod gpu;
mod landscape;
mod materials;
mod measuring;
mod morphing;
mod sharing;
