// Gives each point its depth, which is negative if it is out of view, and the sprite that draws it.

struct Sprite {
    centre: vec2f,
    radius: f32,
    colour: u32,
}

@group(0) @binding(0) var<storage, read> points: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> depths: array<f32>;
@group(0) @binding(2) var<storage, read_write> sprites: array<Sprite>;
var<immediate> angle: f32;

const DISTANCE = 1.3;
const NEAREST = 0.2;

@compute @workgroup_size(128)
fn project(@builtin(global_invocation_id) id: vec3u) {
    let point = points[id.x];
    let turned = mat2x2f(cos(angle), sin(angle), -sin(angle), cos(angle)) * point.xy;
    let tilted = mat2x2f(0.5, 0.866, -0.866, 0.5) * vec2f(turned.y, -point.z);
    let depth = tilted.y + DISTANCE;
    let centre = 1.6 * vec2f(turned.x, tilted.x) / depth;
    let is_seen = depth > NEAREST && all(abs(centre) < vec2f(1));
    let colour = mix(vec3f(1, 0.8, 0.4), vec3f(0.2, 0.4, 1), point.w) / max(depth * depth, 1);
    depths[id.x] = select(-1, depth, is_seen);
    sprites[id.x] = Sprite(centre, 0.006 / depth, pack4x8unorm(vec4f(colour, 1)));
}
