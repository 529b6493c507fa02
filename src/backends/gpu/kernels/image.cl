// Each item makes one element of a dense f32 result. So an adjoint gathers what its op would scatter, and needs no
// atomics.

#include "backends/gpu/calls/image.h"

IN_MEMORY(BlendTerm)

enum { kNowhere = -1 };

struct Point {
  i64 plane;
  int y;
  int x;
};

FUNCTION Point point_of(i64 index, int height, int width) {
  const i64 line = quotient(index, width);
  const i64 plane = quotient(line, height);
  const Point point = {plane, int(line - plane * height), int(index - line * width)};
  return point;
}

/// The pixel under a tap of the window at `place`, or kNowhere in the padding.
FUNCTION int pixel_under(const WindowSlide slide, int place, int tap) {
  const int pixel = place * slide.stride - slide.padding + tap * slide.dilation;
  return pixel >= 0 && pixel < slide.size ? pixel : kNowhere;
}

/// The place of the window that has this tap on `pixel`, or kNowhere.
FUNCTION int place_over(const WindowSlide slide, int pixel, int tap) {
  const int start = pixel + slide.padding - tap * slide.dilation;
  const int place = start / slide.stride;
  return start >= 0 && place * slide.stride == start && place < slide.places ? place : kNowhere;
}

KERNEL void unfold_windows(INPUT(pixels), OUTPUT(columns), CALL(WindowsCall)) {
  if (GLOBAL_ITEM >= call.count) return;
  const Point place = point_of(GLOBAL_ITEM, call.down.places, call.across.places);
  const Point tap = point_of(place.plane, call.down.taps, call.across.taps);
  const int y = pixel_under(call.down, place.y, tap.y);
  const int x = pixel_under(call.across, place.x, tap.x);
  Bytes plane = BYTES(pixels) + 4 * tap.plane * call.down.size * call.across.size;
  ELEMENT(float, columns, GLOBAL_ITEM) =
      y == kNowhere || x == kNowhere ? 0 : AT(float, plane, y * call.across.size + x);
}

/// Sums what the windows over a pixel hold for it. They hold a term for each tap, unless `choices` are given: then
/// each has one term, for the pixel that it chose.
KERNEL void fold_windows(INPUT(terms), INPUT(choices), OUTPUT(pixels), CALL(WindowsCall)) {
  if (GLOBAL_ITEM >= call.count) return;
  const Point pixel = point_of(GLOBAL_ITEM, call.down.size, call.across.size);
  const i64 places = call.down.places * call.across.places;
  float sum = 0;
  for (int tap_y = 0; tap_y < call.down.taps; ++tap_y) {
    const int y = place_over(call.down, pixel.y, tap_y);
    if (y == kNowhere) continue;
    for (int tap_x = 0; tap_x < call.across.taps; ++tap_x) {
      const int x = place_over(call.across, pixel.x, tap_x);
      if (x == kNowhere) continue;
      const int place = y * call.across.places + x;
      if (!IS_GIVEN(choices)) {
        sum +=
            ELEMENT(float, terms, ((pixel.plane * call.down.taps + tap_y) * call.across.taps + tap_x) * places + place);
      } else if (ELEMENT(i32, choices, pixel.plane * places + place) == pixel.y * call.across.size + pixel.x) {
        sum += ELEMENT(float, terms, pixel.plane * places + place);
      }
    }
  }
  ELEMENT(float, pixels, GLOBAL_ITEM) = sum;
}

/// Chooses each window's last NaN, or else the first of its largest pixels. Either result may be absent.
KERNEL void choose_largest(INPUT(pixels), OUTPUT(maxima), OUTPUT(choices), CALL(WindowsCall)) {
  if (GLOBAL_ITEM >= call.count) return;
  const Point place = point_of(GLOBAL_ITEM, call.down.places, call.across.places);
  Bytes plane = BYTES(pixels) + 4 * place.plane * call.down.size * call.across.size;
  float largest = -INFINITY;
  int choice = kNowhere;
  for (int tap_y = 0; tap_y < call.down.taps; ++tap_y) {
    const int y = pixel_under(call.down, place.y, tap_y);
    if (y == kNowhere) continue;
    for (int tap_x = 0; tap_x < call.across.taps; ++tap_x) {
      const int x = pixel_under(call.across, place.x, tap_x);
      if (x == kNowhere) continue;
      const int pixel = y * call.across.size + x;
      const float value = AT(float, plane, pixel);
      if (choice == kNowhere || value > largest || value != value) {
        largest = value;
        choice = pixel;
      }
    }
  }
  if (IS_GIVEN(maxima)) ELEMENT(float, maxima, GLOBAL_ITEM) = largest;
  if (IS_GIVEN(choices)) ELEMENT(i32, choices, GLOBAL_ITEM) = choice;
}

/// Along each axis, index i of the result has the terms from starts[i] up to starts[i + 1].
KERNEL void resize(INPUT(source), INPUT(starts_down), INPUT(terms_down), INPUT(starts_across), INPUT(terms_across),
                   OUTPUT(result), CALL(ResizeCall)) {
  if (GLOBAL_ITEM >= call.count) return;
  const Point point = point_of(GLOBAL_ITEM, call.height, call.width);
  float sum = 0;
  for (int i = ELEMENT(i32, starts_down, point.y); i < ELEMENT(i32, starts_down, point.y + 1); ++i) {
    const BlendTerm down = ELEMENT(BlendTerm, terms_down, i);
    Bytes row = BYTES(source) + 4 * (point.plane * call.source_height + down.source) * call.source_width;
    float blend = 0;
    for (int j = ELEMENT(i32, starts_across, point.x); j < ELEMENT(i32, starts_across, point.x + 1); ++j) {
      const BlendTerm across = ELEMENT(BlendTerm, terms_across, j);
      blend = fma(across.weight, AT(float, row, across.source), blend);
    }
    sum = fma(down.weight, blend, sum);
  }
  ELEMENT(float, result, GLOBAL_ITEM) = sum;
}
