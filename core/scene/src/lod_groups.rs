//! Makes one object of the nodes that are its LODs: the node of the finest level draws it, and has the others.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use glam::DAffine3;
use wpd_base::{Bounds, CompactSort, Digest};

use crate::conventions::{Centres, NameParts, marks_lod_group, nearest};
use crate::{Children, Outline, OutlineMesh, ReadError};

/// LOD 1 takes over at so many times the object's size, where it fills a quarter of the screen. Each further one doubles that.
const FIRST_LOD_DISTANCE: f64 = 4.0;

/// Meshes, each with its transforms.
type Parts = Vec<(usize, Vec<DAffine3>)>;
/// The mesh that some parts were joined into, and its bounds, by the digest of those parts.
type Joined = BTreeMap<Digest, (usize, Option<Bounds>)>;

pub(crate) fn gather(outline: &mut Outline, names: &[NameParts], centres: &Centres) -> Result<(), ReadError> {
    let mut children: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    for (number, node) in outline.nodes.iter().enumerate() {
        children.entry(node.parent).or_default().push(number);
    }
    let mut joined = BTreeMap::new();
    // Inner groups come first, so that an outer one takes only their finest levels.
    for (&parent, siblings) in children.iter().rev() {
        let kind = match parent.map(|parent| &outline.nodes[parent]) {
            Some(parent) if marks_lod_group(&parent.extras) => Children::Lods,
            parent => parent.map_or(Children::AsNamed, |parent| parent.children_are),
        };
        if kind == Children::Apart || (kind == Children::AsNamed && siblings.iter().all(|&it| names[it].lod.is_none()))
        {
            continue;
        }
        let drawing = siblings.iter().map(|&node| (node, drawing_nodes(outline, &children, node)));
        let drawing: BTreeMap<usize, Vec<usize>> = drawing.filter(|(_, nodes)| !nodes.is_empty()).collect();
        let objects = match kind {
            Children::Lods => vec![drawing.keys().map(|&node| vec![node]).collect()],
            _ => by_name(drawing.keys().copied().collect(), names, centres),
        };
        for levels in objects.into_iter().filter(|levels: &Vec<Vec<usize>>| levels.len() > 1) {
            let first = levels[0][0];
            let nodes_of = |level: &Vec<usize>| level.iter().flat_map(|node| drawing[node].clone()).collect();
            let mut members: Vec<Vec<usize>> = levels.iter().map(nodes_of).collect();
            // What hangs on the finest mesh alone, such as a door, is an object of its own.
            if members[0][0] == first && members[1..].iter().all(|nodes| nodes.len() == 1) {
                members[0].truncate(1);
            }
            // An artist leaves whichever level visible that was looked at last.
            let is_hidden = members.iter().flatten().all(|&node| outline.nodes[node].is_hidden);
            members[0].iter().for_each(|&node| outline.nodes[node].is_hidden = is_hidden);
            let named = parent.filter(|_| kind == Children::Lods || names[first].object.is_empty()).unwrap_or(first);
            let label = without_lod(outline.name_of(named));
            merge(outline, &members, label, &mut joined)?;
        }
    }
    Ok(())
}

/// `Rock_LOD0.001` becomes `Rock.001`.
fn without_lod(name: &str) -> String {
    let start = name.to_ascii_lowercase().rfind("lod").filter(|_| NameParts::of(name).lod.is_some());
    let Some(start) = start else { return name.into() };
    let after = name[start + 3..].trim_start_matches('_').trim_start_matches(|it: char| it.is_ascii_digit());
    format!("{}{after}", name[..start].trim_end_matches(['_', '-', '.', ' ', '/']))
}

/// Each object has the nodes of its levels, the finest first. A sibling without a number is level 0.
fn by_name(mut siblings: Vec<usize>, names: &[NameParts], centres: &Centres) -> Vec<Vec<Vec<usize>>> {
    let level_of = |node: usize| names[node].lod.unwrap_or(0);
    siblings.compact_sort_by_key(|&node| level_of(node));
    // A level may have many copies of an object, whose names differ in a number or not at all.
    let mut finest: [BTreeMap<String, Vec<usize>>; 2] = Default::default();
    let mut objects: BTreeMap<usize, BTreeMap<u32, Vec<usize>>> = BTreeMap::new();
    for node in siblings {
        let keys = [names[node].with_copy(), names[node].object.clone()];
        let find = |(known, key): (&BTreeMap<String, Vec<usize>>, &String)| {
            let finer = known.get(key)?.iter().copied().take_while(|&other| level_of(other) < level_of(node));
            nearest(node, finer, centres)
        };
        let owner = finest.iter().zip(&keys).find_map(find);
        if owner.is_none() {
            finest.iter_mut().zip(keys).for_each(|(known, key)| known.entry(key).or_default().push(node));
        }
        objects.entry(owner.unwrap_or(node)).or_default().entry(level_of(node)).or_default().push(node);
    }
    objects.into_values().map(|levels| levels.into_values().collect()).collect()
}

