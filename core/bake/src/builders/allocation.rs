//! Picks an LOD for each group of pieces and each block of the assembly, within the cap.

use wpd_base::parallel;

use super::Output;
use super::budget::{self, Candidate};
use super::pieces::PieceCopies;
use super::proxy::ProxyInputs;
use crate::assembly::{Assembly, Block};
use crate::shape::Fill;

/// By the LODs' estimates, this share of the area in view may look wrong before the result is doubtful.
const MAX_TRUSTED_VISUAL_ERROR: f32 = 0.15;

/// The LOD that each group and each block gets. Those that get no triangles are absent.
pub(super) struct Allocation<'a> {
    pub(super) pieces: Vec<(&'a PieceCopies, usize)>,
    pub(super) blocks: Vec<(&'a Block, usize)>,
    /// It is a mean by the area in view, in metres. A block that is not drawn is as wrong as its last, empty LOD.
    pub(super) skin_error: f32,
}

pub(super) fn choose<'a>(
    ProxyInputs { plan, context, .. }: ProxyInputs,
    groups: &'a [PieceCopies],
    assembly: Option<&'a Assembly>,
    output: &mut Output,
) -> Allocation<'a> {
    let (Some(reduction), Some(assembly)) = (plan.reduction, assembly) else {
        let drawn = groups.iter().filter(|group| !group.lod_chain.lods[0].is_empty());
        return Allocation { pieces: drawn.map(|group| (group, 0)).collect(), blocks: Vec::new(), skin_error: 0.0 };
    };
    let (firsts, mut candidates): (Vec<usize>, Vec<Candidate>) =
        groups.iter().map(|group| group.candidate(reduction.error_pixels * plan.pixel)).unzip();
    candidates.extend(assembly.blocks.iter().map(|block| Candidate::new(&block.lod_chain.lods, block.exposure, 1, 8)));
    let cap = reduction.max_triangles.unwrap_or(usize::MAX);
    // Each block that changes its LOD must be baked again, where a piece's other patches are usually at hand.
    let has_skin = assembly.blocks.iter().any(|block| block.fill == Fill::Solid);
    let attempt = |allowance: usize| {
        let choices = budget::share(&candidates, allowance, has_skin);
        let drawn = |(number, (candidate, &chosen)): (usize, (&Candidate, &usize))| match groups.get(number) {
            Some(group) if candidate.visible_eighths < 8 => group.visible_triangles(firsts[number] + chosen, assembly),
            _ => candidate.choices[chosen].triangles * candidate.copies,
        };
        let drawn: usize =
            context.on_pool(|| parallel::map(candidates.iter().zip(&choices).enumerate(), 8, drawn)).iter().sum();
        (choices, drawn)
    };
    // How much of a piece is hidden is only an estimate until its LOD is known, so the allowance is found by trial.
    let step = cap.div_ceil(32).max(1);
    let mut allowance = cap;
    let (mut choices, mut drawn) = attempt(allowance);
    if !has_skin && reduction.max_triangles.is_some() && cap.saturating_sub(drawn) > step {
        allowance += (cap - drawn).min(cap / 4).next_multiple_of(step);
        (choices, drawn) = attempt(allowance);
    }
    while drawn > cap && allowance > 0 {
        allowance = allowance.saturating_sub((drawn - cap).next_multiple_of(step));
        (choices, drawn) = attempt(allowance);
    }

    if drawn > cap && groups.iter().any(|group| group.piece.seams.is_some()) {
        output.warn_of_seams(drawn, cap);
    }
    if choices.iter().any(|&chosen| chosen > 0) {
        output.want_triangles(candidates.iter().map(|candidate| candidate.cost(0)).sum());
    }

    // In square metres: what looks wrong, and what would if nothing were drawn.
    let mut visual_error = 0.0;
    let mut whole = 0.0;
    for (number, (candidate, &chosen)) in candidates.iter().zip(&choices).enumerate() {
        let copies = (candidate.copies * candidate.visible_eighths) as f32 / 8.0;
        visual_error += candidate.choices[chosen].visual_error * copies;
        whole += match number.checked_sub(groups.len()) {
            None => groups[number].seen_area() * copies,
            Some(block) => 0.25 * assembly.blocks[block].exposed_area,
        };
    }
    output.analysis.is_doubtful |= visual_error > MAX_TRUSTED_VISUAL_ERROR * whole;

    let skin_error = skin_error(&assembly.blocks, &choices[groups.len()..]);
    let mut allocation = Allocation { pieces: Vec::new(), blocks: Vec::new(), skin_error };
    for ((group, first), chosen) in groups.iter().zip(firsts).zip(&choices) {
        let lod = &group.lod_chain.lods[first + chosen];
        output.note_error(lod.error * group.scale() / group.detail);
        allocation.pieces.extend((!lod.is_empty()).then_some((group, first + chosen)));
    }
    for (block, &chosen) in assembly.blocks.iter().zip(&choices[groups.len()..]) {
        let lod = &block.lod_chain.lods[chosen];
        output.note_error(lod.error);
        allocation.blocks.extend((!lod.is_empty()).then_some((block, chosen)));
    }
    allocation
}

fn skin_error(blocks: &[Block], choices: &[usize]) -> f32 {
    let mut area = f32::MIN_POSITIVE;
    let mut sum = 0.0;
    for (block, &chosen) in blocks.iter().zip(choices).filter(|(block, _)| block.fill == Fill::Solid) {
        area += block.exposed_area;
        sum += block.exposed_area * block.lod_chain.lods[chosen].error;
    }
    sum / area
}
