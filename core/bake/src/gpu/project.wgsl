// A patch's per-texel work, as `texture/project.rs` does it on the CPU. `dispatch.rs` writes the records.

struct Block {
    corner: vec2u,
    tile_size: vec2u,
    first_texel: u32,
    // Three offsets in `records`, around a list of proxy triangles and then one of source triangles.
    proxies: u32,
    sources: u32,
    end: u32,
    right: vec3f,
    gain: f32,
}

@group(0) @binding(0) var<storage> blocks: array<Block>;
@group(0) @binding(1) var<storage> records: array<u32>;
// Mip levels, each a width, a height and its pixels. Offset 0 is no texture.
@group(0) @binding(2) var<storage> pixels: array<u32>;
@group(0) @binding(3) var<storage, read_write> texels: array<vec4u>;

// These are at the start of `records`, so no record has offset 0.
const SAMPLES = 0u; const DECAL_SLACK = 1u; const REACH = 2u; const LIMIT = 3u;
// These come after a proxy's or a source's three corners on screen.
const PROXY_NORMALS = 9u; const SOURCE_TRIANGLE = 9u; const SOURCE_LEVELS = 10u; const SOURCE_ALPHA_LEVEL = 16u;
const SOURCE_COVER = 17u; const TESTED = 1u; const TRANSLUCENT = 2u;
// A triangle is its material, -1 if it is mirrored, then three vertices.
const FLIP = 1u; const VERTEX = 18u; const POSITION = 2u; const NORMAL = 5u; const TANGENT = 8u; const COLOR = 12u;
const UVS = 16u;
// A material is its base colour, these, and six maps.
const PACKED = 4u; const EMISSIVE = 8u; const NORMAL_SCALE = 11u; const CUTOFF = 12u; const UNLIT = 13u;
const OPACITY = 14u; const BLENDS = 15u; const MAPS = 16u;
// A map is its UV transform, then these.
const MAP = 11u; const UV_SET = 6u; const WRAP = 7u; const NEAREST = 9u; const FULL_WIDTH = 10u;
const BASE_COLOR_SLOT = 0u; const METAL_SLOT = 1u; const NORMAL_SLOT = 2u;
const OCCLUSION_SLOT = 3u; const EMISSIVE_SLOT = 4u; const SPECULAR_SLOT = 5u;

struct Surface { base_color: vec3f, normal: vec3f, packed: vec4f, emissive: vec3f }

fn float(at: u32) -> f32 { return bitcast<f32>(records[at]); }
fn float2(at: u32) -> vec2f { return vec2f(float(at), float(at + 1u)); }
fn float3(at: u32) -> vec3f { return vec3f(float2(at), float(at + 2u)); }
fn float4(at: u32) -> vec4f { return vec4f(float2(at), float2(at + 2u)); }
fn corners(at: u32) -> mat3x3f { return mat3x3f(float3(at), float3(at + 3u), float3(at + 6u)); }
fn perp_dot(a: vec2f, b: vec2f) -> f32 { return a.x * b.y - a.y * b.x; }

fn unit_or(vector: vec3f, fallback: vec3f) -> vec3f {
    let largest = max(abs(vector.x), max(abs(vector.y), abs(vector.z)));
    return select(fallback, normalize(vector / largest), largest > 1e-30);
}

// Gives the three corners' weights. Each comes from the opposite edge alone, so neighbours leave no gap between them.
fn weights(screen: mat3x3f, at: vec2f) -> vec3f {
    let a = screen[0].xy - at;
    let b = screen[1].xy - at;
    let c = screen[2].xy - at;
    let areas = vec3f(perp_dot(b, c), perp_dot(c, a), perp_dot(a, b));
    return areas / (areas.x + areas.y + areas.z);
}

fn is_inside(w: vec3f) -> bool { return all(w >= vec3f(-1e-5)); }

fn misses(screen: mat3x3f, low: vec2f, high: vec2f) -> bool {
    return any(min(screen[0].xy, min(screen[1].xy, screen[2].xy)) > high)
        || any(max(screen[0].xy, max(screen[1].xy, screen[2].xy)) < low);
}

