// Picks the fastest of several ways to do the same work, so that no twin loses by a poor choice of shape.
#pragma once

#include <cmath>

#include "common.cuh"

// Prepares a run of so many steps.
using Variant = std::function<Run(size_t steps)>;

inline size_t index_of_fastest(const Stream& stream, const std::vector<Run>& runs) {
    const Job trial{1, 0, 3};
    std::vector<double> times;
    for (const Run& run : runs) times.push_back(run ? stream.median(trial, run) : INFINITY);
    return std::min_element(times.begin(), times.end()) - times.begin();
}

inline Run fastest(const Stream& stream, const std::vector<Run>& runs) {
    return runs.empty() ? Run{} : runs[index_of_fastest(stream, runs)];
}

// Compares the variants over a short run, and prepares the winner at full length.
inline Run fastest(const Stream& stream, const std::vector<Variant>& variants, size_t trial_steps, size_t steps) {
    std::vector<Run> trials;
    for (const Variant& variant : variants) trials.push_back(variant(trial_steps));
    return trials.empty() ? Run{} : variants[index_of_fastest(stream, trials)](steps);
}
