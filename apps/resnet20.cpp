// ResNet-20 for CIFAR-10 (He, Zhang, Ren and Sun, 2015), with batch norm folded into the convolutions.
// Written by networks/write_resnet20.py. The weights are yours:
//   hwgen build apps/resnet20.cpp --weights DIR --calibrate IMAGES

#include <cstdlib>
#include <hpvm.h>
#include <tensorUtils.h>

void convolution_1_1_1_1_node(void *t0, size_t t0_bytes, void *t1, size_t t1_bytes) {
  __hpvm__attributes(2, t0, t1, 0);
  void *r = __hpvm__tensor_convolution(t0, t1, 1, 1, 1, 1);
  __hpvm__return(2, r, (size_t)0);
}

void add_node(void *t0, size_t t0_bytes, void *t1, size_t t1_bytes) {
  __hpvm__attributes(2, t0, t1, 0);
  void *r = __hpvm__tensor_add(t0, t1);
  __hpvm__return(2, r, (size_t)0);
}

void relu_node(void *t0, size_t t0_bytes) {
  __hpvm__attributes(1, t0, 0);
  void *r = __hpvm__tensor_relu(t0);
  __hpvm__return(2, r, (size_t)0);
}

void convolution_1_1_2_2_node(void *t0, size_t t0_bytes, void *t1, size_t t1_bytes) {
  __hpvm__attributes(2, t0, t1, 0);
  void *r = __hpvm__tensor_convolution(t0, t1, 1, 1, 2, 2);
  __hpvm__return(2, r, (size_t)0);
}

void convolution_0_0_2_2_node(void *t0, size_t t0_bytes, void *t1, size_t t1_bytes) {
  __hpvm__attributes(2, t0, t1, 0);
  void *r = __hpvm__tensor_convolution(t0, t1, 0, 0, 2, 2);
  __hpvm__return(2, r, (size_t)0);
}

void pool_mean_8_8_0_0_8_8_node(void *t0, size_t t0_bytes) {
  __hpvm__attributes(1, t0, 0);
  void *r = __hpvm__tensor_pool_mean(t0, 8, 8, 0, 0, 8, 8);
  __hpvm__return(2, r, (size_t)0);
}

void mul_node(void *t0, size_t t0_bytes, void *t1, size_t t1_bytes) {
  __hpvm__attributes(2, t0, t1, 0);
  void *r = __hpvm__tensor_mul(t0, t1);
  __hpvm__return(2, r, (size_t)0);
}

void softmax_node(void *t0, size_t t0_bytes) {
  __hpvm__attributes(1, t0, 0);
  void *r = __hpvm__tensor_softmax(t0);
  __hpvm__return(2, r, (size_t)0);
}

