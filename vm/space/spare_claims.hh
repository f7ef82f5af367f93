// Claims on private memory that a core keeps for its next fork, after the sloppy counters of
// Boyd-Wickizer et al. (OSDI 2010).
//
// Sibling processes share the pages of their parent. If each of their own children counted itself
// on those pages and off again, the siblings would meet on every count. So when such a grandchild
// lets go of a page that at least two others still have, its core keeps the claim, and gives it to
// the next child that needs one. A spare that goes unused for a grace period is dropped. Until then
// its page seems to have one more owner, which at worst costs a copy.
#pragma once

#include "vm/space/page_state.hh"

// The states have frames.
namespace spare_claims {

bool take_spare(PageState state);
bool add_spare(PageState state);

// In place of share_frame().
inline void share(PageState state) {
  if (state.sharers() == 0 || !take_spare(state)) state.share_frame();
}
// In place of drop_frame(), unless it returns false.
inline bool keep(PageState state) { return state.sharers() >= 2 && add_spare(state); }

}  // namespace spare_claims
