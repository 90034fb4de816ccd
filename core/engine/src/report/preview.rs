//! A picture of one HLOD beside its sources.

use serde::{Deserialize, Serialize};

use crate::db::HlodId;
use crate::queries::{Outcome, RecipeState, baked, recipe};
use crate::{Engine, EngineError, Result};

#[derive(Debug, Serialize, Deserialize)]
pub struct Preview {
    pub name: String,
    pub label: String,
    /// Metres.
    pub distance: f64,
    /// The mean difference of the displayed colours, from 0 to 1.
    pub difference: f32,
    /// The share of the outlines that both cover.
    pub overlap: f32,
    pub png: Vec<u8>,
}

impl Engine {
    /// The name of the one HLOD that `subject` names, or of the one that takes that actor.
    pub fn name_one(&self, subject: &str) -> Result<String> {
        Ok(self
            .hlods
            .get(self.find_one(subject)?)
            .setup
            .as_ref()
            .map(|setup| setup.name.to_string())
            .unwrap_or_default())
    }

    /// The HLOD must be fresh. Returns the slow part, for any thread to run.
    pub fn preview(&self, subject: &str) -> Result<impl FnOnce() -> Result<Preview> + Send + use<>> {
        let hlod = self.hlods.get(self.find_one(subject)?);
        let (Some(setup), RecipeState::Ready(order), Outcome::Fresh(product)) =
            (&hlod.setup, recipe(&self.db, hlod.input), baked(&self.db, hlod.input))
        else {
            return Err(EngineError::Refused(format!("{subject} is not fresh; see `wpd explain {subject}`")));
        };
        let (name, label, distance) = (setup.name.to_string(), setup.label.clone(), setup.min_visible_distance);
        let (order, artifact, shop) = (order.clone(), product.artifact, self.scheduler.shop());
        Ok(move || {
            let comparison = shop.lend(|workshop| wpd_bake::preview(&order.recipe, artifact, distance, workshop));
            let comparison =
                comparison.map_err(|error| EngineError::Refused(format!("cannot draw {label}: {error}")))?;
            let (difference, overlap, png) = (comparison.difference, comparison.overlap, comparison.sheet.encode_png());
            Ok(Preview { name, label, distance, difference, overlap, png })
        })
    }

    fn find_one(&self, subject: &str) -> Result<HlodId> {
        let of_actors =
            self.actors_matching(subject).into_iter().filter_map(|member| self.chain_of(member).first().copied());
        let mut found: Vec<HlodId> = self.hlods_matching(subject).into_iter().chain(of_actors).collect();
        found.sort();
        found.dedup();
        match found[..] {
            [one] => Ok(one),
            [] => Err(EngineError::Refused(format!("no HLOD, and no actor with an HLOD, matches `{subject}`"))),
            _ => Err(EngineError::Refused(format!(
                "`{subject}` matches {} HLODs; name one from `wpd list`",
                found.len()
            ))),
        }
    }
}
