//! Decodes the index's rows of actor files. Most differ from some other only in how they start, and the rest is decoded once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use wpd_world::{Actor, ActorContent, ActorIdentity};

use super::content_pool::ContentPool;
use super::stamp::Stamp;
use super::world_source::ActorFile;

/// An [`ActorFile`] up to its actor's content, which is how it is stored.
#[derive(Deserialize)]
struct RowStart {
    stamp: Option<Stamp>,
    reader_version: u8,
    actor: Option<ActorIdentity>,
}

/// It has the content of ordinary rows, by all that follows their start.
#[derive(Default)]
pub(super) struct ActorRows(FxHashMap<Box<[u8]>, Arc<ActorContent>>);

impl ActorRows {
    pub(super) fn decode(&mut self, row: &[u8], contents: &mut ContentPool) -> Option<ActorFile> {
        let (RowStart { stamp, reader_version, actor }, rest) = wpd_base::decode_start(row)?;
        if let Some((guid, label, transform)) = actor
            && let Some(content) = self.0.get(rest).cloned()
        {
            let actor = Some(Arc::new(Actor { guid, label, transform, content }));
            return Some(ActorFile { stamp, reader_version, actor, ..ActorFile::default() });
        }
        let mut file: ActorFile = wpd_base::decode(row)?;
        if contents.share(&mut file) && file.is_ordinary() {
            self.0.insert(rest.into(), file.actor.as_ref()?.content.clone());
        }
        Some(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_decodes_to_what_was_stored_whichever_came_before_it() {
        let mut rows = ActorRows::default();
        let mut contents = ContentPool::default();
        let mut rng = fastrand::Rng::with_seed(1);
        for number in 0..200 {
            let written = serde_json::json!({
                "guid": format!("{number:032X}"),
                "label": "a".repeat(rng.usize(..40)),
                "transform": { "translation": [number, 0, 0] },
                "hlod_relevant": rng.bool(),
                "components": [{ "type": "static_mesh", "mesh": format!("{}.glb", rng.char('a'..='c')) }],
            });
            let actor = Arc::new(wpd_world::read_actor(written.to_string().as_bytes()).unwrap().0);
            let actor = (rng.u8(..8) > 0).then_some(actor);
            let file = ActorFile { actor, reader_version: rng.u8(..), is_broken: rng.bool(), ..ActorFile::default() };
            assert!(rows.decode(&wpd_base::encode(&file), &mut contents) == Some(file));
        }
        assert_eq!(rows.0.len(), 2 * 3);
    }
}
