// The clocked half of the bench. Beats come from files and go to files, so Python does not run on every clock.

// High on `stall` of every 256 cycles, at random.
module hwgen_bench_dice #(parameter SALT = 0) (
    input wire clk, input wire rst, input wire [31:0] seed, input wire [8:0] stall, output wire idle
);
    reg [31:0] state = 0;
    always @(posedge clk)
        if (rst) state <= seed + SALT * 32'h9e3779b9;
        else if (stall != 0) state <= state * 32'd1664525 + 32'd1013904223;
    assign idle = {1'b0, state[31:24]} < stall;
endmodule

// Sends NAME.beats, or in a rehearsal NAME.other. A record is a byte of marks and then the data, high byte first.
module hwgen_bench_source #(parameter NAME = "", parameter BITS = 8) (
    input wire clk, input wire rst, input wire idle, input wire rehearsal, input wire [63:0] cycle,
    output reg valid, input wire ready, output reg [BITS-1:0] data, output reg last, output reg user,
    output reg [63:0] beats, output reg [63:0] began
);
    integer file = 0, count;
    reg [BITS+7:0] record;
    initial valid = 0;
    always @(posedge clk)
        if (rst) begin
            if (file != 0) $fclose(file);
            file = $fopen(rehearsal ? {NAME, ".other"} : {NAME, ".beats"}, "rb");
            {valid, data, last, user, beats, began} <= 0;
        end else if (!valid || ready) begin
            if (valid) begin
                if (beats == 0) began <= cycle;
                beats <= beats + 1;
            end
            count = 0;
            if (!idle) count = $fread(record, file);
            valid <= count != 0;
            // Between beats the other pins mean nothing, so they mislead.
            {user, last, data} <= count != 0 ? record[BITS+1:0] : {2'b11, ~data};
        end
endmodule

// Takes frames of the lengths in NAME.lengths. Writes their beats to NAME.beats, as 32-bit words with the marks
// above the data, and the cycle of each frame's end to NAME.ends. `fault` indexes FAULTS in bench.py.
module hwgen_bench_sink #(parameter NAME = "", parameter BITS = 8, parameter ENDLESS = 0) (
    input wire clk, input wire rst, input wire idle, input wire wary, input wire [63:0] cycle,
    input wire valid, output reg ready, input wire [BITS-1:0] data, input wire last, input wire user,
    output reg [63:0] beats, output reg [2:0] fault
);
    integer file = 0, lengths = 0, ends = 0, left = 0;
    reg was_reset = 0, waiting = 0;
    reg [BITS+1:0] offered;
    wire [BITS+1:0] beat = {user, last, data};

    task next_frame;
        if ($fscanf(lengths, "%d", left) != 1) begin
            left = 0;
            $fflush(file);
            $fflush(ends);
        end
    endtask

    always @(posedge clk) begin
        was_reset <= rst;
        // A wary receiver waits for valid before it raises ready, as the protocol lets it.
        ready <= !idle && (!wary || valid === 1'b1);
        if (rst) begin
            if (file != 0) begin
                $fclose(file);
                $fclose(ends);
                $fclose(lengths);
            end
            file = $fopen({NAME, ".beats"}, "wb");
            ends = $fopen({NAME, ".ends"}, "w");
            lengths = $fopen({NAME, ".lengths"}, "r");
            next_frame;
            {beats, waiting} <= 0;
            fault <= was_reset && valid !== 1'b0 ? 1 : 0;
        end else if (fault == 0) begin
            waiting <= valid && !ready;
            if (!ready) offered <= beat;
            if (valid !== 1'b0 && (valid !== 1'b1 || (^beat !== 1'b0 && ^beat !== 1'b1))) fault <= 2;
            else if (waiting && (!valid || beat != offered)) fault <= 3;
            else if (valid && left == 0) fault <= ENDLESS ? 0 : 4;
            else if (valid && ready) begin
                $fwrite(file, "%u", beat);
                beats <= beats + 1;
                left = left - 1;
                if (left == 0) begin
                    $fwrite(ends, "%0d\n", cycle);
                    next_frame;
                end
            end
        end
    end
endmodule