fn blend(triangle: u32, field: u32, w: vec3f) -> vec4f {
    let at = triangle + field;
    return float4(at) * w.x + float4(at + VERTEX) * w.y + float4(at + 2u * VERTEX) * w.z;
}

fn map_of(triangle: u32, slot: u32) -> u32 { return records[triangle] + MAPS + slot * MAP; }

fn uv_at(triangle: u32, slot: u32, w: vec3f) -> vec2f {
    let map = map_of(triangle, slot);
    let sets = blend(triangle, UVS, w);
    let uv = select(sets.xy, sets.zw, records[map + UV_SET] == 1u);
    return float2(map) * uv.x + float2(map + 2u) * uv.y + float2(map + 4u);
}

fn wrapped(index: i32, size: i32, wrap: u32) -> u32 {
    // The remainder of a negative number differs between drivers.
    let period = select(u32(size), 2u * u32(size), wrap == 2u);
    let within = select(u32(index) % period, period - 1u - u32(-1 - index) % period, index < 0);
    return select(min(within, 2u * u32(size) - 1u - within), u32(clamp(index, 0, size - 1)), wrap == 1u);
}

fn fetch(level: u32, map: u32, at: vec2i, srgb: bool) -> vec4f {
    let x = wrapped(at.x, i32(pixels[level]), records[map + WRAP]);
    let y = wrapped(at.y, i32(pixels[level + 1u]), records[map + WRAP + 1u]);
    let value = unpack4x8unorm(pixels[level + 2u + y * pixels[level] + x]);
    if !srgb { return value; }
    let light = pow((value.rgb + 0.055) / 1.055, vec3f(2.4));
    return vec4f(select(light, value.rgb / 12.92, value.rgb <= vec3f(0.04045)), value.a);
}

fn sample_level(triangle: u32, slot: u32, level: u32, w: vec3f) -> vec4f {
    if level == 0u { return vec4f(1.0); }
    let map = map_of(triangle, slot);
    let size = vec2f(f32(pixels[level]), f32(pixels[level + 1u]));
    let position = clamp(uv_at(triangle, slot, w) * size - 0.5, vec2f(-1e9), vec2f(1e9));
    let first = vec2i(floor(position));
    let snap = records[map + NEAREST] == 1u && pixels[level] == records[map + FULL_WIDTH];
    let between = select(fract(position), step(vec2f(0.5), fract(position)), snap);
    let srgb = slot == BASE_COLOR_SLOT || slot == EMISSIVE_SLOT;
    let top = mix(fetch(level, map, first, srgb), fetch(level, map, first + vec2i(1, 0), srgb), between.x);
    let bottom = mix(fetch(level, map, first + vec2i(0, 1), srgb), fetch(level, map, first + vec2i(1, 1), srgb), between.x);
    return mix(top, bottom, between.y);
}

fn sample_slot(source: u32, slot: u32, w: vec3f) -> vec4f {
    return sample_level(records[source + SOURCE_TRIANGLE], slot, records[source + SOURCE_LEVELS + slot], w);
}

fn alpha_at(source: u32, w: vec3f) -> f32 {
    let triangle = records[source + SOURCE_TRIANGLE];
    let texel = sample_level(triangle, BASE_COLOR_SLOT, records[source + SOURCE_ALPHA_LEVEL], w);
    return float(records[triangle] + 3u) * blend(triangle, COLOR, w).a * texel.a;
}

fn is_solid(source: u32, w: vec3f) -> bool {
    return alpha_at(source, w) >= float(records[records[source + SOURCE_TRIANGLE]] + CUTOFF);
}

fn coverage_at(source: u32, w: vec3f) -> f32 {
    let material = records[records[source + SOURCE_TRIANGLE]];
    let alpha = alpha_at(source, w);
    let tested = f32(alpha >= float(material + CUTOFF));
    return select(tested, min(alpha, 1.0), records[material + BLENDS] == 1u) * float(material + OPACITY);
}

