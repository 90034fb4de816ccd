//! Attached actors follow their parents: in space, and into whichever grid, data layers and bundle the parent has.

use std::collections::HashMap;
use std::sync::Arc;

use wpd_world::{Actor, Declared, Guid, Streaming};

/// Something wrong with how actors relate, as a sentence about one of them.
#[derive(Clone, Debug, PartialEq)]
pub enum LinkProblem {
    Error(String),
    Warning(String),
}

/// Resolves chains of parents, each link once however long they are.
pub struct Attachments<F> {
    find: F,
    resolved: HashMap<Guid, (Arc<Actor>, Option<LinkProblem>)>,
}

impl<F: Fn(Guid) -> Option<Arc<Actor>>> Attachments<F> {
    pub fn new(find: F) -> Self {
        Self { find, resolved: HashMap::new() }
    }

    /// The actor with what it takes from its ancestors. Without a parent to be found, or in a cycle, it stands alone.
    pub fn resolve(&mut self, actor: &Arc<Actor>) -> (Arc<Actor>, Option<LinkProblem>) {
        if actor.streaming().parent.is_none() {
            return (actor.clone(), None);
        }
        let mut chain = Vec::<Arc<Actor>>::new();
        let mut places = HashMap::new();
        let mut next = actor.clone();
        while !self.resolved.contains_key(&next.guid) {
            if let Some(&start) = places.get(&next.guid) {
                self.break_cycle(chain.split_off(start));
                break;
            }
            let wanted = next.streaming().parent;
            let Some(parent) = wanted.and_then(&self.find) else {
                let missing =
                    |guid| LinkProblem::Warning(format!("its parent {guid} is missing, so it stands on its own"));
                self.resolved.insert(next.guid, (next.clone(), wanted.map(missing)));
                break;
            };
            places.insert(next.guid, chain.len());
            chain.push(std::mem::replace(&mut next, parent));
        }
        let mut parent = next.guid;
        for child in chain.iter().rev() {
            self.resolved.insert(child.guid, follow(child, &self.resolved[&parent].0));
            parent = child.guid;
        }
        self.resolved[&actor.guid].clone()
    }

    fn break_cycle(&mut self, mut cycle: Vec<Arc<Actor>>) {
        const MAX_NAMED: usize = 8;
        // From the same actor, whichever was asked about.
        let first = (0..cycle.len()).min_by_key(|&index| cycle[index].guid).unwrap_or(0);
        cycle.rotate_left(first);
        let mut names: Vec<String> = cycle.iter().take(MAX_NAMED).map(|actor| name(actor)).collect();
        names.extend((cycle.len() > MAX_NAMED).then(|| "…".into()).into_iter().chain([name(&cycle[0])]));
        let fault = LinkProblem::Error(format!("the attachments form a cycle: {}", names.join(" → ")));
        self.resolved.extend(cycle.into_iter().map(|actor| (actor.guid, (actor, Some(fault.clone())))));
    }
}

fn name(actor: &Actor) -> String {
    actor.label.as_deref().map_or_else(|| actor.guid.to_string(), String::from)
}

fn follow(child: &Actor, parent: &Actor) -> (Arc<Actor>, Option<LinkProblem>) {
    let own = child.streaming();
    let theirs = parent.streaming();
    let overruled = [
        ("grid", own.grid.is_some() && own.grid != theirs.grid),
        ("data_layers", own.data_layers.iter().any(|layer| !theirs.data_layers.contains(layer))),
        ("content_bundle", own.content_bundle.is_some() && own.content_bundle != theirs.content_bundle),
        ("spatially_loaded", !own.spatially_loaded && theirs.spatially_loaded),
    ];
    let ignored = |(field, _)| format!("its `{field}` is ignored, since it follows its parent {}", name(parent));
    let warning = overruled.into_iter().find(|(_, differs)| *differs).map(ignored).map(LinkProblem::Warning);
    let mut actor = child.clone();
    actor.transform = parent.transform * child.transform;
    actor.set_streaming(Streaming {
        grid: theirs.grid.clone(),
        data_layers: theirs.data_layers.clone(),
        content_bundle: theirs.content_bundle.clone(),
        spatially_loaded: theirs.spatially_loaded,
        declared: Declared {
            movable: own.declared.movable || theirs.declared.movable,
            editor_only: own.declared.editor_only || theirs.declared.editor_only,
            ..own.declared
        },
        ..own.clone()
    });
    (Arc::new(actor), warning)
}
