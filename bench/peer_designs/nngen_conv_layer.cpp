// One frame on a memory that never waits: the cycles from the start command to the interrupt.
#include <cstring>
#include <deque>

#include "bench.h"

constexpr int BEAT = 16;  // bytes
constexpr int START = 4 * 4, INTERRUPT_ENABLE = 10 * 4;  // NNgen's registers

struct Burst {
    size_t address;
    int beats;
};

// Returns whether the burst at the front has ended.
bool advance(std::deque<Burst>& bursts) {
    bursts.front().address += BEAT;
    if (--bursts.front().beats) return false;
    bursts.pop_front();
    return true;
}

int main() {
    Vtop top;
    Bytes memory = read_input();
    std::deque<Burst> reads, writes;
    std::deque<int> to_set = {INTERRUPT_ENABLE, START};
    bool addressed = false;
    long responses = 0, started = 0;
    top.maxi_arready = top.maxi_awready = top.saxi_bready = top.saxi_wdata = 1;
    top.saxi_wstrb = 15;
    for (long cycle = 0; cycle < PATIENCE; cycle++) {
        top.RESETN = cycle >= 10;
        const bool setting = cycle >= 20 && !to_set.empty();
        top.saxi_awvalid = setting && !addressed;
        top.saxi_wvalid = setting && addressed;
        if (setting) top.saxi_awaddr = to_set.front();
        top.maxi_rvalid = !reads.empty();
        if (top.maxi_rvalid) {
            std::memcpy(top.maxi_rdata.data(), &memory.at(reads.front().address), BEAT);
            top.maxi_rlast = reads.front().beats == 1;
        }
        top.maxi_wready = !writes.empty();
        top.maxi_bvalid = responses > 0;
        top.CLK = 0;
        top.eval();

        if (started && top.irq) return finish(memory, cycle - started);
        if (top.saxi_awvalid && top.saxi_awready) addressed = true;
        if (top.saxi_wvalid && top.saxi_wready) {
            if (to_set.front() == START) started = cycle;
            to_set.pop_front();
            addressed = false;
        }
        if (top.maxi_rvalid && top.maxi_rready) advance(reads);
        if (top.maxi_wvalid && top.maxi_wready) {
            std::memcpy(&memory.at(writes.front().address), top.maxi_wdata.data(), BEAT);
            responses += advance(writes);
        }
        responses -= top.maxi_bvalid && top.maxi_bready;
        if (top.maxi_arvalid) reads.push_back({top.maxi_araddr, top.maxi_arlen + 1});
        if (top.maxi_awvalid) writes.push_back({top.maxi_awaddr, top.maxi_awlen + 1});
        top.CLK = 1;
        top.eval();
    }
    return give_up();
}
