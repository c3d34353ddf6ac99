// Draws each sprite as a square, over those before it.

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat) colour: vec4f,
}

@vertex
fn corner(@builtin(vertex_index) index: u32, @location(0) shape: vec3f, @location(1) colour: vec4f) -> Corner {
    let side = 2 * vec2f(vec2u(index & 1, index >> 1)) - 1;
    return Corner(vec4f(shape.xy + shape.z * side, 0, 1), colour);
}

@fragment
fn paint(corner: Corner) -> @location(0) vec4f {
    return corner.colour;
}
