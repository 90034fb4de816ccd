//! Gives each chart no more texels than its detail is worth.
//!
//! A chart is halved along one axis at a time for as long as the squared error that this adds is less than a fixed
//! price for each texel saved, which is rate-distortion optimisation. A chart of one colour becomes a single value.

use glam::UVec2;

use super::ChartImage;
use super::layout::Frame;
use super::texel::Texel;

/// A GPU picks the mip by the finer axis, and would then blend a much coarser one with the chart's neighbours.
const MAX_STRETCH: u32 = 4;
/// The share of a swatch that a chart is charged, since most are shared.
const SWATCH_TEXELS: f32 = 2.0;

/// A chart at the size that it keeps.
pub(crate) struct Reduced {
    /// It has one texel if the frame is a swatch.
    pub(super) image: ChartImage,
    pub(super) frame: Frame,
    /// What each of its texels covers, in texels of the size that the layer asked for.
    pub(super) texel_area: f32,
}

/// The squared error, in bytes, that is accepted for each texel saved. `tolerance` is a share of the range of a byte.
pub(super) fn price(tolerance: f32) -> f32 {
    (255.0 * tolerance).powi(2)
}

/// `texel_area` is as in [`Reduced`], for the image as it is.
pub(crate) fn reduce(image: ChartImage, frame: Frame, texel_area: f32, tolerance: f32) -> Reduced {
    if tolerance == 0.0 {
        return Reduced { image, frame, texel_area };
    }
    let whole_area = texel_area * frame.size.element_product() as f32;
    let swatch = |texel: Texel| {
        let image = ChartImage { size: UVec2::ONE, texels: vec![texel] };
        Reduced { image, frame: Frame::swatch(whole_area), texel_area: whole_area }
    };
    if let Some(texel) = image.only_texel() {
        return swatch(texel);
    }
    let price = price(tolerance);
    let mut factors = UVec2::ONE;
    let mut halved: Option<ChartImage> = None;
    loop {
        let current = halved.as_ref().unwrap_or(&image);
        let area = texel_area * factors.element_product() as f32;
        let size = frame.reduced(factors).size;
        let texels = frame.reduced(factors).padded_area() as f32;
        let attempt = |axis: usize| {
            let next = factors * (UVec2::ONE + UVec2::AXES[axis]);
            let saved = texels - frame.reduced(next).padded_area() as f32;
            let is_stretched = next[axis] > MAX_STRETCH * next[1 - axis] && size[1 - axis] > 2;
            if size[axis] <= 2 || is_stretched {
                return None;
            }
            let weight = area * visibility(texel_area.sqrt() * factors[axis] as f32);
            let (coarse, loss) = current.halved_within(axis, |loss| loss * weight <= price * saved)?;
            Some((loss * weight / saved.max(1.0), next, coarse))
        };
        let Some((_, next, coarse)) = (0..2).filter_map(attempt).min_by(|a, b| a.0.total_cmp(&b.0)) else {
            if current.has_spread(|spread| spread * area <= price * (texels - SWATCH_TEXELS)) {
                return swatch(image.resampled(UVec2::ONE).texels[0]);
            }
            let image = if factors == UVec2::ONE { image } else { image.resampled(size) };
            let texel_area = whole_area / size.element_product() as f32;
            return Reduced { image, frame: frame.reduced(factors), texel_area };
        };
        factors = next;
        halved = Some(coarse);
    }
}

/// The share of the detail at this size that survives the screen's pixels, which are two texels by default.
fn visibility(texel: f32) -> f32 {
    texel * texel / (texel * texel + 3.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced_size(grey: impl Fn(u32, u32) -> u8) -> UVec2 {
        let size = UVec2::splat(128);
        let texel = |number: u32| {
            let grey = grey(number % size.x, number / size.x);
            Texel { base_color: [grey, grey, grey, 255], normal: [128, 128, 255, 255], ..Texel::default() }
        };
        let image = ChartImage { size, texels: (0..size.element_product()).map(texel).collect() };
        reduce(image, Frame::new(size, 4), 1.0, 0.02).image.size
    }

    #[test]
    fn one_colour_takes_one_texel_a_gradient_a_few_and_a_fine_pattern_all() {
        assert_eq!(reduced_size(|_, _| 90), UVec2::ONE);
        assert!((4..=256).contains(&reduced_size(|x, y| (x + y) as u8).element_product()));
        assert_eq!(reduced_size(|x, y| ((x / 2 + y / 2) % 2 * 200) as u8), UVec2::splat(128));
    }

    #[test]
    fn stripes_are_squeezed_only_along_themselves() {
        assert_eq!(reduced_size(|x, _| (x / 2 % 2 * 200) as u8), UVec2::new(128, 32));
    }

    #[test]
    fn a_small_sign_on_a_plain_wall_still_shows() {
        let size = reduced_size(|x, y| if (60..68).contains(&x) && (60..68).contains(&y) { 255 } else { 40 });
        assert!(size.min_element() >= 32, "{size}");
    }
}
