//! The world as an export sees it. The engine's thread only gathers what is shared; the manifest is put together later.

use std::collections::BTreeMap;
use std::sync::Arc;

use wpd_bake::Cost;
use wpd_base::{Blob, Bounds};
use wpd_exchange::{Made, Order, Slot, Snapshot};
use wpd_partition::{CellKey, hlod_name};
use wpd_streaming::{self as manifest, Manifest};
use wpd_world::Settings;

use super::content::{CellContent, cell_content};
use crate::Engine;
use crate::db::{Product, SettingsInput};
use crate::queries::Setup;
use crate::report::{Figures, State, in_order};
use crate::scheduler::Shop;

/// One pixel of the reference camera, for each metre of distance.
const PIXEL: f64 = 1.0 / 960.0;

pub(super) struct Gathered {
    settings: Arc<Settings>,
    /// In the order of their keys.
    cells: Vec<(CellKey, Arc<CellContent>)>,
    /// Children first.
    pub(super) hlods: Vec<GatheredHlod>,
    has_errors: bool,
    pub(super) lists_actors: bool,
    pub(super) shop: Arc<Shop>,
}

pub(super) struct GatheredHlod {
    pub(super) setup: Arc<Setup>,
    pub(super) state: State,
    source: CellKey,
    parent: Option<String>,
    children: Vec<String>,
    product: Option<Arc<Product>>,
}

impl Engine {
    pub(super) fn gather(&self) -> Gathered {
        let db = &self.db;
        let content = self
            .cells
            .all()
            .iter()
            .filter_map(|cell| Some((cell.input.key(db).clone(), cell_content(db, cell.input).clone()?)));
        let mut cells: Vec<_> = content.collect();
        cells.sort_by(|a, b| a.0.cmp(&b.0));
        let hlods =
            in_order(self.hlods.live().map(|(id, _, setup)| (id, &**setup))).into_iter().filter_map(|(id, setup)| {
                let hlod = self.hlods.get(id);
                Some(GatheredHlod {
                    setup: hlod.setup.clone()?,
                    state: self.state_of(id),
                    source: hlod.input.source(db).key(db).clone(),
                    parent: self.parent_of(setup).and_then(|parent| self.name_of(parent)),
                    children: setup.children.iter().filter_map(|child| self.name_of(child.id(db))).collect(),
                    product: hlod.input.slot(db).result.as_ref().map(|(_, product)| product.clone()),
                })
            });
        Gathered {
            settings: SettingsInput::get(db).settings(db).clone(),
            cells,
            hlods: hlods.collect(),
            has_errors: self.has_errors_in_sources(),
            lists_actors: true,
            shop: self.scheduler.shop(),
        }
    }
}

fn written(bounds: Bounds) -> manifest::Bounds {
    manifest::Bounds { min: bounds.min.into(), max: bounds.max.into() }
}

fn made(artifact: Blob, cost: Cost) -> Made {
    let Figures { triangles, draw_calls, texture_bytes, .. } = cost.into();
    Made { artifact, triangles, draw_calls, texture_bytes }
}

impl Gathered {
    pub(super) fn snapshot(&self) -> Snapshot {
        let runtime_layers = self.settings.data_layers.iter().filter(|layer| layer.runtime);
        let manifest = Manifest {
            format: manifest::FORMAT,
            world: self.settings.name.clone(),
            data_layers: runtime_layers.map(|layer| layer.name.to_string()).collect(),
            grids: Vec::new(),
            cells: Vec::new(),
            hlods: Vec::new(),
        };
        let mut snapshot = Snapshot { manifest, orders: Vec::new(), has_errors: self.has_errors };
        self.cells.iter().for_each(|(key, content)| self.add_actors(key, content, &mut snapshot));
        let mut streamed: BTreeMap<&CellKey, Vec<&Setup>> = BTreeMap::new();
        self.hlods.iter().for_each(|hlod| streamed.entry(&hlod.setup.streams_in).or_default().push(&hlod.setup));
        for (key, setups) in streamed {
            let bounds = Bounds::around(setups.iter().map(|setup| setup.bounds)).expect("the cell has an HLOD");
            self.add_cell(key, bounds, &mut snapshot.manifest).hlods =
                setups.iter().map(|setup| setup.name.to_string()).collect();
        }
        self.add_hlods(&mut snapshot);
        snapshot
    }

