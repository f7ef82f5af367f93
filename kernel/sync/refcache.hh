// Refcache: reference counts that cores change without sharing a cache line (Clements, Kaashoek
// and Zeldovich, EuroSys 2013).
//
// A scalable object's true count is its global count plus the deltas that cores have cached. Each
// core flushes its deltas once an epoch. Flushes come in any order, so a global count of zero is
// only a suspicion: the object is reviewed after every core has flushed again. If the count is
// then still zero, and no flush has touched it since (a dirty zero), the true count is zero.
//
// A flush writes the object. So for a *long-lived* one, a core holds back a positive delta for as
// long as the global count is positive too: the true count cannot then be zero.
//
// An eager object keeps its whole count in the global word, and so sees zero at once. That suits
// an object that one core uses, and one whose end a program can observe.
//
// Either way the object then expires, and is deleted after a further grace period. That makes any
// uncounted pointer a weak reference, if expire() clears it: borrow it, and call try_ref().
#pragma once

#include "kernel/lib/result.hh"
#include "kernel/sync/epoch.hh"

class Refcounted : public Retirable {
 public:
  // The last is for an object that no uncounted pointer leads to, which is deleted in place of
  // expiring.
  enum class Mode : u8 { kEager, kScalable, kScalableWithoutWeakReferences };

  // The caller has a reference, or has borrowed a scalable object from something that counts it.
  void ref(i64 count = 1) { adjust(count); }
  void unref(i64 count = 1) { adjust(-count); }
  // The same for an object that is always scalable. They do not read it.
  void ref_scalable();
  void unref_scalable();
  // For a reference that is probably the last. It writes the object, and saves a flush.
  void unref_last();
  // For any borrowed pointer. Fails if the object has expired.
  bool try_ref();

  bool scalable() const { return state_.load(relaxed) & kScalable; }
  // Acquire: these three pair with the last change of the count, in apply().
  bool expired() const { return state_.load(acquire) & kExpired; }
  i64 eager_count() const { return state_.load(acquire) / kOne; }
  // True only if the caller's reference is certainly the only one.
  bool unique() const { return state_.load(acquire) == kOne; }
  // A scalable object's true count, unless some core is flushing. It reads two lines of every
  // core's. A reference that is taken or dropped meanwhile may be missed.
  std::optional<i64> observe_count() const;

  // The caller of these has a reference. None writes if the mode is already so.
  void make_scalable();
  void make_scalable_for_long_life();  // it never becomes eager again
  // Zero goes unnoticed until the caller has let a grace period pass and called finish_eager(),
  // which it does only if this returned true.
  [[nodiscard]] bool begin_eager();
  void finish_eager() { apply(-kTransitionBias); }

  // Finds out whether a scalable object has just one reference, as a review finds a zero. The
  // caller knows of one that stays, and calls the second a grace period after the first succeeds.
  [[nodiscard]] bool begin_sole_review();
  [[nodiscard]] bool end_sole_review() {
    return state_.fetch_and(~(kUnderReview | kDirty)) == (state_when_sole() | kUnderReview);
  }

 protected:
  // The creator has the first reference.
  explicit Refcounted(Mode mode)
      : state_(kOne | (mode != Mode::kEager ? kScalable : 0) |
               (mode == Mode::kScalableWithoutWeakReferences ? kNoWeakReferences : 0)) {}

  // For a constructor.
  void expect_long_life() { state_.store(state_.load(relaxed) | kLongLived, relaxed); }

  // The last reference is gone, though borrowers may remain. For an eager object this runs inside
  // unref(), under whatever locks that caller holds. It must not sleep.
  virtual void expire() {}

 private:
  friend class DeltaCache;

  // The state word is the global count times kOne, plus these flags.
  static constexpr i64 kScalable = 1, kUnderReview = 2, kDirty = 4, kExpired = 8,
                       kNoWeakReferences = 16, kLongLived = 32, kOne = 64;
  static constexpr i64 kTransitionBias = i64{1} << 52;

  i64 state_when_sole() const;
  bool may_hold_back(i64 delta) const;
  void adjust(i64 delta);
  void apply(i64 delta);
  void apply_in_any_mode(i64 delta);
  void reclaim() final;

  std::atomic<i64> state_;
};

// One core's deltas, in a table of pairs of ways. An eviction writes the object, so with single
// ways two objects that happened to collide would break the rule at every use.
class DeltaCache {
 public:
  void add(Refcounted* object, i64 delta) {
    Way& way = way_for(object);
    if (way.object != object) [[unlikely]]
      return add_elsewhere(way, object, delta);
    way.delta += delta;
  }
  void flush() { flush_all_but(kMostHeldBack); }
  // For a core that will not flush again soon.
  void flush_held_back() {
    if (held_back_ > 0) flush_all_but(0);
  }
  bool needs_flush() const { return occupied_count_ > held_back_; }

 private:
  friend class Refcounted;
  static constexpr unsigned kWayBits = 12, kMostHeldBack = 16;
  struct Way {
    Refcounted* object;
    i64 delta;
  };
  Way& way_for(const Refcounted* object) {
    return ways_[hash_half_word(reinterpret_cast<u64>(object), kWayBits)];
  }
  static Way& partner_of(Way& way) {
    return *reinterpret_cast<Way*>(reinterpret_cast<u64>(&way) ^ sizeof way);
  }
  void add_elsewhere(Way& home, Refcounted* object, i64 delta);
  void flush_all_but(unsigned most_held_back);

  alignas(2 * sizeof(Way)) std::array<Way, 1 << kWayBits> ways_;
  std::array<u16, 1 << kWayBits> occupied_;
  unsigned occupied_count_, held_back_;
  // While they differ, a delta may be in neither its way nor its object.
  alignas(kCacheLine) u64 flushes_begun_, flushes_ended_;
};

extern PerCore<DeltaCache> delta_cache;

inline void Refcounted::ref_scalable() { delta_cache->add(this, 1); }
inline void Refcounted::unref_scalable() { delta_cache->add(this, -1); }

inline void Refcounted::adjust(i64 delta) {
  if (scalable()) {
    delta_cache->add(this, delta);
  } else {
    apply(delta);
  }
}

// A counted pointer, which may be null.
template <class T>
class Ref {
 public:
  constexpr Ref() = default;
  constexpr Ref(std::nullptr_t) {}
  explicit Ref(T& object) : object_(&object) { object.ref(); }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_) object_->ref();
  }
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <std::derived_from<T> U>
  Ref(Ref<U>&& other) : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->unref();
  }

  // Takes over a reference that is already counted; leak() gives one up.
  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }
  [[nodiscard]] T* leak() { return std::exchange(object_, nullptr); }

  // Null if the object is null or has expired.
  static Ref upgrade(Borrowed<T> object) {
    return adopt(object && object->try_ref() ? object.get() : nullptr);
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Arguments>
Result<Ref<T>> make_ref(Arguments&&... arguments) {
  return or_no_memory(Ref<T>::adopt(new T(std::forward<Arguments>(arguments)...)));
}
