//! One manifest, indexed: each cell's files, the cells above it, and what the sources want of it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{DataLayerState, FORMAT, File, FileKind, Hlod, Manifest, Model, Settings, Source, Target};

/// Why a manifest cannot be streamed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ManifestError(String);

/// One file of a cell.
pub(crate) struct Unit {
    /// Equal for equal files, in any manifest.
    pub(crate) key: Arc<str>,
    pub(crate) kind: FileKind,
    /// It is its place in the cell's content, or among the manifest's HLODs.
    index: usize,
    /// An HLOD has the cell that it stands for.
    pub(crate) source: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub(crate) loaded: bool,
    pub(crate) visible: bool,
    /// The source's priority, then the bits of its distance, which sort as the distance does.
    urgency: (u8, u64),
}

#[derive(Default)]
pub(crate) struct CellNode {
    units: Vec<Unit>,
    /// The cells that its HLODs stream in.
    pub(crate) parents: Vec<usize>,
    /// 0 for a cell of actors.
    pub(crate) depth: u32,
    pub(crate) is_last_resort: bool,
    pub(crate) wish: Demand,
    pub(crate) priority: Option<usize>,
    pub(crate) shows: bool,
    pub(crate) was_just_hidden: bool,
}

pub(crate) struct Layout {
    pub(crate) manifest: Arc<Manifest>,
    /// They are in the order of the cells.
    pub(crate) nodes: Vec<CellNode>,
    pub(crate) by_name: HashMap<String, usize>,
    /// Made when it is first needed.
    pub(crate) cells_of_actor: Option<HashMap<String, Vec<usize>>>,
    pub(crate) top_down: Vec<usize>,
    /// The cells that should be loaded, the most urgent first.
    pub(crate) queue: Vec<usize>,
}

fn unit(file: &File, kind: FileKind, index: usize, source: Option<usize>) -> Unit {
    Unit { key: format!("{} {}", file.uri, file.hash).into(), kind, index, source }
}

impl CellNode {
    /// Those that this machine loads.
    pub(crate) fn units(&self, settings: &Settings) -> impl Iterator<Item = &Unit> {
        let has_content = !settings.is_server;
        let has_collision = settings.is_server || settings.loads_collision;
        self.units.iter().filter(move |unit| match unit.kind {
            FileKind::Content => has_content,
            FileKind::Collision => has_collision,
            FileKind::Hlod => true,
        })
    }

    pub(crate) fn has_the_files_of(&self, other: &Self) -> bool {
        self.units.iter().map(|unit| &unit.key).eq(other.units.iter().map(|unit| &unit.key))
    }
}

impl Layout {
    pub(crate) fn new(manifest: Arc<Manifest>) -> Result<Self, ManifestError> {
        let refuse = |cause: String| Err(ManifestError(cause));
        if manifest.format > FORMAT {
            return refuse(format!("the manifest has format {}, and this runtime reads {FORMAT}", manifest.format));
        }
        let mut nodes = Vec::new();
        let mut by_name = HashMap::new();
        let has_model: HashMap<&str, bool> =
            manifest.hlods.iter().map(|hlod| (&*hlod.name, hlod.model.is_some())).collect();
        let is_bare =
            |stand_in: &Option<String>| stand_in.as_deref().and_then(|name| has_model.get(name)) != Some(&true);
        for (index, cell) in manifest.cells.iter().enumerate() {
            if cell.grid >= manifest.grids.len() || by_name.insert(cell.name.clone(), index).is_some() {
                return refuse(format!("the cell {} has no grid, or shares its name", cell.name));
            }
            let content =
                cell.content.iter().enumerate().map(|(part, it)| unit(&it.model.file, FileKind::Content, part, None));
            let units =
                content.chain(cell.collision.iter().map(|file| unit(file, FileKind::Collision, 0, None))).collect();
            let is_last_resort = cell.content.iter().any(|part| is_bare(&part.hlod));
            nodes.push(CellNode { units, is_last_resort, ..CellNode::default() });
        }
        for (index, hlod) in manifest.hlods.iter().enumerate() {
            let Some(&cell) = by_name.get(&hlod.cell) else {
                return refuse(format!("the HLOD {} streams in {}, which is no cell", hlod.label, hlod.cell));
            };
            // A server's export may lack it.
            let source = by_name.get(&hlod.source_cell).copied();
            source.into_iter().for_each(|source| nodes[source].parents.push(cell));
            let node = &mut nodes[cell];
            node.units.extend(hlod.model.iter().map(|model| unit(&model.file, FileKind::Hlod, index, source)));
            node.depth = node.depth.max(hlod.level.saturating_add(1));
            node.is_last_resort |= is_bare(&hlod.parent);
        }
        let is_inverted = |node: &CellNode| node.parents.iter().any(|&parent| nodes[parent].depth <= node.depth);
        if let Some(index) = nodes.iter().position(is_inverted) {
            return refuse(format!("the cell {} lies above one of its own HLODs", manifest.cells[index].name));
        }
        let mut top_down: Vec<usize> = (0..nodes.len()).collect();
        top_down.sort_by_key(|&index| std::cmp::Reverse(nodes[index].depth));
        Ok(Self { manifest, nodes, by_name, cells_of_actor: None, top_down, queue: Vec::new() })
    }

