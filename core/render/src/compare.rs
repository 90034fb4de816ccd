//! Two scenes from the same places, and how much they differ.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec4};
use wpd_base::{Bounds, parallel};
use wpd_scene::Image;

use crate::camera::Camera;
use crate::flip::Perceived;
use crate::losses::{Losses, PartSamples};
use crate::scene::{Cancelled, Picture, Placed, SAMPLES, Scene};
use crate::sheet::{self, ViewPixels, displayed, over_backdrop};

/// Azimuth and elevation in degrees.
const VIEWS: [(f32, f32); 3] = [(35.0, 12.0), (155.0, 30.0), (265.0, 52.0)];
/// A part counts as seen from this many samples in all views together.
const MIN_SEEN_SAMPLES: u32 = 6 * (SAMPLES * SAMPLES) as u32;
/// The share of those that a part must lack to be lost.
const MIN_MISSING_SHARE: f32 = 0.75;

/// Shares and means are of the pixels that either covers, and are from 0 to 1.
pub struct Comparison {
    /// A row for each view: the source, the proxy and their perceived difference.
    pub sheet: Image,
    /// The perceived difference, in which what is lost counts in full.
    pub error: f32,
    /// The mean difference of the displayed colours.
    pub difference: f32,
    /// The share where the source has something and the proxy shows only what lies behind it.
    pub lost: f32,
    /// The share where neither has something that the other lacks.
    pub overlap: f32,
    /// The area that the proxy covers, over that which the source does.
    pub weight: f32,
    /// How many of the source's copies show at all.
    pub seen_parts: usize,
    /// Each of those that the proxy lacks has the number of its model, in the order of [`Scene::add`].
    pub lost_parts: Vec<usize>,
    /// The share that those take.
    pub lost_parts_share: f32,
}

/// Pictures of a source, which any number of proxies can be compared with.
pub struct Reference<'a> {
    scene: &'a Scene,
    views: Vec<Rendering>,
    cancelled: &'a AtomicBool,
}

struct Rendering {
    camera: Camera,
    picture: Picture,
    perceived: Perceived,
}

impl Rendering {
    fn of(scene: &Scene, camera: Camera, cancelled: &AtomicBool) -> Result<Self, Cancelled> {
        let picture = scene.render(&camera, cancelled)?;
        let perceived = Perceived::of(picture.pixels.iter().copied().map(over_backdrop), camera.size[0]);
        Ok(Self { camera, picture, perceived })
    }
}

fn cameras(bounds: Option<Bounds>, distance: f32, turn: f32) -> [Camera; 3] {
    let bounds = bounds.unwrap_or(Bounds::point(DVec3::ZERO));
    VIEWS.map(|(azimuth, elevation)| Camera::facing(&bounds, distance, azimuth + turn, elevation))
}

/// `distance`, or as much farther as the whole scene needs to fit in every picture.
pub fn distance_that_shows_all(scene: &Scene, distance: f32) -> f32 {
    let distances = std::iter::successors(Some(distance), |distance| Some(distance * 1.1));
    let fits = |distance: &f32| !cameras(scene.bounds, *distance, 0.0).iter().any(Camera::is_cropped);
    distances.take(200).find(fits).unwrap_or(distance)
}

impl<'a> Reference<'a> {
    /// The eye stands `distance` from the scene's box.
    pub fn of(scene: &'a Scene, distance: f32, cancelled: &'a AtomicBool) -> Result<Self, Cancelled> {
        let views =
            parallel::map(cameras(scene.bounds, distance, 0.0), 1, |camera| Rendering::of(scene, camera, cancelled));
        Ok(Self { scene, views: views.into_iter().collect::<Result<_, _>>()?, cancelled })
    }

