// What the peers' benches share. Each reads input.bin, writes output.bin and prints the cycles of a frame.
#pragma once
#include <cstdio>
#include <fstream>
#include <iterator>
#include <vector>

#include "Vtop.h"

using Bytes = std::vector<char>;
constexpr long PATIENCE = 10'000'000;  // cycles

inline Bytes read_input() {
    std::ifstream file("input.bin", std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

inline int finish(const Bytes& output, long cycles) {
    std::ofstream("output.bin", std::ios::binary).write(output.data(), output.size());
    std::printf("%ld\n", cycles);
    return 0;
}

inline int give_up() {
    std::printf("error: the frame is not done after %ld cycles\n", PATIENCE);
    return 1;
}
