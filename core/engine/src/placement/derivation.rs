//! Asks for the geometry that is derived from an actor's: clipped meshes, tiles, sculpted landscapes and splines.
//!
//! A landscape is cut into tiles, those are sculpted, and a spline's mesh is laid on the result. Each step is an asset
//! that is named by its inputs' content, so only what an edit has reached is made again.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::{DAffine3, Vec3Swizzles};
use rustc_hash::FxHashMap;
use wpd_base::{Bounds, CompactSort};
use wpd_partition::{Assignment, Splitting, is_large};
use wpd_shaping::Fragment;
use wpd_world::{
    Asset, CellGrid, Component, CurveSegment, Derivation, Derived, Fitting, Ground, PlacedRecord, Settings, SplineUse,
    Stroke, did_you_mean,
};

use super::ground_map::{CopyId, GroundMap, with_apron};
use super::member::{FindActor, Member};
use crate::problems::{Problem, Severity};
use crate::sources::{AssetId, Assets, LoadedAsset};

pub(super) struct Deriver<'a> {
    actors: &'a dyn FindActor,
    map: &'a GroundMap,
    settings: &'a Settings,
    assets: &'a mut Assets,
    pub(super) requests: Requests,
    /// Many segments lie on one tile.
    tiles: FxHashMap<CopyId, Option<Arc<[Fragment]>>>,
    sculpted: FxHashMap<(CopyId, usize), Option<Fragment>>,
}

/// What has been asked for.
#[derive(Default)]
pub(super) struct Requests {
    pub(super) ids: BTreeSet<AssetId>,
    pub(super) loaded: Vec<Arc<LoadedAsset>>,
    /// Whether any of it has yet to be made.
    pub(super) is_pending: bool,
    pub(super) warnings: BTreeSet<Problem>,
}

/// One copy of one component.
pub(super) struct PlacedCopy<'a> {
    pub(super) id: CopyId,
    pub(super) member: &'a Member,
    pub(super) component: &'a Component,
    pub(super) assets: &'a [Arc<LoadedAsset>],
    pub(super) transform: DAffine3,
}

impl PlacedCopy<'_> {
    /// None unless its mesh or its landscape has been read.
    fn record(&self) -> Option<PlacedRecord> {
        Some(PlacedRecord { record: self.assets.first()?.content?, transform: self.transform })
    }
}

fn overlap_in_plan(first: &Bounds, second: &Bounds) -> bool {
    first.min.xz().cmple(second.max.xz()).all() && first.max.xz().cmpge(second.min.xz()).all()
}

impl<'a> Deriver<'a> {
    pub(super) fn new(
        actors: &'a dyn FindActor,
        map: &'a GroundMap,
        settings: &'a Settings,
        assets: &'a mut Assets,
    ) -> Self {
        let requests = Requests::default();
        Self { actors, map, settings, assets, requests, tiles: FxHashMap::default(), sculpted: FxHashMap::default() }
    }

    /// None until it has been made. One that cannot be made has no fragments.
    fn request(&mut self, path: &str, derivation: Derivation) -> Option<Vec<Fragment>> {
        let id = self.assets.id_of(&Asset::Derived(Box::new(Derived { path: path.into(), derivation })));
        self.requests.ids.insert(id);
        let loaded = self.assets.request_by_id(id);
        self.requests.is_pending |= loaded.is_none();
        self.requests.loaded.extend(loaded.clone());
        Some(loaded?.companions.fragments.clone())
    }

