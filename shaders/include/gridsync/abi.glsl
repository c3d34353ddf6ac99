// Numbers that shaders and the host agree on. The build derives the Rust constants from this file.
#ifndef GS_ABI_GLSL
#define GS_ABI_GLSL

// The descriptor sets through which patterns get their state. Kernels may not use them themselves.
// In the first two, a binding marks the kernel's binding with the same number as a channel, or holds its flags.
#define GS_CHANNEL_SET 29
#define GS_FLAG_SET 30
#define GS_RESERVED_SET 31

#define GS_STATE_BINDING 0
#define GS_ALARM_BINDING 1
// These two are the state again. Using one tells the loader what kind of kernel it has.
#define GS_GRID_BINDING 2
#define GS_TICKET_BINDING 3
// The loader moves this block to the end of the push constants.
#define GS_PUSHED_BINDING 4
// A grid loop's buffers.
#define GS_SAVED_BINDING 5
#define GS_MAIL_BINDING 6
#define GS_CONTROL_BINDING 7

// Words of a launch's state, which is in device memory. All are zero when the launch starts.
#define GS_STATE_FAULT 0
#define GS_STATE_FAULT_VALUE 1
// With the word after it, which is a packed sum.
#define GS_STATE_ARRIVALS 2
#define GS_STATE_ALARM_RAISED 4
#define GS_STATE_GRID_ROLL 5
#define GS_STATE_GRID_MEMBERS 6
#define GS_STATE_GRID_BARRIER 7
#define GS_STATE_GRID_LEFT 8
#define GS_STATE_TICKETS 9
// Which launch of a graph the rest was collected from.
#define GS_STATE_COLLECTED_FROM 10
// For a fault at a line of source: the length that an index passed, and gl_GlobalInvocationID.
#define GS_STATE_FAULT_BOUND 11
#define GS_STATE_INVOCATION 12
#define GS_STATE_WORDS 16
// The room that a state or an alarm is given, so that any device can bind the next.
#define GS_SLOT_WORDS 64

// Words of a launch's alarm, which is in host memory so that checking it after every launch is cheap.
#define GS_ALARM_INSPECT_STATE 0
#define GS_ALARM_LOOPS_CUT 1
#define GS_ALARM_ALWAYS_ZERO 2
#define GS_ALARM_WORDS 3

// Words that the host pushes with a launch.
#define GS_PUSHED_PATIENCE 0
#define GS_PUSHED_LULL 1
#define GS_PUSHED_WORKGROUPS 2
#define GS_PUSHED_WORDS 11
// The rest depend on the kind of kernel: one with a grid barrier,
#define GS_PUSHED_LEAST 3
// one with tickets or a channel,
#define GS_PUSHED_FIRST_TICKET 3
#define GS_PUSHED_TICKETS 4
#define GS_PUSHED_ITEMS 5
#define GS_PUSHED_SLOTS 6
#define GS_PUSHED_SLOT_LEN 7
// or a grid loop,
#define GS_PUSHED_STEP 3
#define GS_PUSHED_STEP_IN_RUN 4
#define GS_PUSHED_RING_MASK 5
#define GS_PUSHED_LAST_MAIL_WORD 6
#define GS_PUSHED_MAIL_ADDRESS 7
// whose resident and split forms differ in the last two.
#define GS_PUSHED_SLICE_STEPS 9
#define GS_PUSHED_EPOCH_STEPS 10
#define GS_PUSHED_STEP_IN_SLICE 9
#define GS_PUSHED_STAGE 10

// The fault word holds a code, and above it a detail whose meaning depends on the code.
#define GS_FAULT_DETAIL_SHIFT 8
#define GS_FAULT_LIST_OVERFLOW 1
#define GS_FAULT_MISUSE 2
#define GS_FAULT_TIMED_OUT 3
#define GS_FAULT_NOT_RESIDENT 4
#define GS_FAULT_GRID_TOO_LARGE 5
#define GS_FAULT_BAD_OFFSET 6
#define GS_FAULT_ASSERTION 7
#define GS_FAULT_OUT_OF_BOUNDS 8

// The words of gs_printf's lines that a device's log holds, and the most in one line.
#define GS_LOG_WORDS 1048576
#define GS_LONGEST_LINE_WORDS 256

