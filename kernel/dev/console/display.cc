#include "kernel/dev/console/display.hh"

#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/arch/mmu/direct_map.hh"
#include "kernel/dev/console/font.hh"

namespace display {
namespace {

constexpr unsigned kCellWidth = font::kWidth + 1, kCellHeight = font::kHeight + 2;

// Nothing is known about a cell that has not been drawn yet.
std::array<std::array<std::optional<Cell>, kMaxColumns>, kMaxRows> shown;
bool is_in_reach;

const Framebuffer& video() { return boot_info().framebuffer; }

// The largest that leaves room for 80 columns and 25 rows.
unsigned magnification() {
  return std::max(1u,
                  std::min(video().width / (80 * kCellWidth), video().height / (25 * kCellHeight)));
}

void draw_text(unsigned column, unsigned row, Cell cell) {
  constexpr u16 kGreyOnBlack = 0x0700, kBlackOnGrey = 0x7000;
  auto* line = at_physical<volatile u16>(video().address + row * video().pitch);
  line[column] = (cell.inverse ? kBlackOnGrey : kGreyOnBlack) | static_cast<u8>(cell.character);
}

// All ones are white and all zeros are black, wherever a pixel keeps its colours.
void draw_pixels(unsigned column, unsigned row, Cell cell) {
  unsigned scale = magnification(), width = kCellWidth * scale, height = kCellHeight * scale;
  unsigned depth = (video().bits_per_pixel + 7) / 8;
  for (unsigned y = 0; y < height; y++) {
    u64 pixel = video().address + u64{row * height + y} * video().pitch + column * width * depth;
    for (unsigned x = 0; x < width; x++, pixel += depth) {
      bool inked = cell.character && font::inked(cell.character, x / scale, y / scale - 1);
      u32 colour = inked != cell.inverse ? ~0u : 0;
      if (depth == sizeof colour) {
        *at_physical<volatile u32>(pixel) = colour;
      } else {
        for (unsigned byte = 0; byte < depth; byte++)
          *at_physical<volatile u8>(pixel + byte) = colour;
      }
    }
  }
}

}  // namespace

Size size() {
  Size all = {video().width, video().height};
  if (video().kind == Framebuffer::kColour) {
    all = {all.columns / (kCellWidth * magnification()),
           all.rows / (kCellHeight * magnification())};
  } else if (video().kind != Framebuffer::kText) {
    all = {};
  }
  return {std::min(all.columns, kMaxColumns), std::min(all.rows, kMaxRows)};
}

void show(unsigned column, unsigned row, Cell cell) {
  if (shown[row][column] == cell) return;
  shown[row][column] = cell;
  (video().kind == Framebuffer::kText ? draw_text : draw_pixels)(column, row, cell);
}

bool start() {
  if (is_in_reach || size().rows == 0) return is_in_reach;
  is_in_reach =
      direct_map::add(video().address, u64{video().pitch} * video().height,
                      video().kind == Framebuffer::kText ? direct_map::Kind::kRegisters
                                                         : direct_map::Kind::kFramebuffer);
  return is_in_reach;
}

}  // namespace display
