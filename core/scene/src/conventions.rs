//! What the names of a model's nodes mean to game engines: that a mesh only collides, or is a lower LOD of another.

use glam::DVec3;
use rustc_hash::FxHashMap;

use crate::{CollisionHelper, Outline, ReadError, lod_groups};

const CONVEX_PREFIXES: [&str; 4] = ["ucx_", "ubx_", "usp_", "ucp_"];
/// Each has whether it is convex. USD allows no hyphen in a name, so exporters write an underscore.
const SUFFIXES: [(&str, bool); 4] =
    [("-convcolonly", true), ("_convcolonly", true), ("-colonly", false), ("_colonly", false)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conventions {
    Heed,
    /// Every mesh that is not hidden is drawn.
    Ignore,
}

impl Conventions {
    pub fn heeded_if(setting: bool) -> Self {
        if setting { Self::Heed } else { Self::Ignore }
    }
}

/// A node's name in lower case, taken apart.
pub(crate) struct NameParts {
    /// It lacks the path or the namespace before it, and all that the other fields have.
    pub(crate) object: String,
    /// An editor adds such a number to a duplicate, as in `Hut.001`.
    pub(crate) copy: String,
    pub(crate) lod: Option<u32>,
    /// Only a collision helper has it.
    is_convex: Option<bool>,
}

fn without_digits(text: &str) -> &str {
    text.trim_end_matches(|it: char| it.is_ascii_digit())
}

impl NameParts {
    pub(crate) fn of(name: &str) -> Self {
        let leaf = name.rsplit(['/', ':', '|']).next().unwrap_or(name).trim().to_ascii_lowercase();
        // An OBJ file lists a mesh's groups after its own name.
        let mut words = leaf.split_whitespace().map(Self::of_word);
        words.find(|word| word.has_meaning() && !word.object.is_empty()).unwrap_or_else(|| Self::of_word(&leaf))
    }

    fn has_meaning(&self) -> bool {
        self.is_convex.is_some() || self.lod.is_some()
    }

    /// It is the same for `Rock.001`, `Rock_001` and `Rock_LOD1_001`.
    pub(crate) fn with_copy(&self) -> String {
        if self.copy.is_empty() { self.object.clone() } else { format!("{}_{}", self.object, self.copy) }
    }

    fn of_word(leaf: &str) -> Self {
        let whole = Self::of_original(leaf);
        let stem = without_digits(leaf);
        let is_numbered = leaf.len() == stem.len() + 3;
        let copy = |original| Self { copy: leaf[stem.len()..].into(), ..Self::of_original(original) };
        match (stem.strip_suffix('.'), stem.strip_suffix('_').map(copy)) {
            (Some(original), _) if is_numbered => copy(original),
            // A USD exporter turns the dot into an underscore, which otherwise is part of the name.
            (_, Some(parts)) if is_numbered && parts.has_meaning() => parts,
            _ => whole,
        }
    }

    fn of_original(name: &str) -> Self {
        let by_prefix = CONVEX_PREFIXES.iter().find_map(|prefix| Some((name.strip_prefix(prefix)?, true)));
        let by_suffix = SUFFIXES.iter().find_map(|&(suffix, is_convex)| Some((name.strip_suffix(suffix)?, is_convex)));
        let helper = by_prefix.or(by_suffix);
        let name = helper.map_or(name, |(object, _)| object);
        let stem = without_digits(name);
        let before_lod = stem.strip_suffix('_').unwrap_or(stem).strip_suffix("lod");
        let object =
            before_lod.and_then(|rest| rest.strip_suffix(['_', '-', '.', ' ']).or(rest.is_empty().then_some("")));
        let lod = object.and_then(|_| name[stem.len()..].parse().ok());
        let object = object.filter(|_| lod.is_some()).unwrap_or(name).into();
        Self { object, copy: String::new(), lod, is_convex: helper.map(|(_, is_convex)| is_convex) }
    }
}

pub fn is_collision_helper(name: &str) -> bool {
    NameParts::of(name).is_convex.is_some()
}

/// Whether it is a collision helper's name or an LOD's.
pub fn has_meaning(name: &str) -> bool {
    NameParts::of(name).has_meaning()
}

/// Blender's exporters pass this custom property on, and Unreal heeds it.
pub(crate) fn marks_lod_group(extras: &serde_json::Value) -> bool {
    extras["fbx_type"] == "LodGroup" || extras["blender:fbx_type"] == "LodGroup"
}

/// It is as [`Outline::centres`] gives them.
pub(crate) type Centres = [Option<DVec3>];

/// The candidate whose centre is nearest to the node's.
pub(crate) fn nearest(node: usize, candidates: impl Iterator<Item = usize>, centres: &Centres) -> Option<usize> {
    let distance = |other: &usize| centres[node].zip(centres[*other]).map_or(f64::MAX, |(a, b)| a.distance_squared(b));
    candidates.min_by(|a, b| distance(a).total_cmp(&distance(b)))
}

impl Outline {
    /// Afterwards no node draws what is hidden, or is a lower LOD.
    pub fn apply(&mut self, conventions: Conventions) -> Result<(), ReadError> {
        if conventions == Conventions::Heed {
            let names: Vec<NameParts> = (0..self.nodes.len()).map(|node| NameParts::of(self.name_of(node))).collect();
            self.mark_helpers(&names);
            let centres = self.centres();
            lod_groups::gather(self, &names, &centres)?;
            self.find_owners(&names, &centres);
        }
        self.nodes.iter_mut().filter(|node| node.is_hidden && node.helper.is_none()).for_each(|node| node.draws = None);
        let mut with_meshes = self.nodes.iter().filter(|node| node.draws.is_some()).peekable();
        if with_meshes.peek().is_some() && with_meshes.all(|node| node.helper.is_some()) {
            self.warnings.insert("it draws nothing, since all its meshes are named as collision helpers".into());
        }
        Ok(())
    }

    /// A node without a name goes by its mesh's.
    pub(crate) fn name_of(&self, node: usize) -> &str {
        let node = &self.nodes[node];
        node.draws.as_ref().filter(|_| node.name.is_empty()).map_or(&node.name, |(mesh, _)| &self.meshes[*mesh].name)
    }

    /// A group that has a helper's name makes helpers of the meshes in it.
    fn mark_helpers(&mut self, names: &[NameParts]) {
        let mut passed_on: Vec<Option<bool>> = Vec::new();
        let mut shapes = FxHashMap::default();
        for (node, name) in self.nodes.iter_mut().zip(names) {
            let is_convex = name.is_convex.or(node.parent.and_then(|parent| passed_on[parent]));
            passed_on.push(is_convex.filter(|_| node.draws.is_none()));
            let (Some(is_convex), Some((mesh, _))) = (is_convex, &mut node.draws) else { continue };
            node.helper = Some(CollisionHelper { is_convex, owner: None });
            let shape = *shapes.entry(*mesh).or_insert(self.meshes.len());
            if shape == self.meshes.len() {
                self.meshes.push(self.meshes[*mesh].bare_shape());
            }
            *mesh = shape;
        }
    }

    /// The owner is the sibling that the helper is named after, or else its parent, or else the nearest namesake.
    fn find_owners(&mut self, names: &[NameParts], centres: &Centres) {
        // The mesh of an object may lie some levels beneath the node that has its name.
        let mut first_drawn: Vec<Option<usize>> = vec![None; self.nodes.len()];
        for (number, node) in self.nodes.iter().enumerate().rev() {
            if node.draws.is_some() && node.helper.is_none() && !node.is_hidden {
                first_drawn[number] = Some(number);
            }
            if let Some(parent) = node.parent {
                first_drawn[parent] = first_drawn[number].or(first_drawn[parent]);
            }
        }
        let mut namesakes: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for (number, name) in names.iter().enumerate().filter(|(number, _)| first_drawn[*number].is_some()) {
            namesakes.entry(name.with_copy()).or_default().push(number);
        }
        for number in 0..self.nodes.len() {
            let Some(helper) = self.nodes[number].helper else { continue };
            let mut ancestors = std::iter::successors(Some(number), |&node| self.nodes[node].parent);
            let named = ancestors.find(|&node| names[node].is_convex.is_some()).unwrap_or(number);
            let name = &names[named];
            // Several helpers of one mesh are numbered, as in `UCX_Hut_01` and `UCX_Hut_LOD0_01`.
            let unnumbered = NameParts::of_original(without_digits(&name.object).trim_end_matches('_'));
            let unnumbered = NameParts { copy: name.copy.clone(), ..unnumbered };
            let keys = [name.with_copy(), unnumbered.with_copy(), name.object.clone(), unnumbered.object];
            let parent = self.nodes[named].parent;
            let find = |only_siblings: bool| {
                let is_allowed = |&node: &usize| !only_siblings || self.nodes[node].parent == parent;
                keys.iter()
                    .find_map(|key| nearest(number, namesakes.get(key)?.iter().copied().filter(is_allowed), centres))
            };
            let drawn_parent = parent.filter(|&parent| first_drawn[parent] == Some(parent));
            let Some(object) = find(true).or(drawn_parent).or_else(|| find(false)) else { continue };
            self.nodes[object].has_helpers = true;
            self.nodes[number].helper = Some(CollisionHelper { owner: first_drawn[object], ..helper });
        }
        // The helpers of a group are for all the meshes in it.
        for number in 0..self.nodes.len() {
            let parent = self.nodes[number].parent.map(|parent| &self.nodes[parent]);
            self.nodes[number].has_helpers |= parent.is_some_and(|parent| parent.has_helpers && parent.draws.is_none());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_taken_apart_as_editors_write_them() {
        for (name, object, copy, lod, is_convex) in [
            ("UCX_Hut_00", "hut_00", "", None, Some(true)),
            ("props:UBX_Hut.001", "hut", "001", None, Some(true)),
            ("Hut-colonly", "hut", "", None, Some(false)),
            ("Hut-convcolonly.002", "hut", "002", None, Some(true)),
            ("World/Hut_colonly_002", "hut", "002", None, Some(false)),
            ("Rock_LOD0", "rock", "", Some(0), None),
            ("Rock_lod12.003", "rock", "003", Some(12), None),
            ("Rock_LOD1_003", "rock", "003", Some(1), None),
            ("LOD_2", "", "", Some(2), None),
            ("UCX_Rock_LOD0", "rock", "", Some(0), Some(true)),
            ("Rock_001", "rock_001", "", None, None),
            ("Clod2", "clod2", "", None, None),
            ("Rock_LOD", "rock_lod", "", None, None),
            ("Cusp_Stone", "cusp_stone", "", None, None),
            ("Hütte-col", "hütte-col", "", None, None),
        ] {
            let parts = NameParts::of(name);
            assert_eq!(
                (&*parts.object, &*parts.copy, parts.lod, parts.is_convex),
                (object, copy, lod, is_convex),
                "{name}"
            );
        }
    }
}
