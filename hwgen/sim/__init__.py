"""Stream frames through a built design's pins under cocotb."""
