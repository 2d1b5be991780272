/* Brings a draft into normal form: live instructions in order, and dimensions sorted and merged. */
#include "plan/family.h"

#include <string.h>

void twi_draft_init(twi_draft *draft) {
    draft->kernel = (twi_kernel){.access_count = 1, .splits = 1};
    draft->kernel.instrs = draft->instrs;
    draft->kernel.accesses = draft->accesses;
}

void twi_draft_from(twi_draft *draft, const twi_kernel *kernel) {
    draft->kernel = *kernel;
    draft->kernel.instrs =
        memcpy(draft->instrs, kernel->instrs, (size_t)kernel->instr_count * sizeof(twi_instr));
    draft->kernel.accesses = memcpy(draft->accesses, kernel->accesses,
                                    (size_t)kernel->access_count * sizeof(twi_access));
    draft->output = kernel->buffers[0];
    draft->result = kernel->instr_count - 1;
    for (int i = 0; i < kernel->instr_count; i++)
        if (draft->instrs[i].kind == TWI_INSTR_LOAD)
            draft->instrs[i].bits = kernel->buffers[kernel->instrs[i].buffer].slot;
}

int twi_draft_add(twi_draft *draft, twi_instr instr, const twi_access *access) {
    if (access) {
        instr.access = (uint8_t)draft->kernel.access_count;
        draft->accesses[draft->kernel.access_count++] = *access;
    }
    draft->instrs[draft->kernel.instr_count] = instr;
    return draft->kernel.instr_count++;
}

/* ---- Instructions ---- */

typedef struct ordering {
    const twi_draft *from;
    twi_draft *to;
    int place[TWI_MAX_INSTRS + 8]; /* the new position plus 1, or 0 */
} ordering;

static int place_instr(ordering *o, int old) {
    if (o->place[old])
        return o->place[old] - 1;
    twi_instr instr = o->from->instrs[old];
    for (int a = 0; a < instr.arg_count; a++)
        instr.args[a] = (uint8_t)place_instr(o, instr.args[a]);
    bool accesses = twi_has_access(&instr);
    twi_access access = o->from->accesses[accesses ? instr.access : 0];
    if (accesses && access.index != TWI_NO_INDEX)
        access.index = place_instr(o, access.index);
    o->place[old] = twi_draft_add(o->to, instr, accesses ? &access : NULL) + 1;
    return o->place[old] - 1;
}

static void order_instrs(const twi_draft *from, twi_draft *to) {
    ordering o = {from, to, {0}};
    to->kernel = from->kernel;
    to->kernel.instrs = to->instrs;
    to->kernel.accesses = to->accesses;
    to->kernel.instr_count = 0;
    to->kernel.access_count = 1;
    to->output = from->output;
    to->accesses[0] = from->accesses[0];
    if (from->accesses[0].index != TWI_NO_INDEX)
        to->accesses[0].index = place_instr(&o, from->accesses[0].index);
    to->result = place_instr(&o, from->result);
    /* The result must come last, even if the store's index was worked out from it. */
    if (to->result != to->kernel.instr_count - 1) {
        twi_instr same = {TWI_INSTR_CAST, .arg_count = 1, .args = {(uint8_t)to->result}};
        same.dtype = (uint8_t)twi_computed(to->instrs[to->result].dtype);
        to->result = twi_draft_add(to, same, NULL);
    }
}

void twi_mark_variance(twi_kernel *k) {
    unsigned inner = twi_role_mask(&k->space, TWI_ROLE_INNER);
    for (int i = 0; i < k->instr_count; i++) {
        twi_instr *instr = &k->instrs[i];
        unsigned dims = 0;
        for (int a = 0; a < instr->arg_count; a++)
            dims |= k->instrs[instr->args[a]].dims;
        if (twi_has_access(instr)) {
            const twi_access *access = &k->accesses[instr->access];
            dims |= twi_stride_mask(&k->space, access);
            if (access->index != TWI_NO_INDEX)
                dims |= k->instrs[access->index].dims;
        } else if (instr->kind == TWI_INSTR_REDUCE || instr->kind == TWI_INSTR_MATMUL) {
            dims = ((1u << k->space.count) - 1) & ~inner;
        }
        instr->dims = (uint16_t)dims;
    }
}

/* ---- Dimensions ---- */

/* Makes dimension i the old dimension order[i]; -1 stands for a new one of extent 1. */
static void rearrange(twi_kernel *k, const int *order, const uint8_t *roles, int count) {
    twi_space space = {.count = count};
    for (int i = 0; i < count; i++) {
        space.extent[i] = order[i] < 0 ? 1 : k->space.extent[order[i]];
        space.role[i] = roles[i];
    }
    for (int a = 0; a < k->access_count; a++) {
        int64_t stride[TWI_MAX_DIMS] = {0};
        for (int i = 0; i < count; i++)
            stride[i] = order[i] < 0 ? 0 : k->accesses[a].stride[order[i]];
        memcpy(k->accesses[a].stride, stride, sizeof stride);
    }
    k->space = space;
}

