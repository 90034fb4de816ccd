// A patch's per-texel work, as `texture/project.rs` and the files that it calls do it on the CPU.
// `dispatch.rs` writes the records.

@group(0) @binding(0) var<storage> records: array<u32>;
// Vertex attributes and mip levels. Offset 0 is none.
@group(0) @binding(1) var<storage> resident: array<u32>;
@group(0) @binding(2) var<storage, read_write> texels: array<vec4u>;

// It is at the start of `records`, so no record has offset 0.
const BLOCKS = 0u;
// A tile is the direction of u, then these. Its proxies, and then its sources, lie just before it.
const GAIN = 3u; const DECAL_SLACK = 4u; const REACH = 5u; const LIMIT = 6u; const SAMPLES = 7u; const TILE_SIZE = 8u;
const FIRST_TEXEL = 10u; const FIRST_PROXY = 11u; const FIRST_SOURCE = 12u;
const BLOCKS_IN_TILE = 64u;
// A proxy or a source is three corners on screen, then these.
const PROXY = 18u; const PROXY_NORMALS = 9u;
const SOURCE = 16u; const INDICES = 9u; const PRIMITIVE = 12u; const COPY = 13u; const LEVELS = 14u; const COVER = 15u;
// The levels are four bits for each slot, and then for the alpha.
const ALPHA_LEVEL = 6u; const TESTED = 1u; const TRANSLUCENT = 2u;
// This level is the pixels that were picked for an alpha test, as in `scene/src/mips/`.
const PICKED_LEVEL = 15u; const PICKED_HALVINGS = 2u;
// A copy is its matrix, then these.
const FOR_NORMALS = 9u; const FLIP = 18u;
// A map is the offsets of its mip levels, then these.
const MAP = 28u; const UV_TRANSFORM = 16u; const UV_SET = 22u; const WRAP = 23u; const NEAREST = 25u; const SIZE = 26u;
// A primitive is six maps, its material's factors, and the offsets of its attributes.
const BASE_COLOR = 168u; const PACKED = 172u; const EMISSIVE = 176u; const NORMAL_SCALE = 179u; const CUTOFF = 180u;
const UNLIT = 181u; const OPACITY = 182u; const BLENDS = 183u;
const POSITIONS = 184u; const NORMALS = 185u; const TANGENTS = 186u; const COLORS = 187u; const UVS = 188u;
const BASE_COLOR_SLOT = 0u; const METAL_SLOT = 1u; const NORMAL_SLOT = 2u;
const OCCLUSION_SLOT = 3u; const EMISSIVE_SLOT = 4u; const SPECULAR_SLOT = 5u;

struct Surface { base_color: vec3f, normal: vec3f, packed: vec4f, emissive: vec3f }

fn uint2(at: u32) -> vec2u { return vec2u(records[at], records[at + 1u]); }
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

fn has(source: u32, values: u32) -> bool { return records[records[source + PRIMITIVE] + values] != 0u; }

// Only the first `width` components of the result mean anything.
fn at_corner(source: u32, values: u32, width: u32, corner: u32) -> vec4f {
    let at = records[records[source + PRIMITIVE] + values] + records[source + INDICES + corner] * width;
    let last = at + width - 1u;
    return bitcast<vec4f>(vec4u(resident[at], resident[at + 1u], resident[min(at + 2u, last)], resident[last]));
}

fn blend(source: u32, values: u32, width: u32, w: vec3f) -> vec4f {
    let first = at_corner(source, values, width, 0u);
    return first + (at_corner(source, values, width, 1u) - first) * w.y + (at_corner(source, values, width, 2u) - first) * w.z;
}

fn edge(source: u32, corner: u32) -> vec3f {
    return (at_corner(source, POSITIONS, 3u, corner) - at_corner(source, POSITIONS, 3u, 0u)).xyz;
}

fn tint(source: u32, w: vec3f) -> vec4f {
    let factor = float4(records[source + PRIMITIVE] + BASE_COLOR);
    if has(source, COLORS) { return factor * blend(source, COLORS, 4u, w); }
    return factor;
}

fn map_of(source: u32, slot: u32) -> u32 { return records[source + PRIMITIVE] + slot * MAP; }

