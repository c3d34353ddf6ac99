#version 450
// Each workgroup stores its number, and the last to finish adds them all up.
#include <gridsync/last_workgroup.glsl>
layout(binding = 0) buffer Parts { uint parts[]; };
layout(binding = 1) buffer Total { uint total; };

void main() {
    parts[gl_WorkGroupID.x] = gl_WorkGroupID.x;
    if (!gs_last_workgroup()) return;
    for (uint part = 0; part < gl_NumWorkGroups.x; part++) total += parts[part];
}