    fn add_cell<'a>(&self, key: &CellKey, bounds: Bounds, manifest: &'a mut Manifest) -> &'a mut manifest::Cell {
        let (settings, sizes) = (&*self.settings, key.grid(&self.settings).filter(|grid| grid.cell_size.is_finite()));
        let grid = manifest::Grid {
            name: key.grid_name(settings),
            layer: key.layer.as_deref().map(String::from),
            cell_size: sizes.map(|grid| grid.cell_size),
            loading_range: sizes.map(|grid| grid.loading_range),
            client_only: key
                .layer
                .as_deref()
                .and_then(|name| settings.layer(name))
                .is_some_and(|layer| !layer.on_server),
        };
        let index = manifest.grids.iter().position(|known| *known == grid).unwrap_or(manifest.grids.len());
        manifest.grids.extend((index == manifest.grids.len()).then_some(grid));
        manifest.cells.push_mut(manifest::Cell {
            name: key.name(settings),
            grid: index,
            level: key.square.map_or(0, |square| square.level),
            square: key.bounds(&bounds, settings).map(written),
            bounds: written(bounds),
            data_layers: key.data_layers.iter().map(|layer| layer.to_string()).collect(),
            content_bundle: key.content_bundle.as_deref().map(String::from),
            actors: Vec::new(),
            content: Vec::new(),
            collision: None,
            hlods: Vec::new(),
        })
    }

    fn add_actors(&self, key: &CellKey, content: &Arc<CellContent>, snapshot: &mut Snapshot) {
        let hlod_of = |layer: &Option<Arc<str>>| {
            layer.as_deref().filter(|_| key.square.is_some()).map(|layer| hlod_name(layer, key))
        };
        let actors = content.members.iter().take_while(|_| self.lists_actors).map(|member| manifest::Actor {
            guid: member.actor.guid.to_string(),
            label: member.label().into(),
            hlod: hlod_of(&member.layer),
        });
        let (cell, own_name) = (snapshot.manifest.cells.len(), format!("Cell{}", hlod_name("", key)));
        self.add_cell(key, content.bounds, &mut snapshot.manifest).actors = actors.collect();
        for part in &content.parts {
            let (hlod, shop, its_part) = (hlod_of(&part.layer), self.shop.clone(), part.clone());
            snapshot.orders.push(Order {
                name: hlod.as_ref().map_or(own_name.clone(), |hlod| format!("Cell-{hlod}")),
                slot: Slot::Content { cell, hlod, bounds: written(part.bounds), largest_actor: part.largest_actor },
                key: part.key,
                make: Arc::new(move || {
                    let baked = shop.lend(|workshop| wpd_bake::bake(&its_part.recipe, workshop))?;
                    Ok(made(baked.artifact, baked.report.proxy))
                }),
            });
        }
        let (shop, its_content) = (self.shop.clone(), content.clone());
        let make = Arc::new(move || {
            Ok(made(
                shop.lend(|workshop| wpd_bake::collision(&its_content.colliders, workshop))?.artifact,
                Cost::default(),
            ))
        });
        snapshot.orders.push(Order { slot: Slot::Collision(cell), name: own_name, key: content.collision_key, make });
    }

    fn add_hlods(&self, snapshot: &mut Snapshot) {
        let mut errors: BTreeMap<&str, f64> = BTreeMap::new();
        for (index, GatheredHlod { setup, source, parent, children, product, .. }) in self.hlods.iter().enumerate() {
            // How far an artist's own stand-in strays is unknown, but the artist holds it good from the takeover on.
            let mut actors = setup.members.iter().map(|member| &member.actor);
            let has_stand_ins = actors.any(|actor| {
                actor.has_custom_hlod() || actor.components.iter().any(|it| !it.options().lods.is_empty())
            });
            let own = product
                .iter()
                .map(|product| f64::from(product.report.error))
                .chain(has_stand_ins.then_some(setup.min_visible_distance * PIXEL));
            let geometric_error = own.chain(children.iter().map(|child| errors[child.as_str()])).fold(0.0, f64::max);
            errors.insert(&setup.name, geometric_error);
            snapshot.manifest.hlods.push(manifest::Hlod {
                name: setup.name.to_string(),
                label: setup.label.clone(),
                layer: setup.layer.to_string(),
                level: setup.level,
                source_cell: source.name(&self.settings),
                cell: setup.streams_in.name(&self.settings),
                parent: parent.clone(),
                children: children.clone(),
                bounds: written(setup.bounds),
                min_visible_distance: setup.min_visible_distance,
                geometric_error,
                model: None,
            });
            snapshot.orders.extend(product.clone().map(|product| Order {
                slot: Slot::Hlod(index),
                name: setup.name.to_string(),
                key: product.artifact.digest,
                make: Arc::new(move || Ok(made(product.artifact, product.report.proxy))),
            }));
        }
    }
}
