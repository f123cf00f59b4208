// The compute units of edge_boost.cpp.
#pragma once
#include "hw_classes.h"

hw_uint<16> difference(hw_uint<40>& cross) {
  uint8_t centre = (uint8_t) cross.extract<0, 7>();
  uint8_t above = (uint8_t) cross.extract<8, 15>();
  uint8_t below = (uint8_t) cross.extract<16, 23>();
  uint8_t left = (uint8_t) cross.extract<24, 31>();
  uint8_t right = (uint8_t) cross.extract<32, 39>();
  int16_t result = centre - (above + below + left + right) / 4;
  return result;
}

hw_uint<8> boost(hw_uint<8>& padded, hw_uint<16>& detail) {
  uint8_t pixel = (uint8_t) padded.extract<0, 7>();
  int16_t change = (int16_t) detail.extract<0, 15>();

  // Rises steeply and then levels off, so that strong edges get no halo.
  uint8_t limiter[64];
  for (int i = 0; i < 64; i++) {
    limiter[i] = 48 * i / (i + 16);
  }

  int step = limiter[min(abs(change), 63)];
  return max(min(pixel + (change < 0 ? -step : step), 255), 0);
}