void root(void *input, size_t input_bytes,
          void *conv2d_1_w, size_t conv2d_1_w_bytes,
          void *conv2d_1_b, size_t conv2d_1_b_bytes,
          void *conv2d_2_w, size_t conv2d_2_w_bytes,
          void *conv2d_2_b, size_t conv2d_2_b_bytes,
          void *conv2d_3_w, size_t conv2d_3_w_bytes,
          void *conv2d_3_b, size_t conv2d_3_b_bytes,
          void *conv2d_4_w, size_t conv2d_4_w_bytes,
          void *conv2d_4_b, size_t conv2d_4_b_bytes,
          void *conv2d_5_w, size_t conv2d_5_w_bytes,
          void *conv2d_5_b, size_t conv2d_5_b_bytes,
          void *conv2d_6_w, size_t conv2d_6_w_bytes,
          void *conv2d_6_b, size_t conv2d_6_b_bytes,
          void *conv2d_7_w, size_t conv2d_7_w_bytes,
          void *conv2d_7_b, size_t conv2d_7_b_bytes,
          void *conv2d_8_w, size_t conv2d_8_w_bytes,
          void *conv2d_8_b, size_t conv2d_8_b_bytes,
          void *conv2d_9_w, size_t conv2d_9_w_bytes,
          void *conv2d_9_b, size_t conv2d_9_b_bytes,
          void *conv2d_10_w, size_t conv2d_10_w_bytes,
          void *conv2d_10_b, size_t conv2d_10_b_bytes,
          void *conv2d_11_w, size_t conv2d_11_w_bytes,
          void *conv2d_11_b, size_t conv2d_11_b_bytes,
          void *conv2d_12_w, size_t conv2d_12_w_bytes,
          void *conv2d_12_b, size_t conv2d_12_b_bytes,
          void *conv2d_13_w, size_t conv2d_13_w_bytes,
          void *conv2d_13_b, size_t conv2d_13_b_bytes,
          void *conv2d_14_w, size_t conv2d_14_w_bytes,
          void *conv2d_14_b, size_t conv2d_14_b_bytes,
          void *conv2d_15_w, size_t conv2d_15_w_bytes,
          void *conv2d_15_b, size_t conv2d_15_b_bytes,
          void *conv2d_16_w, size_t conv2d_16_w_bytes,
          void *conv2d_16_b, size_t conv2d_16_b_bytes,
          void *conv2d_17_w, size_t conv2d_17_w_bytes,
          void *conv2d_17_b, size_t conv2d_17_b_bytes,
          void *conv2d_18_w, size_t conv2d_18_w_bytes,
          void *conv2d_18_b, size_t conv2d_18_b_bytes,
          void *conv2d_19_w, size_t conv2d_19_w_bytes,
          void *conv2d_19_b, size_t conv2d_19_b_bytes,
          void *conv2d_20_w, size_t conv2d_20_w_bytes,
          void *conv2d_20_b, size_t conv2d_20_b_bytes,
          void *conv2d_21_w, size_t conv2d_21_w_bytes,
          void *conv2d_21_b, size_t conv2d_21_b_bytes,
          void *dense_1_w, size_t dense_1_w_bytes,
          void *dense_1_b, size_t dense_1_b_bytes) {
  void *convolution_0 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__bindIn(convolution_0, 0, 0, 0); __hpvm__bindIn(convolution_0, 1, 1, 0);
  __hpvm__bindIn(convolution_0, 2, 2, 0); __hpvm__bindIn(convolution_0, 3, 3, 0);
  void *add_1 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_0, add_1, 1, 0, 0, 0); __hpvm__edge(convolution_0, add_1, 1, 1, 1, 0);
  __hpvm__bindIn(add_1, 4, 2, 0); __hpvm__bindIn(add_1, 5, 3, 0);
  void *relu_2 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_1, relu_2, 1, 0, 0, 0); __hpvm__edge(add_1, relu_2, 1, 1, 1, 0);
  void *convolution_3 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_2, convolution_3, 1, 0, 0, 0); __hpvm__edge(relu_2, convolution_3, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_3, 6, 2, 0); __hpvm__bindIn(convolution_3, 7, 3, 0);
  void *add_4 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_3, add_4, 1, 0, 0, 0); __hpvm__edge(convolution_3, add_4, 1, 1, 1, 0);
  __hpvm__bindIn(add_4, 8, 2, 0); __hpvm__bindIn(add_4, 9, 3, 0);
  void *relu_5 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_4, relu_5, 1, 0, 0, 0); __hpvm__edge(add_4, relu_5, 1, 1, 1, 0);
  void *convolution_6 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_5, convolution_6, 1, 0, 0, 0); __hpvm__edge(relu_5, convolution_6, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_6, 10, 2, 0); __hpvm__bindIn(convolution_6, 11, 3, 0);
  void *add_7 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_6, add_7, 1, 0, 0, 0); __hpvm__edge(convolution_6, add_7, 1, 1, 1, 0);
  __hpvm__bindIn(add_7, 12, 2, 0); __hpvm__bindIn(add_7, 13, 3, 0);
  void *add_8 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(relu_2, add_8, 1, 0, 0, 0); __hpvm__edge(relu_2, add_8, 1, 1, 1, 0);
  __hpvm__edge(add_7, add_8, 1, 0, 2, 0); __hpvm__edge(add_7, add_8, 1, 1, 3, 0);
  void *relu_9 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_8, relu_9, 1, 0, 0, 0); __hpvm__edge(add_8, relu_9, 1, 1, 1, 0);
  void *convolution_10 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_9, convolution_10, 1, 0, 0, 0); __hpvm__edge(relu_9, convolution_10, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_10, 14, 2, 0); __hpvm__bindIn(convolution_10, 15, 3, 0);
  void *add_11 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_10, add_11, 1, 0, 0, 0); __hpvm__edge(convolution_10, add_11, 1, 1, 1, 0);
  __hpvm__bindIn(add_11, 16, 2, 0); __hpvm__bindIn(add_11, 17, 3, 0);
  void *relu_12 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_11, relu_12, 1, 0, 0, 0); __hpvm__edge(add_11, relu_12, 1, 1, 1, 0);
  void *convolution_13 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_12, convolution_13, 1, 0, 0, 0); __hpvm__edge(relu_12, convolution_13, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_13, 18, 2, 0); __hpvm__bindIn(convolution_13, 19, 3, 0);
  void *add_14 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_13, add_14, 1, 0, 0, 0); __hpvm__edge(convolution_13, add_14, 1, 1, 1, 0);
  __hpvm__bindIn(add_14, 20, 2, 0); __hpvm__bindIn(add_14, 21, 3, 0);
  void *add_15 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(relu_9, add_15, 1, 0, 0, 0); __hpvm__edge(relu_9, add_15, 1, 1, 1, 0);
  __hpvm__edge(add_14, add_15, 1, 0, 2, 0); __hpvm__edge(add_14, add_15, 1, 1, 3, 0);
  void *relu_16 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_15, relu_16, 1, 0, 0, 0); __hpvm__edge(add_15, relu_16, 1, 1, 1, 0);
  void *convolution_17 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_16, convolution_17, 1, 0, 0, 0); __hpvm__edge(relu_16, convolution_17, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_17, 22, 2, 0); __hpvm__bindIn(convolution_17, 23, 3, 0);
  void *add_18 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_17, add_18, 1, 0, 0, 0); __hpvm__edge(convolution_17, add_18, 1, 1, 1, 0);
  __hpvm__bindIn(add_18, 24, 2, 0); __hpvm__bindIn(add_18, 25, 3, 0);
  void *relu_19 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_18, relu_19, 1, 0, 0, 0); __hpvm__edge(add_18, relu_19, 1, 1, 1, 0);
  void *convolution_20 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_19, convolution_20, 1, 0, 0, 0); __hpvm__edge(relu_19, convolution_20, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_20, 26, 2, 0); __hpvm__bindIn(convolution_20, 27, 3, 0);
  void *add_21 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_20, add_21, 1, 0, 0, 0); __hpvm__edge(convolution_20, add_21, 1, 1, 1, 0);
  __hpvm__bindIn(add_21, 28, 2, 0); __hpvm__bindIn(add_21, 29, 3, 0);
  void *add_22 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(relu_16, add_22, 1, 0, 0, 0); __hpvm__edge(relu_16, add_22, 1, 1, 1, 0);
  __hpvm__edge(add_21, add_22, 1, 0, 2, 0); __hpvm__edge(add_21, add_22, 1, 1, 3, 0);
  void *relu_23 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_22, relu_23, 1, 0, 0, 0); __hpvm__edge(add_22, relu_23, 1, 1, 1, 0);
  void *convolution_24 = __hpvm__createNodeND(0, convolution_1_1_2_2_node);
  __hpvm__edge(relu_23, convolution_24, 1, 0, 0, 0); __hpvm__edge(relu_23, convolution_24, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_24, 30, 2, 0); __hpvm__bindIn(convolution_24, 31, 3, 0);
  void *add_25 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_24, add_25, 1, 0, 0, 0); __hpvm__edge(convolution_24, add_25, 1, 1, 1, 0);
  __hpvm__bindIn(add_25, 32, 2, 0); __hpvm__bindIn(add_25, 33, 3, 0);
  void *relu_26 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_25, relu_26, 1, 0, 0, 0); __hpvm__edge(add_25, relu_26, 1, 1, 1, 0);
  void *convolution_27 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_26, convolution_27, 1, 0, 0, 0); __hpvm__edge(relu_26, convolution_27, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_27, 34, 2, 0); __hpvm__bindIn(convolution_27, 35, 3, 0);
  void *add_28 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_27, add_28, 1, 0, 0, 0); __hpvm__edge(convolution_27, add_28, 1, 1, 1, 0);
  __hpvm__bindIn(add_28, 36, 2, 0); __hpvm__bindIn(add_28, 37, 3, 0);
  void *convolution_29 = __hpvm__createNodeND(0, convolution_0_0_2_2_node);
  __hpvm__edge(relu_23, convolution_29, 1, 0, 0, 0); __hpvm__edge(relu_23, convolution_29, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_29, 38, 2, 0); __hpvm__bindIn(convolution_29, 39, 3, 0);
  void *add_30 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_29, add_30, 1, 0, 0, 0); __hpvm__edge(convolution_29, add_30, 1, 1, 1, 0);
  __hpvm__bindIn(add_30, 40, 2, 0); __hpvm__bindIn(add_30, 41, 3, 0);
  void *add_31 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(add_30, add_31, 1, 0, 0, 0); __hpvm__edge(add_30, add_31, 1, 1, 1, 0);
  __hpvm__edge(add_28, add_31, 1, 0, 2, 0); __hpvm__edge(add_28, add_31, 1, 1, 3, 0);
  void *relu_32 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_31, relu_32, 1, 0, 0, 0); __hpvm__edge(add_31, relu_32, 1, 1, 1, 0);
  void *convolution_33 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_32, convolution_33, 1, 0, 0, 0); __hpvm__edge(relu_32, convolution_33, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_33, 42, 2, 0); __hpvm__bindIn(convolution_33, 43, 3, 0);
  void *add_34 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_33, add_34, 1, 0, 0, 0); __hpvm__edge(convolution_33, add_34, 1, 1, 1, 0);
  __hpvm__bindIn(add_34, 44, 2, 0); __hpvm__bindIn(add_34, 45, 3, 0);
  void *relu_35 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_34, relu_35, 1, 0, 0, 0); __hpvm__edge(add_34, relu_35, 1, 1, 1, 0);
  void *convolution_36 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_35, convolution_36, 1, 0, 0, 0); __hpvm__edge(relu_35, convolution_36, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_36, 46, 2, 0); __hpvm__bindIn(convolution_36, 47, 3, 0);
  void *add_37 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_36, add_37, 1, 0, 0, 0); __hpvm__edge(convolution_36, add_37, 1, 1, 1, 0);
  __hpvm__bindIn(add_37, 48, 2, 0); __hpvm__bindIn(add_37, 49, 3, 0);
  void *add_38 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(relu_32, add_38, 1, 0, 0, 0); __hpvm__edge(relu_32, add_38, 1, 1, 1, 0);
  __hpvm__edge(add_37, add_38, 1, 0, 2, 0); __hpvm__edge(add_37, add_38, 1, 1, 3, 0);
  void *relu_39 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_38, relu_39, 1, 0, 0, 0); __hpvm__edge(add_38, relu_39, 1, 1, 1, 0);
  void *convolution_40 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_39, convolution_40, 1, 0, 0, 0); __hpvm__edge(relu_39, convolution_40, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_40, 50, 2, 0); __hpvm__bindIn(convolution_40, 51, 3, 0);
  void *add_41 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_40, add_41, 1, 0, 0, 0); __hpvm__edge(convolution_40, add_41, 1, 1, 1, 0);
  __hpvm__bindIn(add_41, 52, 2, 0); __hpvm__bindIn(add_41, 53, 3, 0);
  void *relu_42 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_41, relu_42, 1, 0, 0, 0); __hpvm__edge(add_41, relu_42, 1, 1, 1, 0);
  void *convolution_43 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_42, convolution_43, 1, 0, 0, 0); __hpvm__edge(relu_42, convolution_43, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_43, 54, 2, 0); __hpvm__bindIn(convolution_43, 55, 3, 0);
  void *add_44 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_43, add_44, 1, 0, 0, 0); __hpvm__edge(convolution_43, add_44, 1, 1, 1, 0);
  __hpvm__bindIn(add_44, 56, 2, 0); __hpvm__bindIn(add_44, 57, 3, 0);
  void *add_45 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(relu_39, add_45, 1, 0, 0, 0); __hpvm__edge(relu_39, add_45, 1, 1, 1, 0);
  __hpvm__edge(add_44, add_45, 1, 0, 2, 0); __hpvm__edge(add_44, add_45, 1, 1, 3, 0);
  void *relu_46 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_45, relu_46, 1, 0, 0, 0); __hpvm__edge(add_45, relu_46, 1, 1, 1, 0);
  void *convolution_47 = __hpvm__createNodeND(0, convolution_1_1_2_2_node);
  __hpvm__edge(relu_46, convolution_47, 1, 0, 0, 0); __hpvm__edge(relu_46, convolution_47, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_47, 58, 2, 0); __hpvm__bindIn(convolution_47, 59, 3, 0);
  void *add_48 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_47, add_48, 1, 0, 0, 0); __hpvm__edge(convolution_47, add_48, 1, 1, 1, 0);
  __hpvm__bindIn(add_48, 60, 2, 0); __hpvm__bindIn(add_48, 61, 3, 0);
  void *relu_49 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_48, relu_49, 1, 0, 0, 0); __hpvm__edge(add_48, relu_49, 1, 1, 1, 0);
  void *convolution_50 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_49, convolution_50, 1, 0, 0, 0); __hpvm__edge(relu_49, convolution_50, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_50, 62, 2, 0); __hpvm__bindIn(convolution_50, 63, 3, 0);
  void *add_51 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_50, add_51, 1, 0, 0, 0); __hpvm__edge(convolution_50, add_51, 1, 1, 1, 0);
  __hpvm__bindIn(add_51, 64, 2, 0); __hpvm__bindIn(add_51, 65, 3, 0);
  void *convolution_52 = __hpvm__createNodeND(0, convolution_0_0_2_2_node);
  __hpvm__edge(relu_46, convolution_52, 1, 0, 0, 0); __hpvm__edge(relu_46, convolution_52, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_52, 66, 2, 0); __hpvm__bindIn(convolution_52, 67, 3, 0);
  void *add_53 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_52, add_53, 1, 0, 0, 0); __hpvm__edge(convolution_52, add_53, 1, 1, 1, 0);
  __hpvm__bindIn(add_53, 68, 2, 0); __hpvm__bindIn(add_53, 69, 3, 0);
  void *add_54 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(add_53, add_54, 1, 0, 0, 0); __hpvm__edge(add_53, add_54, 1, 1, 1, 0);
  __hpvm__edge(add_51, add_54, 1, 0, 2, 0); __hpvm__edge(add_51, add_54, 1, 1, 3, 0);
  void *relu_55 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_54, relu_55, 1, 0, 0, 0); __hpvm__edge(add_54, relu_55, 1, 1, 1, 0);
  void *convolution_56 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_55, convolution_56, 1, 0, 0, 0); __hpvm__edge(relu_55, convolution_56, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_56, 70, 2, 0); __hpvm__bindIn(convolution_56, 71, 3, 0);
  void *add_57 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_56, add_57, 1, 0, 0, 0); __hpvm__edge(convolution_56, add_57, 1, 1, 1, 0);
  __hpvm__bindIn(add_57, 72, 2, 0); __hpvm__bindIn(add_57, 73, 3, 0);
  void *relu_58 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_57, relu_58, 1, 0, 0, 0); __hpvm__edge(add_57, relu_58, 1, 1, 1, 0);
  void *convolution_59 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_58, convolution_59, 1, 0, 0, 0); __hpvm__edge(relu_58, convolution_59, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_59, 74, 2, 0); __hpvm__bindIn(convolution_59, 75, 3, 0);
  void *add_60 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_59, add_60, 1, 0, 0, 0); __hpvm__edge(convolution_59, add_60, 1, 1, 1, 0);
  __hpvm__bindIn(add_60, 76, 2, 0); __hpvm__bindIn(add_60, 77, 3, 0);
  void *add_61 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(relu_55, add_61, 1, 0, 0, 0); __hpvm__edge(relu_55, add_61, 1, 1, 1, 0);
  __hpvm__edge(add_60, add_61, 1, 0, 2, 0); __hpvm__edge(add_60, add_61, 1, 1, 3, 0);
  void *relu_62 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_61, relu_62, 1, 0, 0, 0); __hpvm__edge(add_61, relu_62, 1, 1, 1, 0);
  void *convolution_63 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_62, convolution_63, 1, 0, 0, 0); __hpvm__edge(relu_62, convolution_63, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_63, 78, 2, 0); __hpvm__bindIn(convolution_63, 79, 3, 0);
  void *add_64 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_63, add_64, 1, 0, 0, 0); __hpvm__edge(convolution_63, add_64, 1, 1, 1, 0);
  __hpvm__bindIn(add_64, 80, 2, 0); __hpvm__bindIn(add_64, 81, 3, 0);
  void *relu_65 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_64, relu_65, 1, 0, 0, 0); __hpvm__edge(add_64, relu_65, 1, 1, 1, 0);
  void *convolution_66 = __hpvm__createNodeND(0, convolution_1_1_1_1_node);
  __hpvm__edge(relu_65, convolution_66, 1, 0, 0, 0); __hpvm__edge(relu_65, convolution_66, 1, 1, 1, 0);
  __hpvm__bindIn(convolution_66, 82, 2, 0); __hpvm__bindIn(convolution_66, 83, 3, 0);
  void *add_67 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(convolution_66, add_67, 1, 0, 0, 0); __hpvm__edge(convolution_66, add_67, 1, 1, 1, 0);
  __hpvm__bindIn(add_67, 84, 2, 0); __hpvm__bindIn(add_67, 85, 3, 0);
  void *add_68 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(relu_62, add_68, 1, 0, 0, 0); __hpvm__edge(relu_62, add_68, 1, 1, 1, 0);
  __hpvm__edge(add_67, add_68, 1, 0, 2, 0); __hpvm__edge(add_67, add_68, 1, 1, 3, 0);
  void *relu_69 = __hpvm__createNodeND(0, relu_node);
  __hpvm__edge(add_68, relu_69, 1, 0, 0, 0); __hpvm__edge(add_68, relu_69, 1, 1, 1, 0);
  void *pool_mean_70 = __hpvm__createNodeND(0, pool_mean_8_8_0_0_8_8_node);
  __hpvm__edge(relu_69, pool_mean_70, 1, 0, 0, 0); __hpvm__edge(relu_69, pool_mean_70, 1, 1, 1, 0);
  void *mul_71 = __hpvm__createNodeND(0, mul_node);
  __hpvm__edge(pool_mean_70, mul_71, 1, 0, 0, 0); __hpvm__edge(pool_mean_70, mul_71, 1, 1, 1, 0);
  __hpvm__bindIn(mul_71, 86, 2, 0); __hpvm__bindIn(mul_71, 87, 3, 0);
  void *add_72 = __hpvm__createNodeND(0, add_node);
  __hpvm__edge(mul_71, add_72, 1, 0, 0, 0); __hpvm__edge(mul_71, add_72, 1, 1, 1, 0);
  __hpvm__bindIn(add_72, 88, 2, 0); __hpvm__bindIn(add_72, 89, 3, 0);
  void *softmax_73 = __hpvm__createNodeND(0, softmax_node);
  __hpvm__edge(add_72, softmax_73, 1, 0, 0, 0); __hpvm__edge(add_72, softmax_73, 1, 1, 1, 0);
  __hpvm__bindOut(softmax_73, 0, 0, 0); __hpvm__bindOut(softmax_73, 1, 1, 0);
}