/// The node and those beneath it, as far as they draw. What is hidden counts only if all of them are.
fn drawing_nodes(outline: &Outline, children: &BTreeMap<Option<usize>, Vec<usize>>, top: usize) -> Vec<usize> {
    let mut found = Vec::new();
    let mut pending = vec![top];
    while let Some(number) = pending.pop() {
        let node = &outline.nodes[number];
        found.extend((node.draws.is_some() && node.helper.is_none()).then_some(number));
        pending.extend(children.get(&Some(number)).into_iter().flatten().rev());
    }
    if found.iter().any(|&node| !outline.nodes[node].is_hidden) {
        found.retain(|&node| !outline.nodes[node].is_hidden);
    }
    found
}

/// The nodes' meshes in the space of a mesh at `placements`, if each copy of that has them in the same place.
fn relative_parts(outline: &Outline, nodes: &[usize], placements: &[DAffine3]) -> Option<Parts> {
    let part = |&node: &usize| {
        let own = outline.nodes[node].placements();
        let mut relative = placements.iter().zip(&own).map(|(anchor, own)| anchor.inverse() * *own);
        let first = relative.next().filter(|first| first.is_finite())?;
        let is_same = |other: DAffine3| other.abs_diff_eq(first, 1e-4);
        let first = if is_same(DAffine3::IDENTITY) { DAffine3::IDENTITY } else { first };
        let mesh = outline.nodes[node].draws.as_ref()?.0;
        (own.len() == placements.len() && relative.all(is_same)).then(|| (mesh, vec![first]))
    };
    nodes.iter().map(part).collect()
}

fn bounds_of(outline: &Outline, parts: &Parts) -> Option<Bounds> {
    Bounds::around(parts.iter().filter_map(|(mesh, at)| Some(outline.meshes[*mesh].bounds()?.placed(&at[0]))))
}

fn merge(outline: &mut Outline, levels: &[Vec<usize>], label: String, joined: &mut Joined) -> Result<(), ReadError> {
    let anchor = levels[0][0];
    let placements = outline.nodes[anchor].placements();
    let all: Option<Vec<Parts>> = levels.iter().map(|nodes| relative_parts(outline, nodes, &placements)).collect();
    let mut meshes = Vec::new();
    for parts in all.iter().flatten() {
        let key = Digest::of(parts);
        if let Entry::Vacant(entry) = joined.entry(key) {
            let bounds = bounds_of(outline, parts);
            entry.insert((mesh_of(outline, parts)?, bounds));
        }
        meshes.push(joined[&key]);
    }
    let are_together = |finest: &Bounds| {
        let overlaps = |other: Bounds| other.centre().distance(finest.centre()) <= finest.size().length() / 2.0;
        meshes.iter().all(|(_, bounds)| bounds.is_some_and(overlaps))
    };
    // The finest level is right whatever the others are, so it then stands alone.
    let Some(finest) = meshes.first().and_then(|(_, bounds)| *bounds).filter(are_together) else {
        let warning = format!("the lower LODs of `{label}` are left out, since they do not stand where it does");
        outline.warnings.insert(warning);
        levels[1..].iter().flatten().for_each(|&node| outline.nodes[node].draws = None);
        return Ok(());
    };
    let instances = outline.nodes[anchor].draws.take().map(|(_, instances)| instances).unwrap_or_default();
    levels.iter().flatten().for_each(|&node| outline.nodes[node].draws = None);
    let distances = std::iter::successors(Some(FIRST_LOD_DISTANCE * finest.size().length()), |last| Some(2.0 * last));
    let node = &mut outline.nodes[anchor];
    node.draws = Some((meshes[0].0, instances));
    node.lods = distances.zip(meshes[1..].iter().map(|(mesh, _)| *mesh)).collect();
    node.label = Some(label).filter(|label| !label.is_empty());
    Ok(())
}

fn mesh_of(outline: &mut Outline, parts: &Parts) -> Result<usize, ReadError> {
    if let [(mesh, at)] = &parts[..]
        && at[..] == [DAffine3::IDENTITY]
    {
        return Ok(*mesh);
    }
    let mesh = OutlineMesh { name: outline.meshes[parts[0].0].name.clone(), ..outline.join(parts)? };
    outline.meshes.push(mesh);
    Ok(outline.meshes.len() - 1)
}
