#include "kernel/sched/resource_usage.hh"

#include "kernel/time/units.hh"

ResourceUsage& ResourceUsage::operator+=(const ResourceUsage& other) {
  user_time += other.user_time;
  system_time += other.system_time;
  run_time += other.run_time;
  page_faults += other.page_faults;
  sleeps += other.sleeps;
  preemptions += other.preemptions;
  reads = {reads.bytes + other.reads.bytes, reads.calls + other.reads.calls};
  writes = {writes.bytes + other.writes.bytes, writes.calls + other.writes.calls};
  peak_pages = std::max(peak_pages, other.peak_pages);
  return *this;
}

rusage ResourceUsage::as_rusage() const {
  timeval user = to_timeval(user_time), system = to_timeval(system_time);
  return {.ru_utime = {user.tv_sec, user.tv_usec},
          .ru_stime = {system.tv_sec, system.tv_usec},
          .ru_maxrss = static_cast<long>(peak_pages * kPageSize / 1024),
          .ru_minflt = static_cast<long>(page_faults),
          .ru_nvcsw = static_cast<long>(sleeps),
          .ru_nivcsw = static_cast<long>(preemptions)};
}
