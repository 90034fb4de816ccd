//! Expands level instances, at any depth: a loose one into actors of their own, a packed one into its owner's components.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glam::DAffine3;
use wpd_world::{Actor, ActorPath, Declared, Guid, LevelInstance, Packing, StatedBounds, Streaming};

use crate::pack::{can_pack, pack, set_free};
use crate::{Attachments, LinkProblem};

/// Levels that each hold many instances of the next multiply beyond any memory.
const MAX_ACTORS: usize = 1 << 20;
const MAX_INSTANCES: usize = 1 << 22;
const MAX_DEPTH: usize = 32;

/// An actor, and where it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub actor: Arc<Actor>,
    /// In a level it is never abbreviated, since each instance gives the actor another GUID and label.
    pub path: ActorPath,
}

#[derive(Default)]
pub struct Level {
    /// They are sorted by GUID.
    pub nodes: Vec<Node>,
    /// Its folder or one of its files.
    pub broken_by: Option<Arc<str>>,
}

/// What one actor of the world comes to.
#[derive(Default)]
pub struct Expansion {
    /// The actor itself, then those of its loose instances. All are in world space.
    pub nodes: Vec<Node>,
    /// Each has the path of the actor that it is about.
    pub faults: Vec<(Arc<str>, LinkProblem)>,
    /// All that it depends on.
    pub levels: BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    actors: usize,
    instances: usize,
}

impl Size {
    /// It leaves out the levels inside. An empty level counts as one actor, since entering it is work too.
    fn of_own(level: &Level) -> Self {
        let components = level.nodes.iter().flat_map(|node| node.actor.components.iter());
        Self { actors: level.nodes.len().max(1), instances: components.map(|it| it.transforms.len()).sum() }
    }

    fn plus(self, other: Self, copies: usize) -> Self {
        let sum = |own: usize, each: usize| own.saturating_add(each.saturating_mul(copies));
        Self { actors: sum(self.actors, other.actors), instances: sum(self.instances, other.instances) }
    }

    fn excess(self) -> Option<String> {
        let counts = [(self.actors, "actors", MAX_ACTORS), (self.instances, "meshes", MAX_INSTANCES)];
        let (count, what, limit) = counts.into_iter().find(|(count, _, limit)| count > limit)?;
        Some(format!("its level instances come to {count} {what}, over the limit of {limit}"))
    }
}

/// Counts what level instances would expand to, visiting each level once.
struct Sizes<'a> {
    find: &'a dyn Fn(&str) -> Arc<Level>,
    known: BTreeMap<String, Size>,
}

impl Sizes<'_> {
    fn inside(&mut self, actor: &Actor, depth: usize) -> Size {
        let instances = actor.levels.iter().filter(|_| depth < MAX_DEPTH);
        instances.fold(Size::default(), |sum, it| sum.plus(self.of_level(&it.level, depth), it.transforms.len()))
    }

    fn of_level(&mut self, path: &str, depth: usize) -> Size {
        if let Some(&known) = self.known.get(path) {
            return known;
        }
        // A cycle is cut where it comes back here.
        self.known.insert(path.into(), Size::default());
        let level = (self.find)(path);
        let size =
            level.nodes.iter().fold(Size::of_own(&level), |sum, it| sum.plus(self.inside(&it.actor, depth + 1), 1));
        self.known.insert(path.into(), size);
        size
    }
}

struct Expander<'a> {
    find: &'a dyn Fn(&str) -> Arc<Level>,
    open: Vec<String>,
    /// Cycles can make it more than was foreseen.
    size: Size,
    /// Files whose instances were refused. One reason for each is enough.
    refused: BTreeSet<Arc<str>>,
    expansion: Expansion,
}

