//! A plan, and what came of it, as text.

use wpd_engine::farm::{BuildManifest, Finalized, MissingCause};

use super::problems;
use super::table::{MAX_SHOWN, table, titled};
use crate::console::{counted, grouped};

pub(crate) fn render_plan(manifest: &BuildManifest) -> String {
    let hlods: usize = manifest.workloads.iter().map(|workload| workload.hlods.len()).sum();
    if hlods == 0 {
        return "The shared cache has every HLOD, so there is nothing to bake.\n".into();
    }
    let stage = |stage: usize| {
        let own: Vec<_> = manifest.workloads.iter().filter(|workload| workload.stage == stage).collect();
        let costs = own.iter().map(|it| it.cost);
        let hlods = own.iter().map(|it| it.hlods.len() as u64).sum();
        let [all, longest] = [costs.clone().sum(), costs.fold(0.0, f64::max)].map(|seconds| format!("{seconds:.1}"));
        [stage.to_string(), own.len().to_string(), grouped(hlods), all, longest]
    };
    let titles = ["STAGE", "WORKLOADS", "HLODS", "ALL (core s)", "LONGEST (core s)"];
    let builders = counted(manifest.builders, "builder");
    let summary = format!("{} for {builders}, in {}.\n", counted(hlods, "HLOD"), counted(manifest.stages, "stage"));
    titled(titles, (0..manifest.stages).map(stage), "stages") + &summary
}

pub(crate) fn render_finalized(finalized: &Finalized) -> String {
    let rows = finalized.missing.iter().take(MAX_SHOWN).map(|missing| {
        let cause = match missing.cause {
            MissingCause::Absent => "not in the shared cache",
            MissingCause::Child => "a child is missing",
            MissingCause::Unplanned => "it needed no bake when the plan was made",
            MissingCause::Changed => "the world has changed since the plan",
        };
        let workload = missing.stage.zip(missing.builder);
        let workload = workload.map_or("-".into(), |(stage, builder)| format!("stage {stage}, builder {builder}"));
        ["missing".into(), missing.label.clone(), workload, cause.into()]
    });
    let adopted = counted(finalized.adopted, "HLOD");
    let verdict = match finalized.missing.len() {
        0 => format!("All is there: {adopted} adopted."),
        count if count > MAX_SHOWN => format!("{adopted} adopted, {count} missing; --json names them all."),
        count => format!("{adopted} adopted, {count} missing."),
    };
    table(rows) + &problems::list(&finalized.problems) + &verdict
}
