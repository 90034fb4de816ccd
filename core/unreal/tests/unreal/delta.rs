use wpd_fixtures::unreal::{RELEASES, Value, delta_texture, file_of, material};
use wpd_scene::{Image, TextureSlot};
use wpd_unreal::{FaultKind, Gap};

use crate::shelf::Shelf;

/// Gives the image as it is read, or else what is noted.
fn read(image: &Image, restarts: &[u32]) -> Result<Vec<[u8; 4]>, Vec<FaultKind>> {
    let release = RELEASES[6];
    let nodes = vec![("TextureSample", vec![("Texture", Value::import("/Game/T.T"))])];
    let paint = material(release, "/Game/M.M", Vec::new(), vec![("BaseColor", Value::input(1, "rgb"))], nodes);
    let files =
        [(file_of("/Game/M"), paint), (file_of("/Game/T"), delta_texture(release, "/Game/T.T", image, restarts))];
    let shelf = Shelf::of(files.into());
    let (cube, notes) = shelf.mesh("/Engine/BasicShapes/Cube.Cube", &[Some("/Game/M.M".into())]);
    assert_eq!(notes.iter().any(|note| note.kind == FaultKind::Remark), image.width > 128);
    let notes = notes.into_iter().filter(|note| note.kind != FaultKind::Remark);
    let texture = cube.unwrap()[0].material.textures[TextureSlot::BaseColor as usize];
    let stored = texture.ok_or_else(|| notes.map(|note| note.kind).collect::<Vec<_>>())?;
    Ok(Image::decode(&shelf.library.store.read(stored.image.blob).unwrap()).unwrap().pixels)
}

#[test]
fn differences_are_summed_and_a_layout_that_cannot_be_confirmed_is_a_gap() {
    let linear = |side: u32| Image::from_fn(side, side, |x, y| [(40 + x / 2) as u8, (90 + y / 2) as u8, 60, 255]);
    let shown = |image: &Image| {
        let encode = |byte: u8| wpd_scene::srgb::linear_to_srgb(f32::from(byte) / 255.0);
        Ok(image.pixels.iter().map(|&[r, g, b, a]| [encode(r), encode(g), encode(b), a]).collect())
    };
    for (side, restarts) in [(128, &[][..]), (256, &[]), (256, &[64, 128, 192])] {
        assert!(read(&linear(side), restarts) == shown(&linear(side)), "{side} {restarts:?}");
    }
    for (side, restarts) in [(128, &[64][..]), (256, &[10, 200])] {
        assert_eq!(read(&linear(side), restarts), Err(vec![FaultKind::Gap(Gap::TextureFormat)]));
    }
}
