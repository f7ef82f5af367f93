#include "kernel/net/socket/parcel.hh"

PER_CORE static PerCore<Parcel::Sweep*> outermost_sweep;

[[gnu::noinline]] void Parcel::discard() {
  if (!has_files()) {
    delete this;
  } else if (Sweep* sweep = outermost_sweep.get()) {
    next_discarded_ = std::exchange(sweep->discarded_, this);
  } else {
    retire();
  }
}

void Parcel::reclaim() {
  Sweep sweep;
  delete this;
}

bool Parcel::Sweep::is_under_way() { return outermost_sweep.get(); }

Parcel::Sweep::Sweep() {
  if (!outermost_sweep.get()) outermost_sweep.set(this);
}

Parcel::Sweep::~Sweep() {
  while (discarded_) delete std::exchange(discarded_, discarded_->next_discarded_);
  if (outermost_sweep.get() == this) outermost_sweep.set(nullptr);
}
