/* How far a graft's features are from its teacher's: element by element, or in style. */
#ifndef NN_FEATURE_LOSS_H
#define NN_FEATURE_LOSS_H

#include <evloom/node.h>

#define FEATURE_MEASURE_CHOICES "squares|gram|gram_sum"

typedef enum {
    MEASURE_SQUARES,
    /*
     * Squares between the channels' spatial covariances, over the teacher's mean variance. It
     * grows with the features as the first does, whatever the batch and the crop.
     */
    MEASURE_GRAM,
    MEASURE_GRAM_SUM, /* the paper's: squares between the plain sums of products */
} FeatureMeasure;

/* Both are float [samples][positions][channels], and not empty. */
typedef struct {
    FeatureMeasure measure;
    size_t samples, positions, channels;
    const float *target, *features;
    void *saved; /* feature_loss_bytes(), aligned, which the loss leaves for its gradient */
    double weight;
} FeatureComparison;

size_t feature_loss_bytes(const FeatureComparison *comparison);

/* The weight times the measure. */
double feature_loss(const FeatureComparison *comparison);

/* By the features. */
void feature_loss_gradient(const FeatureComparison *comparison, float *gradient);

#endif
