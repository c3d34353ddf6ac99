// The four-neighbour lattice in compressed sparse rows. Kernels are told nothing else about it.
#pragma once

#include <vector>

struct Lattice {
    std::vector<unsigned> row_starts{0}, columns;

    Lattice(unsigned side, bool with_diagonal) {
        for (unsigned y = 0, vertex = 0; y < side; y++) {
            for (unsigned x = 0; x < side; x++, vertex++) {
                if (y > 0) columns.push_back(vertex - side);
                if (x > 0) columns.push_back(vertex - 1);
                if (with_diagonal) columns.push_back(vertex);
                if (x + 1 < side) columns.push_back(vertex + 1);
                if (y + 1 < side) columns.push_back(vertex + side);
                row_starts.push_back(columns.size());
            }
        }
    }
};
