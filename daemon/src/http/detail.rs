//! Tells a client which clusters to draw and how to pose its landscape, for the files that its stream shows.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use wpd_engine::export::{ArtifactDetail, LiveWorld};
use wpd_streaming::{Action, Source, Streamer, TerrainPose, Ticket, View, stitch};

#[derive(Clone, Default, PartialEq, Serialize)]
pub(super) struct FileDetail {
    /// Each primitive that has a hierarchy has the numbers of its clusters.
    cuts: Vec<Vec<usize>>,
    terrain: Option<TerrainPose>,
}

#[derive(Serialize)]
pub(super) struct DetailChange {
    ticket: Ticket,
    #[serde(flatten)]
    detail: FileDetail,
}

#[derive(Default)]
struct StreamedFile {
    uri: String,
    cell: String,
    is_shown: bool,
    /// It is read when the file first shows.
    artifact: Option<Arc<ArtifactDetail>>,
    /// The client has been told this.
    told: FileDetail,
}

#[derive(Default)]
pub(super) struct StreamedFiles(BTreeMap<Ticket, StreamedFile>);

impl StreamedFiles {
    pub(super) fn follow(&mut self, actions: &[Action]) {
        for action in actions {
            match action {
                Action::Load { ticket, file, cell, .. } => {
                    let file = StreamedFile { uri: file.uri.clone(), cell: cell.clone(), ..StreamedFile::default() };
                    self.0.insert(*ticket, file);
                }
                Action::Show { ticket } | Action::Hide { ticket } => {
                    let is_shown = matches!(action, Action::Show { .. });
                    self.0.entry(*ticket).and_modify(|file| file.is_shown = is_shown);
                }
                Action::Unload { ticket } => self.forget(*ticket),
                Action::WarmUp { .. } | Action::SetInstance { .. } => {}
            }
        }
    }

    pub(super) fn forget(&mut self, ticket: Ticket) {
        self.0.remove(&ticket);
    }

    /// Gives the files whose detail differs from what the client was last told.
    pub(super) fn changes(
        &mut self,
        view: &View,
        streamer: &Streamer,
        sources: &[Source],
        world: &LiveWorld,
    ) -> Vec<DetailChange> {
        let mut shown = Vec::new();
        for (&ticket, file) in self.0.iter_mut().filter(|(_, file)| file.is_shown) {
            file.artifact = file.artifact.take().or_else(|| world.detail(&file.uri));
            if let Some(artifact) = &file.artifact {
                shown.push((ticket, &**artifact, streamer.morph(&file.cell, sources), &mut file.told));
            }
        }
        let terrains = shown.iter().filter_map(|(_, artifact, morph, _)| Some((artifact.terrain.as_ref()?, *morph)));
        let mut poses = stitch(&terrains.collect::<Vec<_>>()).into_iter();
        let mut changes = Vec::new();
        for (ticket, artifact, _, told) in shown {
            let cuts = artifact.hierarchies.iter().map(|hierarchy| hierarchy.cut(view, artifact.origin)).collect();
            let detail = FileDetail { cuts, terrain: if artifact.terrain.is_some() { poses.next() } else { None } };
            if detail != *told {
                told.clone_from(&detail);
                changes.push(DetailChange { ticket, detail });
            }
        }
        changes
    }
}