/* The access whose memory order the dimensions of a role should follow. */
static const twi_access *leading_access(const twi_kernel *k, twi_role role) {
    if (k->family == TWI_FAMILY_REDUCE)
        return twi_main_access(k);
    if (k->family == TWI_FAMILY_MATMUL && role == TWI_ROLE_INNER)
        return &k->accesses[twi_main_load(k, twi_kernel_operand(k, 0))->access];
    return &k->accesses[0];
}

static int64_t pace(const twi_access *access, int d) {
    return access->stride[d] ? twi_abs(access->stride[d]) : INT64_MAX;
}

static bool continues(const twi_kernel *k, int slow, int fast) {
    for (int a = 0; a < k->access_count; a++)
        if (k->accesses[a].stride[slow] != k->accesses[a].stride[fast] * k->space.extent[fast])
            return false;
    return true;
}

/* Lists a role's dimensions from slowest to fastest, merged where every access allows. */
static int list_role(twi_kernel *k, twi_role role, int *order) {
    const twi_access *lead = leading_access(k, role);
    int count = 0;
    for (int d = 0; d < k->space.count; d++) {
        if (k->space.role[d] != role || k->space.extent[d] == 1)
            continue;
        int at = count++;
        for (; at > 0 && pace(lead, order[at - 1]) < pace(lead, d); at--)
            order[at] = order[at - 1];
        order[at] = d;
    }
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (kept && continues(k, order[kept - 1], order[i])) {
            kept--;
            k->space.extent[order[i]] *= k->space.extent[order[kept]];
            k->space.extent[order[kept]] = 1;
        }
        order[kept++] = order[i];
    }
    return kept;
}

static bool needs_role(twi_family_id family, twi_role role) {
    if (family == TWI_FAMILY_MATMUL)
        return role != TWI_ROLE_OUTER;
    return role == TWI_ROLE_OUTER || (role == TWI_ROLE_INNER && family == TWI_FAMILY_REDUCE);
}

void twi_order_dims(twi_kernel *k) {
    int order[TWI_MAX_DIMS];
    uint8_t roles[TWI_MAX_DIMS];
    int count = 0;
    for (int role = TWI_ROLE_OUTER; role <= TWI_ROLE_INNER; role++) {
        int listed = list_role(k, (twi_role)role, order + count);
        if (!listed && needs_role(k->family, (twi_role)role))
            order[count + listed++] = -1;
        while (listed--)
            roles[count++] = (uint8_t)role;
    }
    rearrange(k, order, roles, count);
}

/* ---- The whole ---- */

static int bind_buffers(twi_draft *draft, twi_binding *buffers) {
    int count = 1;
    buffers[0] = draft->output;
    for (int i = 0; i < draft->kernel.instr_count; i++) {
        twi_instr *load = &draft->instrs[i];
        if (load->kind != TWI_INSTR_LOAD)
            continue;
        int b = 0;
        while (b < count && buffers[b].slot != load->bits)
            b++;
        if (b == count)
            buffers[count++] = (twi_binding){load->bits, load->dtype, 0, 0};
        load->buffer = (uint8_t)b;
        load->bits = 0;
    }
    return count;
}

static void *copy_to(twi_arena *arena, const void *items, int count, size_t size) {
    void *copy = twi_arena_alloc(arena, (size_t)count * size);
    return copy ? memcpy(copy, items, (size_t)count * size) : NULL;
}

bool twi_copy_lists(twi_kernel *k, const twi_instr *instrs, const twi_access *accesses,
                    const twi_binding *buffers, twi_arena *arena) {
    k->buffers = copy_to(arena, buffers, k->buffer_count, sizeof *buffers);
    k->instrs = copy_to(arena, instrs, k->instr_count, sizeof *instrs);
    k->accesses = copy_to(arena, accesses, k->access_count, sizeof *accesses);
    return k->buffers && k->instrs && k->accesses;
}

twi_kernel *twi_kernel_from(twi_draft *draft, twi_arena *arena) {
    twi_draft normal;
    order_instrs(draft, &normal);
    twi_kernel *k = &normal.kernel;
    twi_family_id family = k->family;
    if (twi_families[family]->normalize) {
        twi_families[family]->normalize(&normal);
    } else {
        twi_order_dims(k);
        twi_mark_variance(k);
    }
    if (k->family != family)
        return twi_kernel_from(&normal, arena);
    twi_binding buffers[TWI_MAX_ACCESSES];
    k->buffer_count = bind_buffers(&normal, buffers);
    bool copied = twi_copy_lists(k, k->instrs, k->accesses, buffers, arena);
    return copied ? copy_to(arena, k, 1, sizeof *k) : NULL;
}
