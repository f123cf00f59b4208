// A Clockwork program: add each pixel's difference from the mean of its four neighbours, through a soft limiter.
// The arithmetic is in edge_boost_compute.h.
#include "example_progs.h"

prog edge_boost(int width = 64, int height = 48) {
  prog prg;
  prg.compute_unit_file = "edge_boost_compute.h";
  prg.name = "edge_boost";

// Stencil<uint8_t, width, height> &image = arg_0;
  prg.add_input("image");
  prg.buffer_port_widths["image"] = 8;
// Stencil<uint8_t, width, height> &boosted = arg_1;
  prg.add_output("boosted");
  prg.buffer_port_widths["boosted"] = 8;

  // Repeat the outermost pixels, so that the result is as large as the image.
  auto pad = prg.add_nest("pad_y", -1, height + 1, "pad_x", -1, width + 1)->add_op("pad");
  pad->add_load("image", "max(min(pad_y, " + str(height - 1) + "), 0)", "max(min(pad_x, " + str(width - 1) + "), 0)");
  prg.buffer_port_widths["padded"] = 8;
  pad->add_store("padded", "pad_y, pad_x");

  auto pixel = prg.add_nest("y", 0, height, "x", 0, width);

  auto difference = pixel->add_op("difference");
  difference->add_function("difference");
  difference->add_load("padded", "y, x");
  difference->add_load("padded", "y - 1, x");
  difference->add_load("padded", "y + 1, x");
  difference->add_load("padded", "y, x - 1");
  difference->add_load("padded", "y, x + 1");
  prg.buffer_port_widths["detail"] = 16;
  difference->add_store("detail", "y, x");

  auto boost = pixel->add_op("boost");
  boost->add_function("boost");
  boost->add_load("padded", "y, x");
  boost->add_load("detail", "y, x");
  boost->add_store("boosted", "y, x");

  return prg;
}