    fn copy(&self, id: CopyId) -> Option<PlacedCopy<'a>> {
        let member = self.actors.actor(id.actor)?;
        let (component, assets) = member.components().nth(id.component)?;
        Some(PlacedCopy { id, member, component, assets, transform: member.actor.placement(component, id.copy) })
    }

    pub(super) fn clipped(&mut self, copy: &PlacedCopy, grid: CellGrid) -> Option<Vec<Fragment>> {
        self.request(&copy.assets[0].path, Derivation::ClippedMesh(copy.record()?, grid))
    }

    /// Gives a landscape as it is drawn: as one tile or as many, with all that splines do to it.
    pub(super) fn landscape(&mut self, copy: &PlacedCopy, area: Option<&Bounds>) -> Option<Vec<Fragment>> {
        let tiles = self.tiles_of(copy)?;
        let is_wanted = |tile: &Fragment| {
            area.is_none_or(|area| overlap_in_plan(area, &tile.bounds.placed(&(copy.transform * tile.transforms[0]))))
        };
        let mut shaped = Vec::new();
        for (number, tile) in tiles.iter().enumerate().filter(|(_, tile)| is_wanted(tile)) {
            if !self.sculpted.contains_key(&(copy.id, number)) {
                let sculpted = self.sculpt(copy, tile);
                self.sculpted.insert((copy.id, number), sculpted);
            }
            shaped.push(self.sculpted[&(copy.id, number)].clone());
        }
        shaped.into_iter().collect()
    }

    fn tiles_of(&mut self, copy: &PlacedCopy) -> Option<Arc<[Fragment]>> {
        if let Some(known) = self.tiles.get(&copy.id) {
            return known.clone();
        }
        let Some((placed, bounds)) = copy.record().zip(copy.assets[0].bounds) else { return Some([].into()) };
        let grid =
            Assignment::of(&copy.member.actor, self.settings, &mut Vec::new()).lattice(self.settings).cell_grid();
        let tiles = if copy.member.splitting() == Splitting::Split && is_large(&bounds.placed(&copy.transform), &grid) {
            self.request(&copy.assets[0].path, Derivation::LandscapeTiles(placed, grid))
        } else {
            let transforms = vec![DAffine3::IDENTITY];
            Some(vec![Fragment { record: placed.record, bounds, transforms, cell: None, omitted: Vec::new() }])
        };
        self.tiles.entry(copy.id).or_insert(tiles.map(Arc::from)).clone()
    }

    fn sculpt(&mut self, copy: &PlacedCopy, tile: &Fragment) -> Option<Fragment> {
        let transform = copy.transform * tile.transforms[0];
        let mut over = Vec::from_iter(self.map.strokes_over(&with_apron(copy.component, tile.bounds, &transform)));
        over.compact_sort_by_key(|&(spline, _)| self.sculpting_order(spline));
        let strokes: Vec<Stroke> = over.chunk_by(|a, b| a.0 == b.0).filter_map(|it| self.stroke(copy, it)).collect();
        if strokes.is_empty() {
            return Some(tile.clone());
        }
        let placed = PlacedRecord { record: tile.record, transform };
        let sculpted = self.request(&copy.assets[0].path, Derivation::SculptedLandscape(placed, strokes))?;
        let shaped = sculpted.first().unwrap_or(tile);
        Some(Fragment { record: shaped.record, bounds: shaped.bounds, ..tile.clone() })
    }

    /// Where two cross, the narrower comes last and wins. No GUID decides that, since combining actors changes those.
    fn sculpting_order(&self, id: CopyId) -> Option<[i64; 5]> {
        let copy = self.copy(id)?;
        let spline = copy.component.asset.spline()?;
        let SplineUse::Landscape(edit) = &spline.along else { return None };
        let start = copy.transform.transform_point3(spline.curve.points.first()?.position);
        Some([-edit.width, -edit.depth, start.y, start.x, start.z].map(|metres| (metres * 100.0).round() as i64))
    }

    /// `segments` are all of one spline.
    fn stroke(&mut self, landscape: &PlacedCopy, segments: &[(CopyId, usize)]) -> Option<Stroke> {
        let copy = self.copy(segments[0].0)?;
        let spline = copy.component.asset.spline()?;
        let SplineUse::Landscape(edit) = &spline.along else { return None };
        let segments: Vec<CurveSegment> = segments.iter().map(|&(_, number)| spline.curve.segment(number)).collect();
        let areas =
            segments.iter().filter(|it| it.is_on_ground).map(|it| it.bounds(edit.reach()).placed(&copy.transform));
        let mut ground = Ground::default();
        for under in areas.flat_map(|area| self.map.grounds_under(&area)).collect::<BTreeSet<_>>() {
            let under = self.copy(under)?;
            let list = if under.component.asset.is_landscape() { &mut ground.landscapes } else { &mut ground.meshes };
            list.extend(under.record());
        }
        let names = landscape.component.asset.landscape().map_or(&[][..], |(_, extras)| &extras.layer_names);
        let layer = edit.paint.as_ref().and_then(|paint| names.iter().position(|name| name.as_ref() == Some(paint)));
        if let Some(paint) = edit.paint.as_ref().filter(|_| layer.is_none()) {
            let hint = did_you_mean(paint, names.iter().flatten().map(String::as_str));
            let message =
                format!("the landscape of {} has no layer `{paint}` to paint{hint}", landscape.assets[0].path);
            self.requests.warnings.insert(Problem::new(Severity::Warning, &copy.member.path(), message));
        }
        Some(Stroke { segments, transform: copy.transform, edit: edit.clone(), layer, ground })
    }

    pub(super) fn spline_segment(
        &mut self,
        copy: &PlacedCopy,
        segment: CurveSegment,
        fitting: Fitting,
        grid: Option<CellGrid>,
    ) -> Option<Vec<Fragment>> {
        let mesh = copy.record()?;
        let area = segment.bounds(fitting.reach(copy.assets[0].bounds?)).placed(&copy.transform);
        let ground = if segment.is_on_ground { self.ground_under(&area)? } else { Ground::default() };
        self.request(&copy.member.path(), Derivation::SplineSegment { mesh, segment, fitting, ground, grid })
    }

    fn ground_under(&mut self, area: &Bounds) -> Option<Ground> {
        let mut ground = Ground::default();
        let mut is_ready = true;
        for id in self.map.grounds_under(area) {
            let under = self.copy(id)?;
            if !under.component.asset.is_landscape() {
                ground.meshes.extend(under.record());
                continue;
            }
            // It goes on after one that is not ready, so that all are asked for at once.
            let tiles = self.landscape(&under, Some(area));
            is_ready &= tiles.is_some();
            let placed =
                |it: Fragment| PlacedRecord { record: it.record, transform: under.transform * it.transforms[0] };
            ground.landscapes.extend(tiles.into_iter().flatten().map(placed));
        }
        is_ready.then_some(ground)
    }
}