fn jittered(centre: vec2f) -> vec2f {
    let corner = vec2u(centre);
    let seed = (corner.x * 0x9E3779B1u) ^ (corner.y * 0x85EBCA6Bu);
    let hash = (seed ^ (seed >> 15u)) * 0x2C1B3C6Du;
    return vec2f(corner) + (vec2f(f32(hash >> 24u), f32((hash >> 16u) & 0xFFu)) + 0.5) / 256.0;
}

fn shading_normal(source: u32, w: vec3f) -> vec3f {
    let triangle = records[source + SOURCE_TRIANGLE];
    let normal = unit_or(blend(triangle, NORMAL, w).xyz, vec3f(0.0, 1.0, 0.0));
    if records[source + SOURCE_LEVELS + NORMAL_SLOT] == 0u { return normal; }
    let given = blend(triangle, TANGENT, w);
    var tangent = unit_or(given.xyz, vec3f());
    var bitangent = cross(normal, tangent) * select(1.0, -1.0, given.w < 0.0);
    if float(triangle + TANGENT + 3u) == 0.0 {
        let first = float3(triangle + POSITION + VERTEX) - float3(triangle + POSITION);
        let second = float3(triangle + POSITION + 2u * VERTEX) - float3(triangle + POSITION);
        let start = uv_at(triangle, NORMAL_SLOT, vec3f(1.0, 0.0, 0.0));
        let first_uv = uv_at(triangle, NORMAL_SLOT, vec3f(0.0, 1.0, 0.0)) - start;
        let second_uv = uv_at(triangle, NORMAL_SLOT, vec3f(0.0, 0.0, 1.0)) - start;
        let handedness = select(1.0, -1.0, perp_dot(first_uv, second_uv) < 0.0);
        let along_u = (first * second_uv.y - second * first_uv.y) * handedness;
        let against_v = (first * second_uv.x - second * first_uv.x) * handedness;
        tangent = unit_or(along_u - normal * dot(along_u, normal), vec3f());
        bitangent = unit_or(against_v - normal * dot(against_v, normal), vec3f());
    }
    let bump = sample_slot(source, NORMAL_SLOT, w).xyz * 2.0 - 1.0;
    let scale = float(records[triangle] + NORMAL_SCALE);
    return unit_or((tangent * bump.x + bitangent * bump.y) * scale + normal * bump.z, normal);
}

fn shade(source: u32, at: vec2f) -> Surface {
    let screen = corners(source);
    let w = weights(screen, at);
    let triangle = records[source + SOURCE_TRIANGLE];
    let material = records[triangle];
    let base_color = (float4(material) * blend(triangle, COLOR, w) * sample_slot(source, BASE_COLOR_SLOT, w)).rgb;
    let side = sign(perp_dot(screen[2].xy - screen[0].xy, screen[1].xy - screen[0].xy)) * float(triangle + FLIP);
    let normal = shading_normal(source, w) * side;
    if float(material + UNLIT) != 0.0 { return Surface(vec3f(), normal, vec4f(1.0, 1.0, 0.0, 0.0), base_color); }
    let factors = float4(material + PACKED);
    let occlusion = 1.0 + factors.x * (sample_slot(source, OCCLUSION_SLOT, w).r - 1.0);
    let rest = factors.yzw * vec3f(sample_slot(source, METAL_SLOT, w).gb, sample_slot(source, SPECULAR_SLOT, w).a);
    let emissive = float3(material + EMISSIVE) * sample_slot(source, EMISSIVE_SLOT, w).rgb;
    return Surface(base_color, normal, vec4f(occlusion, rest), emissive);
}

fn to_srgb(color: vec3f) -> vec3f {
    return select(1.055 * pow(max(color, vec3f(1e-6)), vec3f(1.0 / 2.4)) - 0.055, color * 12.92, color <= vec3f(0.0031308));
}