impl Expansion {
    /// `node` is in world space already.
    pub fn of(node: Node, find: &dyn Fn(&str) -> Arc<Level>) -> Self {
        let mut sizes = Sizes { find, known: BTreeMap::new() };
        if let Some(cause) = sizes.inside(&node.actor, 0).excess() {
            let faults = vec![(node.path().into(), LinkProblem::Error(cause))];
            return Self { nodes: vec![node], faults, levels: sizes.known.into_keys().collect() };
        }
        let mut expander = Expander {
            find,
            open: Vec::new(),
            size: Size::default(),
            refused: BTreeSet::new(),
            expansion: Self::default(),
        };
        let mut nodes = expander.expand(node);
        for node in &mut nodes {
            if let Err(cause) = node.actor.check_scale() {
                expander.expansion.faults.push((node.path().into(), LinkProblem::Error(cause.to_string())));
                let actor = Arc::make_mut(&mut node.actor);
                actor.transform = DAffine3::IDENTITY;
                actor.components = Arc::default();
            }
        }
        Self { nodes, ..expander.expansion }
    }
}

impl Expander<'_> {
    fn expand(&mut self, mut owner: Node) -> Vec<Node> {
        let actor = owner.actor.clone();
        let mut loose = Vec::new();
        let mut parts = Vec::new();
        let copies = actor.levels.iter().flat_map(|instance| instance.transforms.iter().map(move |at| (instance, at)));
        for (copy, (LevelInstance { level: path, packing, .. }, at)) in copies.enumerate() {
            let Some(level) = self.enter(path, &owner) else { continue };
            match *packing {
                Packing::Loose => {
                    loose.extend(self.instantiate(&level, &owner, copy, actor.transform * *at).into_iter().flatten())
                }
                Packing::Packed { main } => {
                    let main = main.map(|main| self.find_main(&level, main, &owner));
                    for (number, nodes) in self.instantiate(&level, &owner, copy, *at).into_iter().enumerate() {
                        parts.extend(nodes.into_iter().map(|node| (node, main.is_none_or(|main| main == number))));
                    }
                    owner.path = owner.path.or_broken_by(level.broken_by.as_ref());
                }
            }
            self.open.pop();
        }
        let (parts, unpackable): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|(part, _)| can_pack(&part.actor, &actor));
        let packed: BTreeSet<Guid> = parts.iter().map(|(part, _)| part.actor.guid).collect();
        if !parts.is_empty() {
            owner.path = owner.path.or_broken_by(parts.iter().find_map(|(part, _)| part.path.broken_by()));
            owner.actor = Arc::new(pack(&actor, &parts, &packed));
        }
        loose.extend(unpackable.into_iter().map(|(part, _)| set_free(part, &actor, &packed)));
        [owner].into_iter().chain(loose).collect()
    }

    fn enter(&mut self, path: &str, owner: &Node) -> Option<Arc<Level>> {
        self.expansion.levels.insert(path.into());
        let level = (self.find)(path);
        self.size = self.size.plus(Size::of_own(&level), 1);
        let cause = match (self.open.iter().position(|open| open == path), self.size.excess()) {
            (Some(start), _) => {
                format!("the level instances form a cycle: {} → {path}", self.open[start..].join(" → "))
            }
            _ if self.open.len() == MAX_DEPTH => format!("level instances nest more than {MAX_DEPTH} deep"),
            (None, Some(excess)) => excess,
            (None, None) => {
                self.open.push(path.into());
                return Some(level);
            }
        };
        if self.refused.insert(owner.path().into()) {
            self.report(owner, LinkProblem::Error(cause));
        }
        None
    }

    /// Gives what each of the level's actors expands to.
    fn instantiate(&mut self, level: &Level, owner: &Node, copy: usize, at: DAffine3) -> Vec<Vec<Node>> {
        let identity = |inner: Guid| {
            let is_inside = level.nodes.binary_search_by_key(&inner, |node| node.actor.guid).is_ok();
            is_inside.then(|| owner.actor.guid.of_inner(copy, inner))
        };
        let copies: usize = owner.actor.levels.iter().map(|instance| instance.transforms.len()).sum();
        let label = if copies > 1 { format!("{}[{copy}]", owner.label()) } else { owner.label().into() };
        let actors: Vec<Arc<Actor>> =
            level.nodes.iter().map(|node| Arc::new(adopt(node, owner, &label, at, identity))).collect();
        let by_guid: BTreeMap<Guid, &Arc<Actor>> = actors.iter().map(|actor| (actor.guid, actor)).collect();
        let mut attachments = Attachments::new(|guid| by_guid.get(&guid).map(|&actor| actor.clone()));
        let expand = |(node, actor): (&Node, &Arc<Actor>)| {
            if let Some(parent) = node.actor.streaming().parent.filter(|&parent| identity(parent).is_none()) {
                let message = format!("its parent {parent} is not in its level, so it stands on its own");
                self.report(node, LinkProblem::Warning(message));
            }
            let (actor, fault) = attachments.resolve(actor);
            fault.into_iter().for_each(|fault| self.report(node, fault));
            self.expand(Node { actor, path: node.path.or_broken_by(owner.path.broken_by()) })
        };
        level.nodes.iter().zip(&actors).map(expand).collect()
    }

    fn find_main(&mut self, level: &Level, main: Guid, owner: &Node) -> usize {
        let found = level.nodes.iter().position(|node| node.actor.guid == main);
        if let (None, Some(first)) = (found, level.nodes.first()) {
            let message = format!("its level has no actor {main}, so {} is the main one", first.label());
            self.report(owner, LinkProblem::Warning(message));
        }
        found.unwrap_or(0)
    }

    fn report(&mut self, node: &Node, fault: LinkProblem) {
        let report = (node.path().into(), fault);
        if !self.expansion.faults.contains(&report) {
            self.expansion.faults.push(report);
        }
    }
}