    pub(crate) fn node(&self, name: &str) -> Option<&CellNode> {
        Some(&self.nodes[*self.by_name.get(name)?])
    }

    pub(crate) fn model(&self, cell: usize, unit: &Unit) -> Option<&Model> {
        match unit.kind {
            FileKind::Content => Some(&self.manifest.cells[cell].content[unit.index].model),
            FileKind::Hlod => self.manifest.hlods[unit.index].model.as_ref(),
            FileKind::Collision => None,
        }
    }

    /// It comes with the HLOD that it is, if it is one.
    pub(crate) fn file(&self, cell: usize, unit: &Unit) -> (&File, Option<&Hlod>) {
        let file = self.model(cell, unit).map(|model| &model.file).or(self.manifest.cells[cell].collision.as_ref());
        let hlod = (unit.kind == FileKind::Hlod).then(|| &self.manifest.hlods[unit.index]);
        (file.expect("a unit is made from a file"), hlod)
    }

    /// Sets each cell's two flags. A cell's ancestors are wanted at least as much as it is, wherever they lie.
    pub(crate) fn wish(&mut self, sources: &[Source], settings: &Settings) {
        let Self { manifest, nodes, top_down, queue, .. } = self;
        let ranges: Vec<f64> = manifest.grids.iter().map(|grid| settings.range_of(grid)).collect();
        let mut allowed = Vec::with_capacity(nodes.len());
        for (cell, node) in manifest.cells.iter().zip(nodes.iter_mut()) {
            let range = ranges[cell.grid];
            let is_everywhere = cell.square.is_none() && range > 0.0;
            let urgency = (if is_everywhere { 0 } else { u8::MAX }, 0);
            let mut wish = Demand { loaded: is_everywhere, visible: is_everywhere, urgency };
            for source in sources.iter().filter(|_| !is_everywhere) {
                let slack = settings.hysteresis.max(0.0);
                let reaches = |did: bool| source.reaches(&cell.bounds, range, if did { slack } else { 0.0 });
                if reaches(node.wish.loaded) {
                    let visible = source.target == Target::Activated && reaches(node.wish.visible);
                    let urgency = (source.priority, cell.bounds.distance_to(source.position).to_bits());
                    wish.add(Demand { loaded: true, visible, urgency });
                }
            }
            node.wish = wish;
            allowed.push(settings.allows(cell, &manifest.grids[cell.grid]));
        }
        for &index in top_down.iter().rev() {
            let wish = &mut nodes[index].wish;
            wish.loaded &= allowed[index] >= DataLayerState::Loaded;
            wish.visible &= allowed[index] == DataLayerState::Active;
            let wish = *wish;
            for parent in 0..nodes[index].parents.len() * usize::from(wish.loaded) {
                let parent = nodes[index].parents[parent];
                nodes[parent].wish.add(wish);
            }
        }
        *queue = top_down.iter().copied().filter(|&index| nodes[index].wish.loaded).collect();
        queue.sort_by_key(|&index| nodes[index].wish.urgency);
        nodes.iter_mut().for_each(|node| node.priority = None);
        queue.iter().enumerate().for_each(|(place, &index)| nodes[index].priority = Some(place));
    }
}

impl Demand {
    fn add(&mut self, other: Self) {
        let urgency = if self.loaded { self.urgency.min(other.urgency) } else { other.urgency };
        *self = Self { loaded: true, visible: self.visible || other.visible, urgency };
    }
}
