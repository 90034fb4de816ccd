//! What setup makes of the HLODs that the cache knows. Nothing is baked or changed.

use serde::{Deserialize, Serialize};

use super::listings::in_order;
use super::{Plan, State};
use crate::{Change, Engine, Result};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SetupPlan {
    pub created: Vec<Plan>,
    pub reused: Vec<Plan>,
    pub dirtied: Vec<Plan>,
    pub deleted: Vec<Plan>,
}

impl Engine {
    pub fn setup_plan(&self) -> Result<SetupPlan> {
        let mut plan = SetupPlan::default();
        for (id, setup) in in_order(self.hlods.live().map(|(id, _, setup)| (id, &**setup))) {
            let hlod = self.hlods.get(id);
            let (list, reason) = match hlod.state {
                _ if hlod.input.slot(&self.db).result.is_none() => (&mut plan.created, "it has no artifact".into()),
                State::Fresh if hlod.is_kept => (&mut plan.reused, "its rebuild policy keeps it".into()),
                State::Fresh => (&mut plan.reused, "nothing has changed".into()),
                State::Blocked => (&mut plan.reused, "a broken file blocks it".into()),
                _ => (&mut plan.dirtied, Change::summary(&self.reasons(id, setup)?.changes)),
            };
            list.push(Plan { name: setup.name.to_string(), label: setup.label.clone(), reason });
        }
        let left_over = self.hlods.left_over.iter();
        plan.deleted.extend(left_over.map(|(name, taken)| Plan {
            name: name.to_string(),
            label: taken.label.clone(),
            reason: "it has no sources".into(),
        }));
        Ok(plan)
    }
}