@compute @workgroup_size(8, 8)
fn project(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let block = blocks[group.x];
    let texel = block.corner + local.xy;
    if any(texel >= block.tile_size) { return; }
    let side = records[SAMPLES];
    let count = side * side;
    let low = vec2f(texel * side) + 0.5;
    let high = low + f32(side - 1u);
    var places: array<vec2f, 16>;
    var proxies: array<u32, 16>;
    var proxy_depths: array<f32, 16>;
    // What each sample sees, and from `count` on the most opaque of the translucent sources in front of that.
    var sources: array<u32, 32>;
    var tint_coverages: array<f32, 16>;
    var transmittances: array<f32, 16>;
    var scores: array<f32, 16>;
    for (var i = 0u; i < count; i++) {
        places[i] = low + vec2f(f32(i % side), f32(i / side));
        scores[i] = -float(LIMIT);
        transmittances[i] = 1.0;
    }

    // Within reach the frontmost source wins, as it would for a viewer. Beyond reach, the nearest does.
    for (var entry = block.proxies; entry < block.end; entry++) {
        let record = records[entry];
        let screen = corners(record);
        if misses(screen, low, high) { continue; }
        for (var i = 0u; i < count; i++) {
            let w = weights(screen, places[i]);
            if !is_inside(w) { continue; }
            let depth = (screen * w).z;
            if entry < block.sources {
                proxies[i] = record;
                proxy_depths[i] = depth;
                continue;
            }
            let ahead = depth - proxy_depths[i];
            let score = select(-ahead, ahead, ahead <= float(REACH));
            let cover = records[record + SOURCE_COVER];
            if proxies[i] == 0u { continue; }
            if cover == TRANSLUCENT {
                if score < scores[i] - float(DECAL_SLACK) { continue; }
                let coverage = coverage_at(record, w);
                transmittances[i] *= 1.0 - coverage;
                if coverage > tint_coverages[i] {
                    tint_coverages[i] = coverage;
                    sources[count + i] = record;
                }
            } else if score >= scores[i] && (cover != TESTED || is_solid(record, weights(screen, jittered(places[i])))) {
                scores[i] = score;
                sources[i] = record;
            }
        }
    }

    var sum = Surface();
    var hits = 0.0;
    var inside = 0.0;
    var normal = vec3f();
    for (var i = 0u; i < count; i++) {
        if proxies[i] == 0u { continue; }
        if inside == 0.0 {
            let normals = corners(proxies[i] + PROXY_NORMALS);
            normal = unit_or(normals * weights(corners(proxies[i]), places[i]), normals[0]);
        }
        inside += 1.0;
    }
    for (var i = 0u; i < 2u * count; i++) {
        let source = sources[i];
        if source == 0u { continue; }
        var middle = vec2f();
        var samples = 0.0;
        var share = 0.0;
        for (var other = i; other < 2u * count; other++) {
            if sources[other] == source {
                sources[other] = 0u;
                middle += places[other % count];
                samples += 1.0;
                share += select(1.0 - transmittances[other % count], transmittances[other % count], other < count);
            }
        }
        let seen = shade(source, middle / samples);
        sum.base_color += seen.base_color * share;
        sum.normal += seen.normal * share;
        sum.packed += seen.packed * share;
        sum.emissive += seen.emissive * share;
        hits += share;
    }

    // The normal's last byte says whether the texel is off the proxy (0), bare (1) or painted (2).
    var result = vec4u(0u, u32(inside > 0.0) << 24u, 0u, 0u);
    if hits >= 1e-3 {
        let along = unit_or(block.right - normal * dot(block.right, normal), block.right);
        let bump = vec3f(dot(sum.normal, along), dot(sum.normal, cross(normal, along)), max(dot(sum.normal, normal), 0.0));
        let light = sum.emissive / hits;
        let exponent = clamp(ceil(log2(max(max(light.r, light.g), max(light.b, 1.0))) - 1e-5), 0.0, 40.0);
        result = vec4u(
            pack4x8unorm(vec4f(to_srgb(sum.base_color / hits), hits * block.gain / inside)),
            pack4x8unorm(vec4f(unit_or(bump, vec3f(0.0, 0.0, 1.0)) * 0.5 + 0.501, 2.0 / 255.0)),
            pack4x8unorm(sum.packed / hits),
            pack4x8unorm(vec4f(to_srgb(light / exp2(exponent)), exponent / 255.0)),
        );
    }
    texels[block.first_texel + texel.y * block.tile_size.x + texel.x] = result;
}