fn uv_at(source: u32, slot: u32, w: vec3f) -> vec2f {
    let map = map_of(source, slot);
    let uv = blend(source, UVS + records[map + UV_SET], 2u, w);
    return float2(map + UV_TRANSFORM) * uv.x + float2(map + UV_TRANSFORM + 2u) * uv.y + float2(map + UV_TRANSFORM + 4u);
}

fn wrapped(index: i32, size: i32, wrap: u32) -> u32 {
    // The remainder of a negative number differs between drivers.
    let period = select(u32(size), 2u * u32(size), wrap == 2u);
    let within = select(u32(index) % period, period - 1u - u32(-1 - index) % period, index < 0);
    return select(min(within, 2u * u32(size) - 1u - within), u32(clamp(index, 0, size - 1)), wrap == 1u);
}

fn fetch(pixels: u32, size: vec2u, map: u32, at: vec2i, srgb: bool) -> vec4f {
    let x = wrapped(at.x, i32(size.x), records[map + WRAP]);
    let y = wrapped(at.y, i32(size.y), records[map + WRAP + 1u]);
    let value = unpack4x8unorm(resident[pixels + y * size.x + x]);
    if !srgb { return value; }
    let light = pow((value.rgb + 0.055) / 1.055, vec3f(2.4));
    return vec4f(select(light, value.rgb / 12.92, value.rgb <= vec3f(0.04045)), value.a);
}

// `which` says which of the source's levels it takes.
fn sample_level(source: u32, slot: u32, which: u32, w: vec3f) -> vec4f {
    let map = map_of(source, slot);
    if records[map + SIZE] == 0u { return vec4f(1.0); }
    let level = extractBits(records[source + LEVELS], 4u * which, 4u);
    let pixels = records[map + level];
    let is_picked = level == PICKED_LEVEL;
    let size = ((uint2(map + SIZE) - 1u) >> vec2u(select(level, PICKED_HALVINGS, is_picked))) + 1u;
    let position = clamp(uv_at(source, slot, w) * vec2f(size) - 0.5, vec2f(-1e9), vec2f(1e9));
    let first = vec2i(floor(position));
    let snap = (records[map + NEAREST] == 1u && level == 0u) || is_picked;
    let between = select(fract(position), step(vec2f(0.5), fract(position)), snap);
    let srgb = slot == BASE_COLOR_SLOT || slot == EMISSIVE_SLOT;
    let top = mix(fetch(pixels, size, map, first, srgb), fetch(pixels, size, map, first + vec2i(1, 0), srgb), between.x);
    let bottom = mix(fetch(pixels, size, map, first + vec2i(0, 1), srgb), fetch(pixels, size, map, first + 1, srgb), between.x);
    return mix(top, bottom, between.y);
}

fn sample_slot(source: u32, slot: u32, w: vec3f) -> vec4f { return sample_level(source, slot, slot, w); }

fn alpha_at(source: u32, w: vec3f) -> f32 {
    return tint(source, w).a * sample_level(source, BASE_COLOR_SLOT, ALPHA_LEVEL, w).a;
}

fn is_solid(source: u32, w: vec3f) -> bool { return alpha_at(source, w) >= float(records[source + PRIMITIVE] + CUTOFF); }