impl Node {
    pub fn path(&self) -> Cow<'_, str> {
        self.path.of(&self.actor)
    }

    pub fn label(&self) -> Cow<'_, str> {
        let stem = |path: &str| Some(path.rsplit('/').next()?.rsplit_once('.')?.0.to_owned());
        self.actor.label.as_deref().map_or_else(|| stem(&self.path()).unwrap_or_default().into(), Cow::Borrowed)
    }
}

/// An actor of a level as one instance has it. `identity` gives the new GUID of each actor of that level.
fn adopt(inner: &Node, owner: &Node, copy_label: &str, at: DAffine3, identity: impl Fn(Guid) -> Option<Guid>) -> Actor {
    let own = inner.actor.streaming();
    let theirs = owner.actor.streaming();
    let mut actor = (*inner.actor).clone();
    let parent = own.parent.and_then(&identity);
    actor.guid = identity(actor.guid).unwrap_or(actor.guid);
    actor.label = Some(format!("{copy_label}/{}", inner.label()).into());
    actor.transform = if parent.is_some() { actor.transform } else { at * actor.transform };
    actor.set_streaming(Streaming {
        grid: theirs.grid.clone().or(own.grid.clone()),
        hlod_layer: own.hlod_layer.clone().or(theirs.hlod_layer.clone()),
        hlod_relevant: own.hlod_relevant && theirs.hlod_relevant,
        spatially_loaded: own.spatially_loaded && theirs.spatially_loaded,
        data_layers: [&own.data_layers[..], &theirs.data_layers].concat(),
        content_bundle: theirs.content_bundle.clone().or(own.content_bundle.clone()),
        references: own.references.iter().map(|&guid| identity(guid).unwrap_or(guid)).collect(),
        parent,
        partition_actor: own.partition_actor,
        bounds: own.bounds.map(|stated| match stated {
            StatedBounds::World(bounds) => StatedBounds::World(bounds.placed(&at)),
            StatedBounds::Local(_) => stated,
        }),
        declared: Declared {
            movable: own.declared.movable || theirs.declared.movable,
            scripted: own.declared.scripted || theirs.declared.scripted,
            replicated: own.declared.replicated || theirs.declared.replicated,
            interactive: own.declared.interactive || theirs.declared.interactive,
            editor_only: own.declared.editor_only || theirs.declared.editor_only,
        },
    });
    actor
}