typedef struct __attribute__((__packed__)) {
  void *input; size_t input_bytes;
  void *conv2d_1_w; size_t conv2d_1_w_bytes;
  void *conv2d_1_b; size_t conv2d_1_b_bytes;
  void *conv2d_2_w; size_t conv2d_2_w_bytes;
  void *conv2d_2_b; size_t conv2d_2_b_bytes;
  void *conv2d_3_w; size_t conv2d_3_w_bytes;
  void *conv2d_3_b; size_t conv2d_3_b_bytes;
  void *conv2d_4_w; size_t conv2d_4_w_bytes;
  void *conv2d_4_b; size_t conv2d_4_b_bytes;
  void *conv2d_5_w; size_t conv2d_5_w_bytes;
  void *conv2d_5_b; size_t conv2d_5_b_bytes;
  void *conv2d_6_w; size_t conv2d_6_w_bytes;
  void *conv2d_6_b; size_t conv2d_6_b_bytes;
  void *conv2d_7_w; size_t conv2d_7_w_bytes;
  void *conv2d_7_b; size_t conv2d_7_b_bytes;
  void *conv2d_8_w; size_t conv2d_8_w_bytes;
  void *conv2d_8_b; size_t conv2d_8_b_bytes;
  void *conv2d_9_w; size_t conv2d_9_w_bytes;
  void *conv2d_9_b; size_t conv2d_9_b_bytes;
  void *conv2d_10_w; size_t conv2d_10_w_bytes;
  void *conv2d_10_b; size_t conv2d_10_b_bytes;
  void *conv2d_11_w; size_t conv2d_11_w_bytes;
  void *conv2d_11_b; size_t conv2d_11_b_bytes;
  void *conv2d_12_w; size_t conv2d_12_w_bytes;
  void *conv2d_12_b; size_t conv2d_12_b_bytes;
  void *conv2d_13_w; size_t conv2d_13_w_bytes;
  void *conv2d_13_b; size_t conv2d_13_b_bytes;
  void *conv2d_14_w; size_t conv2d_14_w_bytes;
  void *conv2d_14_b; size_t conv2d_14_b_bytes;
  void *conv2d_15_w; size_t conv2d_15_w_bytes;
  void *conv2d_15_b; size_t conv2d_15_b_bytes;
  void *conv2d_16_w; size_t conv2d_16_w_bytes;
  void *conv2d_16_b; size_t conv2d_16_b_bytes;
  void *conv2d_17_w; size_t conv2d_17_w_bytes;
  void *conv2d_17_b; size_t conv2d_17_b_bytes;
  void *conv2d_18_w; size_t conv2d_18_w_bytes;
  void *conv2d_18_b; size_t conv2d_18_b_bytes;
  void *conv2d_19_w; size_t conv2d_19_w_bytes;
  void *conv2d_19_b; size_t conv2d_19_b_bytes;
  void *conv2d_20_w; size_t conv2d_20_w_bytes;
  void *conv2d_20_b; size_t conv2d_20_b_bytes;
  void *conv2d_21_w; size_t conv2d_21_w_bytes;
  void *conv2d_21_b; size_t conv2d_21_b_bytes;
  void *dense_1_w; size_t dense_1_w_bytes;
  void *dense_1_b; size_t dense_1_b_bytes;
  void *result; size_t result_bytes;
} RootIn;

