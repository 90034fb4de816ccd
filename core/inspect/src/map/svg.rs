//! Writes SVG. All text passes through [`escaped`], so that no name can become markup.

use std::fmt::Write;

use glam::DVec2;

pub(super) const INK: &str = "#dfe5ee";
pub(super) const FAINT_INK: &str = "#8b96a6";

pub(super) struct Svg {
    pub(super) text: String,
    pub(super) font_size: f64,
}

pub(super) fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", letter as u32),
        // XML has no way to write these.
        '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        _ => letter.into(),
    };
    text.chars().map(escape).collect()
}

impl Svg {
    pub(super) fn add(&mut self, markup: std::fmt::Arguments) {
        let _ = writeln!(self.text, "{markup}");
    }

    pub(super) fn rect(&mut self, [min, max]: [DVec2; 2], attributes: &str) {
        let DVec2 { x, y } = min;
        let DVec2 { x: width, y: height } = (max - min).max(DVec2::ONE);
        self.add(format_args!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" {attributes}/>"#));
    }

    pub(super) fn line(&mut self, from: DVec2, to: DVec2, attributes: &str) {
        self.add(format_args!(r#"<path d="M{:.1} {:.1}L{:.1} {:.1}" {attributes}/>"#, from.x, from.y, to.x, to.y));
    }

    /// `at` is the start of its baseline.
    pub(super) fn label(&mut self, at: DVec2, color: &str, text: &str) {
        self.add(format_args!(r#"<text x="{:.1}" y="{:.1}" fill="{color}">{}</text>"#, at.x, at.y, escaped(text)));
    }

    /// A generous guess.
    pub(super) fn width_of(&self, text: &str) -> f64 {
        text.chars().count() as f64 * 0.58 * self.font_size
    }
}
