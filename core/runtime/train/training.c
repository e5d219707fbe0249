#include "runtime/train/training.h"

#include "graph/options.h"

bool training_open(Training *training, const int *copies, LoomError *error)
{
    const Plan *plan = training->plan;
    pthread_mutex_init(&training->ending.lock, NULL);
    return (!plan->train || options_apply(&train_type, plan->train, &training->settings, error)) &&
           stored_open(&training->stored, plan->weights, &training->settings, copies, error);
}

Round round_first(const Training *training)
{
    return (Round){training->stored.checkpoint ? ROUND_SAVE : ROUND_STEP,
                   .step = training->stored.first_step};
}

static bool is_cut_short(Training *training, int64_t step, bool interrupted)
{
    if (training->ranks == 1)
        return interrupted;
    Ending *ending = &training->ending;
    pthread_mutex_lock(&ending->lock);
    ending->passed = step;
    bool reached = ending->step && step >= ending->step;
    pthread_mutex_unlock(&ending->lock);
    return reached;
}

Round round_after(Training *training, Round round, bool interrupted)
{
    const TrainSettings *train = &training->settings;
    if (round.kind == ROUND_STEP && round.batch + 1 < train->accumulate)
        return (Round){ROUND_STEP, round.step, round.batch + 1};
    int64_t step = round.step + (round.kind == ROUND_STEP);
    bool last = step == train->steps;
    bool ending = last || is_cut_short(training, step, interrupted);
    if (round.kind == ROUND_SAVE)
        return (Round){ending ? ROUND_REST : ROUND_STEP, .step = step};
    if (round.kind == ROUND_VALIDATION)
        return (Round){ROUND_SAVE, .step = step};
    if (train->validate_every && (last || step % train->validate_every == 0))
        return (Round){ROUND_VALIDATION, .step = step};
    return (Round){ending || step % train->checkpoint_every == 0 ? ROUND_SAVE : ROUND_STEP,
                   .step = step};
}
