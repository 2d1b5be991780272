/* An optimiser's settings: their checks, and the schedule of its rate. */
#include "ops/ops.h"
#include "train/optimizer.h"

#include <float.h>
#include <math.h>

static tnw_status check_range(const char *name, double value, double least, double most,
                              twi_error *error) {
    if (value >= least && value <= most)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %s is %g, outside [%g, %g]", name, value,
                    least, most);
}

tnw_status twi_check_setting(const char *name, double value, double limit, twi_error *error) {
    if (value >= 0 && value < limit && value <= FLT_MAX)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %s is %g, outside [0, %g)", name, value,
                    fmin(limit, FLT_MAX));
}

static tnw_status check_group(const tnw_optimizer *o, const tnw_parameter_group *g,
                              twi_error *error) {
    if (o->is_adamw ? g->momentum != 0 : g->beta1 != 0 || g->beta2 != 0 || g->eps != 0)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %s",
                        o->is_adamw ? "AdamW has no momentum" : "SGD has no beta1, beta2 or eps");
    if (g->nesterov && g->momentum == 0)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: nesterov needs momentum");
    TWI_TRY(twi_check_setting("momentum", g->momentum, INFINITY, error));
    TWI_TRY(twi_check_setting("beta1", g->beta1, 1, error));
    TWI_TRY(twi_check_setting("beta2", g->beta2, 1, error));
    TWI_TRY(twi_check_setting("eps", g->eps, INFINITY, error));
    TWI_TRY(twi_check_setting("weight_decay", g->weight_decay, INFINITY, error));
    TWI_TRY(twi_check_setting("the learning rate", g->learning_rate, INFINITY, error));
    if (g->learning_rate > o->groups->learning_rate * FLT_MAX && !g->frozen)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: a group's rate keeps its ratio to the optimizer's, so that "
                        "cannot be 0");
    return TNW_OK;
}

tnw_status twi_check_settings(const tnw_optimizer *o, twi_error *error) {
    const tnw_step_options *s = &o->options;
    for (int g = 0; g < o->group_count; g++)
        TWI_TRY(check_group(o, &o->groups[g], error));
    TWI_TRY(check_range("accumulate", s->accumulate, 1, INFINITY, error));
    TWI_TRY(check_range("warmup_steps", s->warmup_steps, 0, INFINITY, error));
    if (s->total_steps || s->final_ratio != 0)
        TWI_TRY(check_range("total_steps", s->total_steps, s->warmup_steps + 1.0, INFINITY, error));
    TWI_TRY(check_range("final_ratio", s->final_ratio, 0, 1, error));
    TWI_TRY(check_range("max_grad_norm", s->max_grad_norm, 0, INFINITY, error));
    if (s->loss_scale == 0)
        return TNW_OK;
    TWI_TRY(check_range("loss_scale", s->loss_scale, TWI_LEAST_SCALE, TWI_MOST_SCALE, error));
    TWI_TRY(check_range("growth_factor", s->growth_factor, 1, FLT_MAX, error));
    TWI_TRY(check_range("backoff_factor", s->backoff_factor, FLT_MIN, 1, error));
    return check_range("growth_interval", s->growth_interval, 1, INFINITY, error);
}

/* How far `count` has come from `start` to `end`, from 0 to 1. */
static tnw_tensor *progress(tnw_tensor *count, int start, int end) {
    tnw_tensor *first = twi_integer(count, start);
    tnw_tensor *done = tnw_sub(tnw_clip(count, first, twi_integer(count, end)), first);
    return tnw_div(tnw_cast(done, TNW_F32), twi_number(count, end - start));
}

tnw_tensor *twi_scheduled(const tnw_step_options *options, tnw_tensor *rate, tnw_tensor *count) {
    const double half_pi = 1.5707963267948966;
    if (options->warmup_steps)
        rate = tnw_mul(rate, progress(count, 0, options->warmup_steps));
    if (!options->total_steps)
        return rate;
    /* (1 + cos(pi t)) / 2, in a form that keeps its digits near the end. */
    tnw_tensor *done = progress(count, options->warmup_steps, options->total_steps);
    tnw_tensor *wave = tnw_square(tnw_sin(twi_times(tnw_sub(twi_number(done, 1), done), half_pi)));
    return tnw_mul(rate, tnw_add(twi_times(wave, 1 - options->final_ratio),
                                 twi_number(wave, options->final_ratio)));
}
