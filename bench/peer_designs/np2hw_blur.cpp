// Two frames at full rate: the cycles from the end of one to the end of the next.
#include "bench.h"

int main() {
    Vtop top;
    const Bytes frame = read_input();
    Bytes output;
    size_t sent = 0;
    long first_end = 0;
    top.out_ready = 1;
    for (long cycle = 0; cycle < PATIENCE; cycle++) {
        top.rst = cycle < 4;
        top.in_valid = !top.rst && sent < 2 * frame.size();
        // The core counts rows itself. A later start-of-frame flag would cut short the last row of the frame before.
        top.in_sof = top.in_valid && sent == 0;
        top.in_data = frame[sent % frame.size()];
        top.clk = 0;
        top.eval();
        sent += top.in_valid && top.in_ready;
        if (top.out_valid) output.push_back(top.out_data);
        if (output.size() == frame.size()) {
            if (first_end) return finish(output, cycle - first_end);
            first_end = cycle;
            output.clear();
        }
        top.clk = 1;
        top.eval();
    }
    return give_up();
}