fn coverage_at(source: u32, w: vec3f) -> f32 {
    let material = records[source + PRIMITIVE];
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
    let copy = records[source + COPY];
    var own: vec3f;
    if has(source, NORMALS) { own = blend(source, NORMALS, 3u, w).xyz; } else { own = cross(edge(source, 1u), edge(source, 2u)); }
    let normal = unit_or(corners(copy + FOR_NORMALS) * own, vec3f(0.0, 1.0, 0.0));
    if records[map_of(source, NORMAL_SLOT) + SIZE] == 0u { return normal; }
    var tangent: vec3f;
    var bitangent: vec3f;
    if has(source, TANGENTS) {
        let given = blend(source, TANGENTS, 4u, w);
        tangent = unit_or(corners(copy) * given.xyz, vec3f());
        bitangent = cross(normal, tangent) * select(1.0, -1.0, given.w < 0.0) * float(copy + FLIP);
    } else {
        let first = corners(copy) * edge(source, 1u);
        let second = corners(copy) * edge(source, 2u);
        let start = uv_at(source, NORMAL_SLOT, vec3f(1.0, 0.0, 0.0));
        let first_uv = uv_at(source, NORMAL_SLOT, vec3f(0.0, 1.0, 0.0)) - start;
        let second_uv = uv_at(source, NORMAL_SLOT, vec3f(0.0, 0.0, 1.0)) - start;
        let handedness = select(1.0, -1.0, perp_dot(first_uv, second_uv) < 0.0);
        let along_u = (first * second_uv.y - second * first_uv.y) * handedness;
        let against_v = (first * second_uv.x - second * first_uv.x) * handedness;
        tangent = unit_or(along_u - normal * dot(along_u, normal), vec3f());
        bitangent = unit_or(against_v - normal * dot(against_v, normal), vec3f());
    }
    let bump = sample_slot(source, NORMAL_SLOT, w).xyz * 2.0 - 1.0;
    let scale = float(records[source + PRIMITIVE] + NORMAL_SCALE);
    return unit_or((tangent * bump.x + bitangent * bump.y) * scale + normal * bump.z, normal);
}

fn shade(source: u32, at: vec2f) -> Surface {
    let screen = corners(source);
    let w = weights(screen, at);
    let material = records[source + PRIMITIVE];
    let base_color = (tint(source, w) * sample_slot(source, BASE_COLOR_SLOT, w)).rgb;
    let side = sign(perp_dot(screen[2].xy - screen[0].xy, screen[1].xy - screen[0].xy)) * float(records[source + COPY] + FLIP);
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
    let block = records[records[BLOCKS] + group.x];
    let tile = block / BLOCKS_IN_TILE;
    let tile_size = uint2(tile + TILE_SIZE);
    let across = (tile_size.x + 7u) / 8u;
    let texel = vec2u(block % BLOCKS_IN_TILE % across, block % BLOCKS_IN_TILE / across) * 8u + local.xy;
    if any(texel >= tile_size) { return; }
    let first_source = records[tile + FIRST_SOURCE];
    let side = records[tile + SAMPLES];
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
        scores[i] = -float(tile + LIMIT);
        transmittances[i] = 1.0;
    }

    // Within reach the frontmost source wins, as it would for a viewer. Beyond reach, the nearest does.
    for (var record = records[tile + FIRST_PROXY]; record < tile; record += select(SOURCE, PROXY, record < first_source)) {
        let screen = corners(record);
        if misses(screen, low, high) { continue; }
        for (var i = 0u; i < count; i++) {
            let w = weights(screen, places[i]);
            if !is_inside(w) { continue; }
            let depth = (screen * w).z;
            if record < first_source {
                proxies[i] = record;
                proxy_depths[i] = depth;
                continue;
            }
            let ahead = depth - proxy_depths[i];
            let score = select(-ahead, ahead, ahead <= float(tile + REACH));
            let cover = records[record + COVER];
            if proxies[i] == 0u { continue; }
            if cover == TRANSLUCENT {
                if score < scores[i] - float(tile + DECAL_SLACK) { continue; }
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
        let right = float3(tile);
        let along = unit_or(right - normal * dot(right, normal), right);
        let bump = vec3f(dot(sum.normal, along), dot(sum.normal, cross(normal, along)), max(dot(sum.normal, normal), 0.0));
        let light = sum.emissive / hits;
        let exponent = clamp(ceil(log2(max(max(light.r, light.g), max(light.b, 1.0))) - 1e-5), 0.0, 40.0);
        result = vec4u(
            pack4x8unorm(vec4f(to_srgb(sum.base_color / hits), hits * float(tile + GAIN) / inside)),
            pack4x8unorm(vec4f(unit_or(bump, vec3f(0.0, 0.0, 1.0)) * 0.5 + 0.501, 2.0 / 255.0)),
            pack4x8unorm(sum.packed / hits),
            pack4x8unorm(vec4f(to_srgb(light / exp2(exponent)), exponent / 255.0)),
        );
    }
    texels[records[tile + FIRST_TEXEL] + texel.y * tile_size.x + texel.x] = result;
}