int main() {
  __hpvm__init();
  RootIn *args = (RootIn *)calloc(1, sizeof(RootIn));
  args->conv2d_1_w = readTrainedWeights("conv2d_1_w.bin", 0, 16, 3, 3, 3);
  args->conv2d_1_b = readTrainedWeights("conv2d_1_b.bin", 0, 1, 16, 1, 1);
  args->conv2d_2_w = readTrainedWeights("conv2d_2_w.bin", 0, 16, 16, 3, 3);
  args->conv2d_2_b = readTrainedWeights("conv2d_2_b.bin", 0, 1, 16, 1, 1);
  args->conv2d_3_w = readTrainedWeights("conv2d_3_w.bin", 0, 16, 16, 3, 3);
  args->conv2d_3_b = readTrainedWeights("conv2d_3_b.bin", 0, 1, 16, 1, 1);
  args->conv2d_4_w = readTrainedWeights("conv2d_4_w.bin", 0, 16, 16, 3, 3);
  args->conv2d_4_b = readTrainedWeights("conv2d_4_b.bin", 0, 1, 16, 1, 1);
  args->conv2d_5_w = readTrainedWeights("conv2d_5_w.bin", 0, 16, 16, 3, 3);
  args->conv2d_5_b = readTrainedWeights("conv2d_5_b.bin", 0, 1, 16, 1, 1);
  args->conv2d_6_w = readTrainedWeights("conv2d_6_w.bin", 0, 16, 16, 3, 3);
  args->conv2d_6_b = readTrainedWeights("conv2d_6_b.bin", 0, 1, 16, 1, 1);
  args->conv2d_7_w = readTrainedWeights("conv2d_7_w.bin", 0, 16, 16, 3, 3);
  args->conv2d_7_b = readTrainedWeights("conv2d_7_b.bin", 0, 1, 16, 1, 1);
  args->conv2d_8_w = readTrainedWeights("conv2d_8_w.bin", 0, 32, 16, 3, 3);
  args->conv2d_8_b = readTrainedWeights("conv2d_8_b.bin", 0, 1, 32, 1, 1);
  args->conv2d_9_w = readTrainedWeights("conv2d_9_w.bin", 0, 32, 32, 3, 3);
  args->conv2d_9_b = readTrainedWeights("conv2d_9_b.bin", 0, 1, 32, 1, 1);
  args->conv2d_10_w = readTrainedWeights("conv2d_10_w.bin", 0, 32, 16, 1, 1);
  args->conv2d_10_b = readTrainedWeights("conv2d_10_b.bin", 0, 1, 32, 1, 1);
  args->conv2d_11_w = readTrainedWeights("conv2d_11_w.bin", 0, 32, 32, 3, 3);
  args->conv2d_11_b = readTrainedWeights("conv2d_11_b.bin", 0, 1, 32, 1, 1);
  args->conv2d_12_w = readTrainedWeights("conv2d_12_w.bin", 0, 32, 32, 3, 3);
  args->conv2d_12_b = readTrainedWeights("conv2d_12_b.bin", 0, 1, 32, 1, 1);
  args->conv2d_13_w = readTrainedWeights("conv2d_13_w.bin", 0, 32, 32, 3, 3);
  args->conv2d_13_b = readTrainedWeights("conv2d_13_b.bin", 0, 1, 32, 1, 1);
  args->conv2d_14_w = readTrainedWeights("conv2d_14_w.bin", 0, 32, 32, 3, 3);
  args->conv2d_14_b = readTrainedWeights("conv2d_14_b.bin", 0, 1, 32, 1, 1);
  args->conv2d_15_w = readTrainedWeights("conv2d_15_w.bin", 0, 64, 32, 3, 3);
  args->conv2d_15_b = readTrainedWeights("conv2d_15_b.bin", 0, 1, 64, 1, 1);
  args->conv2d_16_w = readTrainedWeights("conv2d_16_w.bin", 0, 64, 64, 3, 3);
  args->conv2d_16_b = readTrainedWeights("conv2d_16_b.bin", 0, 1, 64, 1, 1);
  args->conv2d_17_w = readTrainedWeights("conv2d_17_w.bin", 0, 64, 32, 1, 1);
  args->conv2d_17_b = readTrainedWeights("conv2d_17_b.bin", 0, 1, 64, 1, 1);
  args->conv2d_18_w = readTrainedWeights("conv2d_18_w.bin", 0, 64, 64, 3, 3);
  args->conv2d_18_b = readTrainedWeights("conv2d_18_b.bin", 0, 1, 64, 1, 1);
  args->conv2d_19_w = readTrainedWeights("conv2d_19_w.bin", 0, 64, 64, 3, 3);
  args->conv2d_19_b = readTrainedWeights("conv2d_19_b.bin", 0, 1, 64, 1, 1);
  args->conv2d_20_w = readTrainedWeights("conv2d_20_w.bin", 0, 64, 64, 3, 3);
  args->conv2d_20_b = readTrainedWeights("conv2d_20_b.bin", 0, 1, 64, 1, 1);
  args->conv2d_21_w = readTrainedWeights("conv2d_21_w.bin", 0, 64, 64, 3, 3);
  args->conv2d_21_b = readTrainedWeights("conv2d_21_b.bin", 0, 1, 64, 1, 1);
  args->dense_1_w = readTrainedWeights("dense_1_w.bin", 0, 1, 1, 64, 10);
  args->dense_1_b = readTrainedWeights("dense_1_b.bin", 0, 1, 10, 1, 1);
  args->input = readInputBatch("input.bin", 0, 0, 1, 3, 32, 32);
  __hpvm__wait(__hpvm__launch(0, root, (void *)args));
  __hpvm__cleanup();
}
