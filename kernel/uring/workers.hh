// The threads that wait on one task's behalf, for what cannot be polled: a disk, or a pipe in a
// splice. Each waits for one request at a time. They are made on demand, and exit when they have
// been idle for a while, or when the task does.
#pragma once

#include "kernel/uring/issuer.hh"

namespace uring {

class Workers final : public Refcounted, public SlabAllocated<Workers> {
 public:
  Workers() : Refcounted(Mode::kEager) {}

  // Gives one of the issuer's requests to a worker. False if there is none to be had. It makes only
  // so many for waits that end by themselves.
  static bool take(Issuer& issuer, Request& request, bool ends_by_itself);
  // They finish what waits for a disk, cancel the rest, and exit.
  void dismiss();

 private:
  class Worker final : public IoThread {
   public:
    static constexpr const char* kName = "iou-wrk";

    Worker(Task& thread, Workers& team) : IoThread(thread) { workers = Ref(team); }
    bool can_stand_in_for(const Task& other) const;
    using Issuer::dismiss;

    ListLink<Worker> link, idle_link;
    bool is_idle = false;

   private:
    bool is_worker() const override { return true; }
    void serve() override;
    void leave() override;
  };

  struct State {
    List<Worker, &Worker::link> all;
    List<Worker, &Worker::idle_link> idle;  // the last to have worked comes first
    unsigned count = 0;
    bool is_dismissed = false;

    void set_idle(Worker& worker, bool is_idle);
  };

  bool give_to_idle(const Task& giver, Request& request);
  Result<> give_to_new(Task& giver, Request& request);

  Guarded<State> state_;
};

}  // namespace uring
