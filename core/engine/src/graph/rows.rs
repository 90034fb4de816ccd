//! What the index keeps of results and of HLODs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_bake::{Analysis, BakeReport, ClusterCounts, Measurement};
use wpd_base::{Blob, Digest};
use wpd_cache::{Index, Table};

use crate::builder::Needs;
use crate::error::Result;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BakeResult {
    pub(crate) artifact: Blob,
    pub(crate) sources: Blob,
    /// Its artifact has less detail than its sources.
    pub(crate) simplified: bool,
    pub(crate) needs: Needs,
    /// The digest of its recipe without the sources.
    pub(crate) settings: Digest,
    pub(crate) report: BakeReport,
    pub(crate) seconds: f32,
}

/// A result, after the digest of its recipe.
pub(super) type RecipeResult = (Digest, Arc<BakeResult>);

/// What a recipe baked into.
#[derive(Serialize, Deserialize)]
pub(crate) struct ResultRow {
    pub(crate) result: Arc<BakeResult>,
    pub(crate) references: Vec<Blob>,
    /// None for a result of the first release.
    pub(crate) analysis: Option<Analysis>,
    pub(crate) measurement: Option<Measurement>,
    #[serde(deserialize_with = "wpd_base::appended")]
    pub(crate) clusters: Option<ClusterCounts>,
}

/// The recipe that an HLOD last took.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HlodRow {
    pub(crate) label: String,
    pub(crate) level: u32,
    pub(crate) recipe: Digest,
    pub(super) waiver: Option<Digest>,
}

impl ResultRow {
    pub(crate) fn get(recipe: Digest, index: &Index) -> Result<Option<Self>> {
        Ok(index.get(Table::Results, &recipe.to_string())?)
    }

    pub(super) fn put(&self, recipe: Digest, index: &Index) -> Result<()> {
        Ok(index.put(Table::Results, &recipe.to_string(), self)?)
    }

    pub(crate) fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.references.iter().copied().chain([self.result.artifact, self.result.sources])
    }
}
