#include <math.h>

#include "report/spread.h"
#include "support/suite.h"
#include "sweep/metrics.h"
#include "sweep/verdict.h"

TEST(nauc_of_the_published_spatial_curve)
{
    CurvePoint points[] = {{28864, .8706}, {9602, .8352}, {3204, .7518},
                           {1439, .6412},  {635, .5184},  {285, .4253}};
    CU_ASSERT_DOUBLE_EQUAL(normalised_area(points, 6, WHOLE_RANGE), 0.6972, 5e-5);
}

TEST(nauc_within_a_range_is_a_sum_of_thin_slices)
{
    CurvePoint points[] = {{1000, 0.9}, {10, 0.5}, {0, 0.1}, {100, 0.8}, {50, NAN}};
    double sum = 0;
    for (int slice = 0; slice < 1000; slice++) {
        double power = log10(20) + (log10(500) - log10(20)) * (slice + 0.5) / 1000;
        sum += power < 2 ? 0.5 + 0.3 * (power - 1) : 0.8 + 0.1 * (power - 2);
    }
    CU_ASSERT_DOUBLE_EQUAL(normalised_area(points, 5, (Interval){20, 500}), sum / 1000, 1e-6);
    CU_ASSERT(isnan(normalised_area(points, 3, (Interval){2000, 3000})));
    CU_ASSERT(isnan(normalised_area(points, 1, WHOLE_RANGE)));
}

TEST(a_spread_is_the_populations_and_of_finite_values)
{
    double values[] = {9, NAN, 4, 2, 5, INFINITY, 4, 7, 5, 4};
    Spread spread = spread_of(values, 10);
    CU_ASSERT(spread.count == 8 && spread.mean == 5 && spread.deviation == 2);
    CU_ASSERT(spread.least == 2 && spread.median == 4.5 && spread.most == 9);
}

TEST(an_axis_holds_its_values_and_has_a_few_ticks)
{
    for (uint64_t trial = 0; trial < 2000; trial++) {
        double low = pow(10, 24 * loom_uniform(trial, 0) - 12);
        double high = trial % 10 ? low * (1 + pow(10, 12 * loom_uniform(trial, 1) - 4)) : low;
        Axis axes[] = {axis_logarithmic(low, high), axis_linear(low, high, 0, true),
                       axis_linear(-high, -low, 0, true)};
        for (int i = 0; i < 3; i++) {
            double slack = 1e-5 * (axes[i].high - axes[i].low);
            REQUIRE(axes[i].low <= (i == 2 ? -high : low) + slack);
            REQUIRE(axes[i].high >= (i == 2 ? -low : high) - slack);
            REQUIRE(axes[i].tick_count >= 2 && axes[i].tick_count <= 11);
        }
    }
}

TEST(students_factor_is_that_of_the_tables)
{
    const double table[][2] = {{1, 12.7062}, {2, 4.3027}, {5, 2.5706}, {30, 2.0423}, {1e9, 1.96}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        CU_ASSERT_DOUBLE_EQUAL(student_factor(table[i][0]), table[i][1], 2e-3);
}
