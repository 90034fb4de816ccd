//! One grid's square on the map, seen from above: x runs right, and z down.

use std::collections::BTreeMap;

use glam::{DVec2, DVec3, Vec3Swizzles};
use wpd_streaming::{Bounds, CellStatus, Source};

use super::svg::{INK, Svg, escaped};

const SOURCE_COLORS: [&str; 4] = ["#ffffff", "#ff9ecb", "#9ee7ff", "#c4ff9e"];

pub(super) struct Panel {
    /// It is in pixels.
    pub(super) side: f64,
    /// These two are metres.
    pub(super) centre: DVec2,
    pub(super) span: f64,
}

fn ground(point: [f64; 3]) -> DVec2 {
    DVec3::from(point).xz()
}

impl Panel {
    fn pixel(&self, point: DVec2) -> DVec2 {
        ((point - self.centre) / self.span + 0.5) * self.side
    }

    /// Cut to just beyond the panel.
    fn corners(&self, bounds: &Bounds) -> [DVec2; 2] {
        [bounds.min, bounds.max]
            .map(|end| self.pixel(ground(end)).clamp(DVec2::splat(-4.0), DVec2::splat(self.side + 4.0)))
    }

    pub(super) fn shows(&self, status: &CellStatus) -> bool {
        let is_inside = |[min, max]: [DVec2; 2]| max.min_element() >= 0.0 && min.max_element() <= self.side;
        status.cell.square.iter().chain([&status.cell.bounds]).any(|bounds| is_inside(self.corners(bounds)))
    }

    /// Each cell comes with its legend's entry. Cells that share a square, by data layer or by height, get a stripe of it each.
    pub(super) fn draw_cells(&self, svg: &mut Svg, cells: &[(CellStatus, &(String, &str))]) {
        let mut squares: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry @ (CellStatus { cell, .. }, _) in cells {
            let corner = cell.square.map(|square| ground(square.min).to_array().map(f64::to_bits));
            squares.entry((corner.is_some(), std::cmp::Reverse(cell.level), corner)).or_default().push(entry);
        }
        for sharing in squares.values() {
            for (stripe, (CellStatus { cell, .. }, (meaning, color))) in sharing.iter().enumerate() {
                let name = escaped(&cell.name);
                svg.add(format_args!(r#"<g data-cell="{name}"><title>{name}: {}</title>"#, escaped(meaning)));
                if let Some([min, max]) = cell.square.map(|square| self.corners(&square)) {
                    let edge = |stripe: usize| min.y + (max.y - min.y) * stripe as f64 / sharing.len() as f64;
                    let dashes = if cell.level > 0 { r#"stroke-dasharray="4 3""# } else { "" };
                    let paint =
                        format!(r#"fill="{color}" fill-opacity=".16" stroke="{color}" stroke-opacity=".55" {dashes}"#);
                    svg.rect([min.with_y(edge(stripe)), max.with_y(edge(stripe + 1))], &paint);
                }
                // Within a shared square the stripes must stay in sight.
                let opacity = if sharing.len() > 1 || cell.level > 0 || cell.square.is_none() { 0.14 } else { 0.5 };
                let [min, max] = self.corners(&cell.bounds);
                let paint = format!(r#"fill="{color}" fill-opacity="{opacity}" stroke="{color}" stroke-width=".6""#);
                svg.rect([min + 1.0, max - 1.0], &paint);
                svg.add(format_args!("</g>"));
            }
        }
    }

    pub(super) fn draw_axes(&self, svg: &mut Svg) {
        let origin = self.pixel(DVec2::ZERO).clamp(DVec2::NEG_ONE, DVec2::splat(self.side + 1.0));
        svg.line(origin.with_x(0.0), origin.with_x(self.side), r##"stroke="#eb5757" stroke-opacity=".5""##);
        svg.line(origin.with_y(0.0), origin.with_y(self.side), r##"stroke="#4f8ff7" stroke-opacity=".5""##);
    }

    pub(super) fn draw_sources(&self, svg: &mut Svg, sources: &[Source], range: f64) {
        for (source, color) in sources.iter().zip(SOURCE_COLORS.into_iter().cycle()) {
            let at = self.pixel(ground(source.position));
            let ahead = ground(source.direction).normalize_or(DVec2::X);
            let paint = format!(r#"fill="none" stroke="{color}" stroke-width="1.5""#);
            for shape in source.shapes.iter().filter(|_| range.is_finite()) {
                let radius = (range * shape.range_scale / self.span * self.side).min(1e6);
                if shape.degrees >= 360.0 {
                    svg.add(format_args!(r#"<circle cx="{:.1}" cy="{:.1}" r="{radius:.1}" {paint}/>"#, at.x, at.y));
                    continue;
                }
                let [from, to] = [-0.5, 0.5]
                    .map(|side| at + DVec2::from_angle(side * shape.degrees.to_radians()).rotate(ahead) * radius);
                let arc =
                    format!("A{radius:.1} {radius:.1} 0 {} 1 {:.1} {:.1}", u8::from(shape.degrees > 180.0), to.x, to.y);
                let spoke = format!("M{:.1} {:.1}L{:.1} {:.1}", at.x, at.y, from.x, from.y);
                svg.add(format_args!(r#"<path d="{spoke}{arc}Z" {paint}/>"#));
            }
            svg.line(at, at + ahead * 1.2 * svg.font_size, &paint);
            svg.add(format_args!(r#"<circle cx="{:.1}" cy="{:.1}" r="3" fill="{color}"/>"#, at.x, at.y));
        }
    }

    /// Each panel has its own, so sizes cannot be compared between them by eye.
    pub(super) fn draw_scale(&self, svg: &mut Svg) {
        let power = 10f64.powf((self.span / 4.0).log10().floor());
        let metres =
            [5.0, 2.0].into_iter().map(|digit| digit * power).find(|&it| it <= self.span / 4.0).unwrap_or(power);
        let text = super::length(metres);
        let start = DVec2::new(8.0, self.side - 6.0 - svg.font_size / 2.0);
        let end = start + DVec2::X * metres / self.span * self.side;
        let margin = DVec2::new(4.0, svg.font_size * 0.7);
        let plate = [start - margin, end + margin + DVec2::X * (svg.width_of(&text) + 8.0)];
        svg.rect(plate, r##"fill="#12161c" fill-opacity=".8" rx="3""##);
        svg.line(start, end, &format!(r#"stroke="{INK}" stroke-width="2""#));
        svg.label(end + DVec2::new(5.0, svg.font_size * 0.35), INK, &text);
    }
}