    pub fn compare(&self, proxy: &Scene) -> Result<Comparison, Cancelled> {
        let draw = |source: &Rendering| {
            let Rendering { picture, perceived, .. } = Rendering::of(proxy, source.camera, self.cancelled)?;
            let errors =
                source.perceived.errors(&perceived, |at| is_covered(source.picture.pixels[at], picture.pixels[at]));
            Ok((picture, errors))
        };
        let drawn: Vec<(Picture, Vec<f32>)> =
            parallel::map(&self.views, 1, draw).into_iter().collect::<Result<_, _>>()?;
        let mut losses = Losses::default();
        let mut rows = Vec::new();
        for (source, (picture, errors)) in self.views.iter().zip(drawn) {
            losses.add_view(self.scene, &source.camera, &source.picture, &picture);
            let width = source.camera.size[0];
            rows.push(ViewPixels { width, source: &source.picture.pixels, proxy: picture.pixels, errors });
        }

        let pairs = || rows.iter().flat_map(|row| row.source.iter().copied().zip(row.proxy.iter().copied()));
        let covered = pairs().filter(|&(source, proxy)| is_covered(source, proxy)).count().max(1) as f64;
        let share = |samples: f64| (samples / (covered * (SAMPLES * SAMPLES) as f64)) as f32;
        let perceived =
            (rows.iter().flat_map(|row| &row.errors).map(|&it| f64::from(it)).sum::<f64>() / covered) as f32;
        let source_area: f64 = pairs().map(|(source, _)| f64::from(source.w)).sum();
        let proxy_area: f64 = pairs().map(|(_, proxy)| f64::from(proxy.w)).sum();
        let seen = || self.scene.copies.iter().zip(&losses.parts).filter(|(_, part)| part.seen >= MIN_SEEN_SAMPLES);
        let lost_parts: Vec<(&Placed, &PartSamples)> =
            seen().filter(|(_, part)| part.missing as f32 >= MIN_MISSING_SHARE * part.seen as f32).collect();
        let lost = share(losses.lost);
        Ok(Comparison {
            error: perceived + lost * (1.0 - perceived),
            difference: mean_difference(pairs()),
            lost,
            overlap: 1.0 - share(losses.lost + losses.gained),
            weight: if source_area > 0.0 { (proxy_area / source_area) as f32 } else { 1.0 },
            seen_parts: seen().count(),
            lost_parts_share: share(lost_parts.iter().map(|(_, part)| f64::from(part.missing)).sum()),
            lost_parts: lost_parts.iter().map(|(copy, _)| copy.model).collect(),
            sheet: sheet::sheet(&rows),
        })
    }
}

fn is_covered(first: Vec4, second: Vec4) -> bool {
    first.w.max(second.w) > 0.0
}

fn mean_difference(pairs: impl Iterator<Item = (Vec4, Vec4)>) -> f32 {
    let mut sum = 0;
    let mut count = 0u64;
    for (first, second) in pairs.filter(|&(first, second)| is_covered(first, second)) {
        let channels = displayed(first).into_iter().zip(displayed(second));
        sum += channels.map(|(ours, theirs)| u64::from(ours.abs_diff(theirs))).sum::<u64>();
        count += 1;
    }
    (sum as f64 / (765 * count.max(1)) as f64) as f32
}

/// The worse of the differences in colour from the usual views and from the opposite sides. So that no change lies
/// outside the picture, the eye stands back from scenes that are too large for it.
pub fn difference_from_all_sides(
    old: &Scene,
    new: &Scene,
    distance: f32,
    cancelled: &AtomicBool,
) -> Result<f32, Cancelled> {
    let bounds = Bounds::around(old.bounds.into_iter().chain(new.bounds));
    let distance = distance.max(bounds.map_or(0.0, |bounds| 1.03 * bounds.size().length() as f32));
    let difference = |turn: f32| {
        let mut pairs = Vec::new();
        for camera in cameras(bounds, distance, turn) {
            let (old, new) = parallel::join(|| old.render(&camera, cancelled), || new.render(&camera, cancelled));
            pairs.extend(old?.pixels.into_iter().zip(new?.pixels));
        }
        Ok(mean_difference(pairs.into_iter()))
    };
    Ok(difference(0.0)?.max(difference(180.0)?))
}
