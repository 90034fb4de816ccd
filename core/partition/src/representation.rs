//! Decides what stands for an actor once its cell unloads: nothing, instances in a batch, or a share of a proxy.
//!
//! Whether an actor may lose its identity is a matter of what the game does with it, so it is declared, never guessed.

use serde::{Deserialize, Serialize};
use wpd_world::{Actor, Layer, Role};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Representation {
    /// It is in no cell.
    Omitted,
    /// It streams as itself, and no HLOD has it.
    Individual,
    Batch,
    Proxy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    EditorOnly,
    Movable,
    Scripted,
    Replicated,
    Interactive,
    AlwaysLoaded,
    NotHlodRelevant,
    DrawsNothing,
    NoLayer,
    Landscape,
    InstancingLayer,
    ForcedInstancing,
    MergingLayer,
}

/// The first reason that holds.
pub fn represent(actor: &Actor, layer: Option<&Layer>, draws: bool) -> Reason {
    let streaming = actor.streaming();
    let declared = actor.streaming().declared;
    let role = if actor.has_custom_hlod() { Role::CustomHlod } else { Role::Content };
    let drawn = || actor.components.iter().filter(|component| component.role == role);
    let reasons = [
        (declared.editor_only, Reason::EditorOnly),
        (declared.movable, Reason::Movable),
        (declared.scripted, Reason::Scripted),
        (declared.replicated, Reason::Replicated),
        (declared.interactive, Reason::Interactive),
        (!streaming.spatially_loaded, Reason::AlwaysLoaded),
        (!streaming.hlod_relevant, Reason::NotHlodRelevant),
        (!draws || actor.has_only_colliders(), Reason::DrawsNothing),
        (layer.is_none(), Reason::NoLayer),
        (drawn().any(|component| component.asset.is_landscape()), Reason::Landscape),
        (layer.is_some_and(|layer| layer.kind.instances()), Reason::InstancingLayer),
        (drawn().all(|component| component.options().force_instancing), Reason::ForcedInstancing),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason)).unwrap_or(Reason::MergingLayer)
}

impl Reason {
    pub fn representation(self) -> Representation {
        match self {
            Self::EditorOnly => Representation::Omitted,
            Self::InstancingLayer | Self::ForcedInstancing => Representation::Batch,
            Self::Landscape | Self::MergingLayer => Representation::Proxy,
            _ => Representation::Individual,
        }
    }

    pub fn sentence(self) -> &'static str {
        match self {
            Self::EditorOnly => "It is in no cell and no HLOD, since only the editor has it.",
            Self::Movable => "It stays individual, since it can move.",
            Self::Scripted => "It stays individual, since scripts address it.",
            Self::Replicated => "It stays individual, since it is replicated.",
            Self::Interactive => "It stays individual, since players interact with it.",
            Self::AlwaysLoaded => "It stays individual, since it never unloads.",
            Self::NotHlodRelevant => "It stays individual, since `hlod_relevant` is false.",
            Self::DrawsNothing => "It stays individual, since it draws nothing.",
            Self::NoLayer => "It stays individual, since it names no known HLOD layer and the world has no default.",
            Self::Landscape => "It goes into a proxy, as landscape always does.",
            Self::InstancingLayer => "It joins an instance batch, since its layer instances.",
            Self::ForcedInstancing => "It joins an instance batch, since `force_instancing` is true.",
            Self::MergingLayer => "It goes into a proxy, since it is static and its layer merges.",
        }
    }
}
