"""The bench's top module: a clock, the design, and a source or a sink from ports.v on each port."""

from hwgen.built import Built
from hwgen.sim.bus import Bus, buses, pins

TOP = "hwgen_bench"
_SHARED = "/*verilator public_flat_rw*/"  # with bench.py; sharing every signal would slow Verilator down

_MODULE = """\
module {top};
    reg clk = 0;
`ifdef WAVES
    initial begin $dumpfile("waves.vcd"); $dumpvars(0, dut); end
    always begin #5 clk = 1; #5 clk = 0; end
`else
    // A pulse of no width takes one time step a cycle, not two.
    initial #5 forever begin clk = 1; #10; end
    always @(posedge clk) clk <= 0;
`endif
    reg rst {shared} = 1;
    reg rehearsal {shared} = 0;
    reg wary {shared} = 0;
    reg [31:0] seed {shared} = 0;
    reg [63:0] cycle = 0;
    always @(posedge clk) cycle <= rst ? 0 : cycle + 1;
{ports}
    \\{design} dut(.clk(clk), .rst(rst), {connections});
endmodule
"""

_PORT = """
    wire {p}_tvalid, {p}_tready, {p}_tlast, {p}_tuser, idle{n};
    wire [{bits}-1:0] {p}_tdata;
    reg [8:0] stall{n} {shared} = 0;
    wire [63:0] beats{n} {shared};
    wire [{report_bits}-1:0] {report}{n} {shared};
    hwgen_bench_dice #({n}) dice{n}(clk, rst, seed, stall{n}, idle{n});
    hwgen_bench_{role} #(.NAME("port{n}"), .BITS({bits}){parameters}) port{n}(
        clk, rst, idle{n}, {mode}, cycle,
        {p}_tvalid, {p}_tready, {p}_tdata, {p}_tlast, {p}_tuser, beats{n}, {report}{n});
"""


def wrap(built: Built) -> str:
    """Ports are numbered from 0, inputs first."""

    def port(n: int, bus: Bus) -> str:
        common = {"n": n, "p": bus.port, "bits": 8 * bus.width, "shared": _SHARED}
        if n < len(inputs):
            return _PORT.format(
                **common, role="source", mode="rehearsal", report="began", report_bits=64, parameters=""
            )
        endless = f", .ENDLESS({int(not inputs)})"
        sink = _PORT.format(**common, role="sink", mode="wary", report="fault", report_bits=3, parameters=endless)
        return sink if bus.video else f"{sink}    assign {bus.port}_tuser = 0;\n"

    inputs, outputs = buses(built)
    ports = "".join(port(n, bus) for n, bus in enumerate([*inputs, *outputs]))
    connections = ", ".join(f".{pin}({pin})" for side in pins(built) for pin in side)
    return _MODULE.format(top=TOP, shared=_SHARED, ports=ports, design=built.top, connections=connections)
