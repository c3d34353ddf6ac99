// The sum of one value from each invocation. All of them call it, and all get the answer.
#extension GL_KHR_shader_subgroup_arithmetic : require

shared uint workgroup_total;

uint workgroup_sum(uint value) {
    barrier();
    if (gl_LocalInvocationIndex == 0) workgroup_total = 0;
    barrier();
    uint subgroup_total = subgroupAdd(value);
    if (subgroupElect()) atomicAdd(workgroup_total, subgroup_total);
    barrier();
    return workgroup_total;
}