// Which contract a kernel broke.
#define GS_MISUSE_ARRIVED_TWICE 1
#define GS_MISUSE_NOT_JOINED 2
#define GS_MISUSE_NO_SUCH_FLAG 3
#define GS_MISUSE_NO_SUCH_MAILBOX 4
#define GS_MISUSE_MAIL_NOT_SENT 5
#define GS_MISUSE_PEEK_UNCHECKED 6
#define GS_MISUSE_WRONG_PHASE 7
#define GS_MISUSE_STOPPED_APART 8
#define GS_MISUSE_NOT_ONCE 9
#define GS_MISUSE_SCATTERED_LANES 10
#define GS_MISUSE_TOO_MANY_WORKGROUPS 11
#define GS_MISUSE_TOTAL_TOO_EARLY 12

// What a workgroup that timed out was waiting for.
#define GS_WAIT_GRID_JOIN 0
#define GS_WAIT_GRID_BARRIER 1
#define GS_WAIT_FLAG 2
#define GS_WAIT_MAIL 3
#define GS_WAIT_TILES 4
#define GS_WAIT_AUTHORS 5

// An append list's count comes first. Its items start here, where any device can bind them.
#define GS_LIST_HEADER_BYTES 256

// Words of a buffer of flags. The first two count the producer's workgroups that have started, and
// the times that any flag was set.
#define GS_FLAGS_STARTED 0
#define GS_FLAGS_NEWS 1
#define GS_FLAGS_FIRST 32

// The operators and types of numbers.glsl. The 64-bit types come last.
#define GS_OPERATOR_SUM 0
#define GS_OPERATOR_MIN 1
#define GS_OPERATOR_MAX 2
#define GS_TYPE_uint 0
#define GS_TYPE_int 1
#define GS_TYPE_float 2
#define GS_TYPE_double 3
#define GS_TYPE_uint64_t 4
#define GS_TYPE_int64_t 5

// A primitive's ledger starts with the words that keep it clean, and the two places where parts leave their carries.
#define GS_LEDGER_ROLL 0
#define GS_LEDGER_USED_LOGS 1
#define GS_LEDGER_TICKETS 3
#define GS_LEDGER_CARRIES 32
#define GS_LEDGER_CARRY_WORDS 32
#define GS_LEDGER_HEADER_WORDS 96
// In place of an index or a tile.
#define GS_NONE 0xffffffffu

// How a ledger's workgroups learn their numbers. Going by gl_WorkGroupID saves a trip to memory.
#define GS_TILES_ARE_DRAWN 0
#define GS_TILES_GO_BY_ID 1
#define GS_TILE_IS_ALONE 2

// What a launch of scan.comp leaves.
#define GS_LEAVES_INCLUSIVE 0
#define GS_LEAVES_EXCLUSIVE 1
#define GS_LEAVES_TOTAL 2
#define GS_LEAVES_LEDGER 3

#define GS_DIGIT_BITS 8
// A sort's groups in a band, and its most bands.
#define GS_BAND 16

// The most workgroups in a launch that is folded, as along NVIDIA's x.
#define GS_MOST_FOLDED 2147483647u

// A gate is a word that lets the commands of a graph's if or while body run. Each is bound by itself.
#define GS_GATE_STRIDE 64
// The most iterations of a while node that are submitted at once.
#define GS_LONGEST_ROUND 64

// Words of a grid loop's control buffer. The host reads the first four after each slice.
#define GS_CONTROL_ROLL 0
#define GS_CONTROL_LEFT_BEFORE 1
#define GS_CONTROL_STOPPED 2
#define GS_CONTROL_STARTED 3
#define GS_CONTROL_REPORT_WORDS 4
#define GS_CONTROL_PACE 32
#define GS_CONTROL_YIELD 160
#define GS_CONTROL_COUNTED 256
// Only these outlast a slice.
#define GS_CONTROL_TOTALS 512
#define GS_CONTROL_WORDS 576

// What a pipeline of a grid loop does. A lower number is the one split phase that it runs.
#define GS_FORM_STAGES 32
#define GS_FORM_RESIDENT 33

// What a dispatch of the first of those does. Combining has a number for each phase.
#define GS_STAGE_COMBINE 0
#define GS_STAGE_BEGIN 64
#define GS_STAGE_END 65
#define GS_STAGE_NEW_LOOP 66
#define GS_STAGE_NEW_SLICE 67
#define GS_STAGE_AGE_MAIL 68
#define GS_STAGE_END_IF_STOPPED 69

#define GS_MAX_PHASES 32
#define GS_MAX_EXCHANGES 32
// A counted word has twelve bits for its count.
#define GS_MAX_RESIDENT_TILES 4095
// Mail words in a cache line. Tiles that share a line slow each other's mail by a third.
#define GS_MAIL_LINE 16
// The epochs of mail that the ring holds.
#define GS_RING_EPOCHS 4

#endif
