// Hands data to a running workgroup: one of another kernel, or one of this kernel with a later ticket.
//
//   GS_PRODUCER_FLAG(1, float, box)    declares binding 1, which takes a Flag<f32> or its producer half:
//   box.items[]                        the payload
//   void box_set(uint flag)            counts a flag up by one, after all that the workgroup has written
//   bool box_wait(uint flag, uint n)   waits until it has been set n times, and sees what came before
//
//   GS_CONSUMER_FLAG(1, float, box)    takes the consumer half, and can only wait and read
//
// Every invocation of the workgroup makes each call. False, the same across it, means return now.
#ifndef GS_FLAG_GLSL
#define GS_FLAG_GLSL

#include <gridsync/fence.glsl>
#include <gridsync/wait.glsl>

shared bool gs_flag_was_set;

// The consumer never writes its payload, so the loader would not make it coherent.
#define GS_DECLARE_FLAGS(BINDING, T, name)                                                                  \
    layout(binding = BINDING, std430) devicecoherent buffer GsPayload_##name { T items[]; } name;           \
    layout(set = GS_FLAG_SET, binding = BINDING, std430) buffer GsFlags_##name { uint gs_flags_##name[]; }; \
                                                                                                            \
    bool gs_has_flag_##name(uint gs_flag) {                                                                 \
        bool gs_exists = gs_flag < uint(gs_flags_##name.length() - GS_FLAGS_FIRST);                         \
        if (!gs_exists) gs_fault(GS_FAULT_MISUSE, GS_MISUSE_NO_SUCH_FLAG, 0u);                              \
        return gs_exists;                                                                                   \
    }

// The budget starts again whenever any of the flags is set, since a long chain of waits is no fault.
#define GS_DEFINE_WAIT(name)                                                                    \
    bool gs_poll_##name(uint gs_flag, uint gs_times) {                                          \
        uint gs_polls = 0u, gs_news = 0u;                                                       \
        for (;;) {                                                                              \
            uint gs_seen = atomicLoad(gs_flags_##name[GS_FLAGS_FIRST + gs_flag], GS_RELAXED);   \
            if (gs_seen >= gs_times) break;                                                     \
            if (!gs_is_check_due(gs_polls)) continue;                                           \
            uint gs_latest = atomicLoad(gs_flags_##name[GS_FLAGS_NEWS], GS_RELAXED);            \
            if (gs_latest != gs_news) gs_polls = GS_POLLS_BETWEEN_CHECKS;                       \
            gs_news = gs_latest;                                                                \
            if (!gs_may_go_on(gs_polls, GS_WAIT_FLAG, GS_WORKGROUP_NUMBER)) return false;       \
        }                                                                                       \
        gs_acquire();                                                                           \
        return true;                                                                            \
    }                                                                                           \
                                                                                                \
    bool name##_wait(uint gs_flag, uint gs_times) {                                             \
        barrier();                                                                              \
        if (gl_LocalInvocationIndex == 0u) {                                                    \
            gs_flag_was_set = gs_has_flag_##name(gs_flag) && gs_poll_##name(gs_flag, gs_times); \
        }                                                                                       \
        gs_workgroup_sync();                                                                    \
        return gs_flag_was_set;                                                                 \
    }

#define GS_DEFINE_SET(name)                                                        \
    void name##_set(uint gs_flag) {                                                \
        gs_workgroup_sync();                                                       \
        if (gl_LocalInvocationIndex != 0u || !gs_has_flag_##name(gs_flag)) return; \
        gs_release();                                                              \
        atomicAdd(gs_flags_##name[GS_FLAGS_FIRST + gs_flag], 1u, GS_RELAXED);      \
        atomicAdd(gs_flags_##name[GS_FLAGS_NEWS], 1u, GS_RELAXED);                 \
    }

// A consumer on another queue starts once all of the producer has, so it cannot crowd the producer out.
#define GS_PRODUCER_FLAG(BINDING, T, name)                                                               \
    GS_DECLARE_FLAGS(BINDING, T, name)                                                                   \
    GS_DEFINE_WAIT(name)                                                                                 \
    GS_DEFINE_SET(name)                                                                                  \
                                                                                                         \
    bool gs_announce_##name() {                                                                          \
        if (gl_LocalInvocationIndex == 0u) atomicAdd(gs_flags_##name[GS_FLAGS_STARTED], 1u, GS_RELAXED); \
        return true;                                                                                     \
    }                                                                                                    \
    bool gs_announced_##name = gs_announce_##name();

#define GS_CONSUMER_FLAG(BINDING, T, name) \
    GS_DECLARE_FLAGS(BINDING, T, name)     \
    GS_DEFINE_WAIT(name)

#endif
