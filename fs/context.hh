// A task's root, working directory and umask.
#pragma once

#include "kernel/sync/refcache.hh"

class FsContext final : public Refcounted {
 public:
  Result<Ref<FsContext>> copy() const;
};
